//! Extract and then apply changes nothing, however three managers share a pod template.

use fastrand::Rng;
use kube::api::{Patch, PatchParams};
use provreq_client::{Connection, Namespaced};
use serde_json::{Value, json};

use super::v1::Thing;
use crate::ownership_generated::apply::ownership_v1::ThingApply;

pub async fn run(connection: &Connection) {
    let things = connection.namespaced::<Thing>("default");
    let mut rng = Rng::with_seed(crate::seed());
    for round in 0..40 {
        let name = format!("t{round}");
        let spec = whole_spec(round % 2 == 0);
        let mut sent = vec![spec.clone()];
        apply(&things, &name, "m0", &spec).await;
        for manager in ["m1", "m2"] {
            let part = random_part(&spec, &mut rng);
            apply(&things, &name, manager, &part).await;
            sent.push(part);
        }
        let before = things.get(&name).await.unwrap();
        for (index, sent) in sent.iter().enumerate() {
            let manager = format!("m{index}");
            let params = PatchParams::apply(&manager).force();
            let extracted: ThingApply = things.extract(&name, &manager).await.unwrap();
            assert_eq!(json!(extracted)["spec"], *sent);
            assert_eq!(things.apply(&params, &extracted).await.unwrap(), before);
        }
    }
    an_edit_after_extract_is_sent_alone(&things).await;
    defaults_stay_unowned(&things).await;
}

async fn defaults_stay_unowned(things: &Namespaced<Thing>) {
    apply(things, "defaulted", "owner", &whole_spec(false)).await;
    apply(things, "defaulted", "mine", &json!({ "retry": {} })).await;
    let before = things.get("defaulted").await.unwrap();
    assert_eq!(json!(before.spec.retry), json!({ "limit": 3 }));
    let extracted: ThingApply = things.extract("defaulted", "mine").await.unwrap();
    assert_eq!(things.apply(&PatchParams::apply("mine").force(), &extracted).await.unwrap(), before);
}

async fn an_edit_after_extract_is_sent_alone(things: &Namespaced<Thing>) {
    apply(things, "edited", "owner", &whole_spec(true)).await;
    let mine = json!({ "template": { "spec": { "hostname": "h" } }, "dataset": { "size": 1 } });
    apply(things, "edited", "mine", &mine).await;
    let mut extracted: ThingApply = things.extract("edited", "mine").await.unwrap();
    let spec = extracted.spec.as_mut().unwrap();
    spec.template.as_mut().unwrap().spec.as_mut().unwrap().subdomain = Some("s".into());
    spec.dataset.as_mut().unwrap().size = 2;
    let expected =
        json!({ "template": { "spec": { "hostname": "h", "subdomain": "s" } }, "dataset": { "size": 2 } });
    assert_eq!(json!(extracted)["spec"], expected);
    let live = things.apply(&PatchParams::apply("mine").force(), &extracted).await.unwrap();
    assert_eq!(live.spec.template.spec.unwrap().containers.len(), 2);
}

async fn apply(things: &Namespaced<Thing>, name: &str, manager: &str, spec: &Value) {
    let object = json!({ "apiVersion": "ownership.example.com/v1", "kind": "Thing", "metadata": { "name": name }, "spec": spec });
    things.patch(name, &PatchParams::apply(manager), &Patch::Apply(object)).await.unwrap();
}

fn whole_spec(has_dataset: bool) -> Value {
    let container = |name| {
        json!({
            "name": name,
            "image": "i",
            "args": ["a", "b"],
            "env": [
                { "name": "A", "value": "1" },
                { "name": "B", "valueFrom": { "secretKeyRef": { "name": "s", "key": "k" } } },
            ],
            "ports": [{ "containerPort": 80, "name": "http" }],
            "resources": { "limits": { "cpu": "1", "memory": "1Gi" } },
            "readinessProbe": { "httpGet": { "port": 80, "path": "/" }, "periodSeconds": 5 },
            "volumeMounts": [{ "mountPath": "/data", "name": "data", "readOnly": true }],
        })
    };
    let pod = json!({
        "containers": [container("first"), container("second")],
        "hostname": "h",
        "nodeSelector": { "pool": "gpus", "zone": "a" },
        "tolerations": [{ "key": "k" }],
        "volumes": [{ "name": "data", "persistentVolumeClaim": { "claimName": "c", "readOnly": true } }],
    });
    let mut spec = json!({ "note": null, "template": { "metadata": { "labels": { "a": "1", "b": "2" } }, "spec": pod } });
    if has_dataset {
        spec["dataset"] = json!({ "name": "d", "size": 1, "path": "/p" });
    }
    spec
}

/// Some of a value's fields and items. It keeps the keys of items, and what can only be owned whole.
fn random_part(value: &Value, rng: &mut Rng) -> Value {
    match value {
        Value::Object(members) => {
            let mut part = json!({});
            let certain = rng.usize(..members.len());
            for (index, (name, member)) in members.iter().enumerate() {
                if index == certain || rng.bool() {
                    let is_atomic = ["args", "nodeSelector", "secretKeyRef", "tolerations"].contains(&name.as_str());
                    part[name] = if is_atomic { member.clone() } else { random_part(member, rng) };
                }
            }
            part
        }
        Value::Array(items) => {
            let first = rng.usize(..items.len());
            let with_key = |item: &Value| {
                let key = ["containerPort", "mountPath", "name"]
                    .into_iter()
                    .find(|key| item.get(key).is_some())
                    .unwrap();
                let mut part = random_part(item, rng);
                part[key] = item[key].clone();
                part
            };
            items[first..].iter().map(with_key).collect()
        }
        _ => value.clone(),
    }
}
