//! The same random applies, patches and deletes of built-in kinds, on the fake and on the real server.
//!
//! The fake lacks most defaults and checks of these kinds. So only the fields that the calls send are compared, and a
//! call that the server finds invalid is not made on the fake.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Cluster, Plane, pick, raw, seed_or};

const SEQUENCES: u64 = 160;
const OPERATIONS: usize = 20;
const TIME: &str = "2026-03-02T08:00:00Z";
const KINDS: [(&str, &str); 4] = [
    ("apps/v1", "Deployment"),
    ("batch/v1", "Job"),
    ("v1", "Service"),
    ("v1", "Pod"),
];

/// The name of every field and map key that a call may send.
const SENT: &str = "metadata labels annotations finalizers p q app spec template containers name image args env value \
    ports containerPort port volumes configMap nodeSelector selector matchLabels minReadySeconds \
    ttlSecondsAfterFinished activeDeadlineSeconds externalIPs status conditions reason";

struct Call {
    method: &'static str,
    url: String,
    content_type: &'static str,
    body: Value,
}

fn some_of<const N: usize>(rng: &mut Rng, all: [Value; N]) -> Value {
    let mut chosen: Vec<_> = all.into_iter().filter(|_| rng.bool()).collect();
    rng.shuffle(&mut chosen);
    chosen.into()
}

/// About half of the members, less empty lists.
fn some_members(rng: &mut Rng, mut object: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .retain(|_, member| rng.bool() && *member != json!([]));
    object
}

fn small_map(rng: &mut Rng) -> Value {
    json!({ pick(rng, &["p", "q"]): pick(rng, &["1", "2"]) })
}

fn container(rng: &mut Rng, name: &str) -> Value {
    let variables =
        ["A", "B", "C"].map(|name| json!({ "name": name, "value": pick(rng, &["1", "2"]) }));
    let ports = [80, 81].map(|port| json!({ "containerPort": port }));
    let all = json!({ "args": [pick(rng, &["x", "y"])], "env": some_of(rng, variables), "ports": some_of(rng, ports) });
    let mut container = some_members(rng, all);
    container["name"] = name.into();
    container["image"] = pick(rng, &["i", "i", "j"]).into();
    container
}

fn pod_spec(rng: &mut Rng) -> Value {
    let volumes = [
        json!({ "name": "v", "emptyDir": {} }),
        json!({ "name": "w", "configMap": { "name": pick(rng, &["c", "d"]) } }),
    ];
    let all = json!({ "nodeSelector": small_map(rng), "volumes": some_of(rng, volumes) });
    let mut spec = some_members(rng, all);
    let names = pick(rng, &[&["a"][..], &["a"], &["b"], &["a", "b"], &["b", "a"]]);
    spec["containers"] = names.iter().map(|name| container(rng, name)).collect();
    spec
}

/// What cannot change in a Job or a Pod mostly stays `fixed`.
fn spec(rng: &mut Rng, kind: &str, fixed: &Value) -> Value {
    let mut pod = if kind == "Deployment" || rng.u8(..8) == 0 {
        pod_spec(rng)
    } else {
        fixed.clone()
    };
    let seconds = pick(rng, &[100, 200]);
    match kind {
        "Deployment" => {
            let mut spec = some_members(rng, json!({ "minReadySeconds": seconds }));
            spec["selector"] = json!({ "matchLabels": { "app": "a" } });
            spec["template"] = json!({ "metadata": { "labels": { "app": "a" } }, "spec": pod });
            spec
        }
        "Job" => {
            let mut spec = some_members(
                rng,
                json!({ "ttlSecondsAfterFinished": seconds, "activeDeadlineSeconds": seconds }),
            );
            pod["restartPolicy"] = "Never".into();
            spec["template"] = json!({ "spec": pod });
            spec
        }
        "Service" => {
            let all = json!({ "selector": small_map(rng), "externalIPs": [pick(rng, &["192.0.2.1", "192.0.2.2"])] });
            let mut spec = some_members(rng, all);
            let ports = pick(rng, &[&[80][..], &[81], &[80, 82], &[82, 81, 80]]);
            spec["ports"] = ports
                .iter()
                .map(|port| json!({ "port": port, "name": format!("p{port}{}", pick(rng, &["", "x"])) }))
                .collect();
            spec
        }
        _ => {
            pod["containers"][0]["image"] = pick(rng, &["i", "j"]).into();
            pod
        }
    }
}

/// A strategic merge patch with a directive.
fn directive(rng: &mut Rng, kind: &str) -> Value {
    let name = pick(rng, &["a", "b"]);
    let in_pod = [
        json!({ "containers": [{ "name": name, "$patch": "delete" }] }),
        json!({ "containers": [container(rng, name), { "$patch": "replace" }] }),
        json!({ "containers": [{ "name": name, "image": "i", "env": [{ "name": "A", "$patch": "delete" }] }] }),
        json!({ "$setElementOrder/containers": [{ "name": "b" }, { "name": "a" }], "containers": [container(rng, name)] }),
        json!({ "volumes": [{ "name": "w", "emptyDir": {}, "$retainKeys": ["name", "emptyDir"] }] }),
        json!({ "nodeSelector": { "$patch": "replace", "q": "3" } }),
        json!({ "nodeSelector": null, "volumes": null }),
    ];
    match (kind, rng.u8(..4)) {
        ("Deployment", 1..) => json!({ "spec": { "template": { "spec": pick(rng, &in_pod) } } }),
        ("Service", 1..) => {
            json!({ "spec": { "ports": [{ "port": pick(rng, &[80, 81]), "$patch": "delete" }] } })
        }
        (_, 1) => json!({ "metadata": { "annotations": { "$patch": "replace", "p": "3" } } }),
        _ => json!({ "metadata": { "$deleteFromPrimitiveList/finalizers": ["example.com/f"] } }),
    }
}

fn draw(rng: &mut Rng, (api_version, kind): (&str, &str), namespace: &str, fixed: &Value) -> Call {
    let finalizers = some_of(rng, [json!("example.com/f"), json!("example.com/g")]);
    let metadata = json!({ "labels": small_map(rng), "annotations": small_map(rng), "finalizers": finalizers });
    let mut object =
        json!({ "apiVersion": api_version, "kind": kind, "metadata": some_members(rng, metadata) });
    object["metadata"]["name"] = "o".into();
    let path = format!("{}/o", raw::collection(&object, namespace));
    let options = format!("?fieldManager={}", pick(rng, &["x", "y", "z"]));
    let force = pick(rng, &["", "&force=true"]);
    let patch = |url, content_type, body| Call {
        method: "PATCH",
        url,
        content_type,
        body,
    };

    let choice = rng.u8(..20);
    if choice >= 18 {
        let conditions = ["A", "B"]
            .map(|type_| json!({ "type": type_, "status": "True", "reason": pick(rng, &["R", "S"]), "lastTransitionTime": TIME }));
        object["metadata"] = json!({ "name": "o" });
        object["status"] = json!({ "conditions": [pick(rng, &conditions)] });
        if kind == "Job" {
            // The list is atomic, and the server would add this as a null.
            object["status"]["conditions"][0]["lastProbeTime"] = TIME.into();
        }
        return patch(format!("{path}/status{options}{force}"), raw::APPLY, object);
    }
    if rng.u8(..5) > 0 {
        object["spec"] = spec(rng, kind, fixed);
    }
    match choice {
        0..=8 => patch(format!("{path}{options}{force}"), raw::APPLY, object),
        9..=10 => patch(path + &options, raw::STRATEGIC, object),
        11..=13 => patch(path + &options, raw::STRATEGIC, directive(rng, kind)),
        14 => patch(path + &options, raw::MERGE, object),
        15..=16 => {
            let steps = [
                json!({ "op": "test", "path": "/metadata/finalizers", "value": null }),
                json!({ "op": "remove", "path": "/metadata/finalizers/0" }),
                json!({ "op": "replace", "path": "/metadata/annotations/p", "value": "4" }),
                json!({ "op": "add", "path": "/metadata/finalizers/-", "value": "example.com/h" }),
            ];
            patch(path + &options, raw::JSON_PATCH, json!([pick(rng, &steps)]))
        }
        _ => Call {
            method: "DELETE",
            url: path,
            content_type: raw::JSON,
            body: json!({ "propagationPolicy": "Background" }),
        },
    }
}

/// The part of an object, or of a record of ownership, that a call may have sent.
fn sent_part(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(sent_part).collect(),
        Value::Object(members) => {
            let is_sent = |key: &str| {
                let name = key.trim_start_matches("f:");
                key.starts_with("k:")
                    || key.starts_with("v:")
                    || SENT.split(' ').any(|sent| sent == name)
            };
            let kept = members.iter().filter(|(key, _)| is_sent(key));
            let kept = kept.map(|(key, member)| (key.clone(), sent_part(member)));
            // Go writes these although they are empty.
            let is_filler = |key: &str, member: &Value| {
                let is_section =
                    ["metadata", "spec", "status"].contains(&key.trim_start_matches("f:"));
                *member == "" || (is_section && *member == json!({}))
            };
            kept.filter(|(key, member)| !is_filler(key, member))
                .collect()
        }
        other => other.clone(),
    }
}

fn comparable(answer: &raw::Answer, call: &Call) -> Value {
    let body = &answer.body;
    if answer.code >= 300 || call.method == "DELETE" {
        let causes = body["details"]["causes"].as_array().into_iter().flatten();
        let conflicts = causes.filter(|cause| cause["reason"] == "FieldManagerConflict");
        let mut fields: Vec<_> = conflicts.map(|cause| cause["field"].to_string()).collect();
        fields.sort();
        return json!({ "code": answer.code, "conflicts": fields });
    }
    let mut owners = json!({});
    for entry in body["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
    {
        // What an update owns includes the defaults that it caused.
        let fields = if entry["operation"] == "Apply" {
            entry["fieldsV1"].clone()
        } else {
            sent_part(&entry["fieldsV1"])
        };
        if fields != json!({}) {
            owners
                [json!([entry["manager"], entry["operation"], entry["subresource"]]).to_string()] =
                fields;
        }
    }
    json!({ "code": answer.code, "object": sent_part(body), "owners": owners })
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn values_and_ownership_of_what_was_sent_agree_with_the_server() {
    let plane = Plane::empty();
    let first_seed = seed_or(0);
    let mut outcomes = BTreeMap::<_, usize>::new();
    let mut disagreements = Vec::new();
    for seed in first_seed..first_seed + SEQUENCES {
        let real = plane.cluster().await;
        let fake = Cluster::fake_with_builtins();
        let kind = KINDS[seed as usize % KINDS.len()];
        let rng = &mut Rng::with_seed(seed);
        let fixed = pod_spec(rng);
        for step in 0..OPERATIONS {
            let call = draw(rng, kind, &real.namespace, &fixed);
            let send = async |cluster: &Cluster| {
                raw::call(
                    &cluster.client,
                    call.method,
                    &call.url,
                    call.content_type,
                    &call.body,
                )
                .await
            };
            let expected = send(&real).await;
            *outcomes.entry((kind.1, expected.code)).or_default() += 1;
            let is_known_check = kind.1 == "Job"
                && expected.body["message"]
                    .to_string()
                    .contains("field is immutable");
            if expected.code == 422 && call.content_type != raw::JSON_PATCH && !is_known_check {
                continue;
            }
            let [expected, found] =
                [expected, send(&fake).await].map(|answer| comparable(&answer, &call));
            if expected != found {
                let Call {
                    url,
                    content_type,
                    body,
                    ..
                } = call;
                disagreements.push(format!("seed {seed} step {step}: {url} {content_type} {body}\n  real: {expected}\n  fake: {found}"));
                break;
            }
        }
    }
    println!("{outcomes:?}");
    assert!(
        disagreements.is_empty(),
        "{} disagree:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    for (_, kind) in KINDS {
        for (code, least) in [(200, 200), (201, 30), (409, 20)] {
            assert!(
                outcomes[&(kind, code)] >= least,
                "{code} is hardly covered for {kind}"
            );
        }
    }
}
