//! The validator against the real server.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use provreq_api::{
    crds,
    validation::{FaultKind, Faults, Validator},
};
use serde_json::{Value, json};

use super::generate::{Kind, mutate_status};
use crate::support::{Cluster, Plane, eventually, gadget_crd, pick, raw, seed_or};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Write {
    Create,
    Update,
    Status,
}

struct Judge {
    cluster: Cluster,
    gadgets: Validator,
    /// How many were accepted and refused.
    tally: BTreeMap<(String, Write, bool), usize>,
    disagreements: Vec<String>,
}

impl Judge {
    async fn send(&self, method: &str, path: &str, object: &Value) -> raw::Answer {
        let url = format!("{}{path}", raw::collection(object, &self.cluster.namespace));
        raw::call(&self.cluster.client, method, &url, raw::JSON, object).await
    }

    async fn read(&self, mut object: Value, api_version: &str) -> Value {
        object["apiVersion"] = api_version.into();
        self.send(
            "GET",
            &format!("/{}", object["metadata"]["name"].as_str().unwrap()),
            &object,
        )
        .await
        .body
    }

    async fn compare(&mut self, write: Write, object: Value, old: &Value) {
        let validator = Validator::for_object(&object).unwrap_or(&self.gadgets);
        let name = old["metadata"]["name"].as_str().unwrap_or("");
        let (ours, method, path) = match write {
            Write::Create => (
                validator.create(object.clone()),
                "POST",
                "?dryRun=All&".to_owned(),
            ),
            Write::Update => (
                validator.update(object.clone(), old),
                "PUT",
                format!("/{name}?"),
            ),
            Write::Status => (
                validator.update_status(object.clone(), old),
                "PUT",
                format!("/{name}/status?"),
            ),
        };
        let answer = self
            .send(method, &format!("{path}fieldValidation=Strict"), &object)
            .await;
        *self
            .tally
            .entry((object["apiVersion"].to_string(), write, answer.code < 300))
            .or_default() += 1;
        if !agrees(&ours, &answer) {
            let brief = |object: &Value| json!([object["spec"], object["status"]]).to_string();
            let ours = ours
                .map(|stored| brief(&stored))
                .unwrap_or_else(|faults| faults.to_string());
            let theirs = answer.body["message"]
                .as_str()
                .map_or_else(|| brief(&answer.body), Into::into);
            self.disagreements.push(format!(
                "{write:?} {:.400}\n  ours: {ours:.400}\n  server: {theirs:.600}",
                brief(&object)
            ));
        }
    }
}

fn agrees(ours: &Result<Value, Faults>, answer: &raw::Answer) -> bool {
    let faults = match ours {
        Ok(stored) => {
            return answer.code < 300
                && without_generated(stored, stored) == without_generated(&answer.body, stored);
        }
        Err(faults) => faults,
    };
    let is_undecodable = faults
        .iter()
        .any(|fault| matches!(fault.kind, FaultKind::Malformed | FaultKind::UnknownField));
    // The server stops at the first fault of some values, and names no field for others.
    let paths: BTreeSet<_> = faults.iter().map(|fault| fault.path.as_str()).collect();
    let mut fields = answer.body["details"]["causes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|cause| cause["field"].as_str());
    let is_branch = |field: &str| field.starts_with("spec.source") && paths.contains("spec.source");
    answer.code == if is_undecodable { 400 } else { 422 }
        && fields.all(|field| field == "<nil>" || paths.contains(field) || is_branch(field))
}

fn without_generated(object: &Value, ours: &Value) -> Value {
    let mut object = object.clone();
    let metadata = object["metadata"].as_object_mut().unwrap();
    for field in [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "managedFields",
        "namespace",
    ] {
        metadata.remove(field);
    }
    if ours["metadata"]["name"].is_null() {
        metadata.remove("name");
    }
    object
}

/// The request's CRD without its rules and limits, under which invalid objects can be stored.
fn lax_crd() -> Value {
    let mut crd = json!(crds::provisioning_requests());
    for version in crd["spec"]["versions"].as_array_mut().unwrap() {
        version["schema"]["openAPIV3Schema"] =
            json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    }
    crd
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn verdicts_and_stored_values_agree_with_the_server() {
    let plane = Plane::with_crds();
    let gadgets = Validator::new(&gadget_crd(), "v1").unwrap();
    assert_eq!(gadgets.unsupported(), []);
    let mut judge = Judge {
        cluster: plane.cluster().await,
        gadgets,
        tally: BTreeMap::new(),
        disagreements: Vec::new(),
    };
    let rng = &mut Rng::with_seed(seed_or(1));

    // Updates of objects that are already invalid are where ratcheting shows.
    plane
        .install(&serde_json::from_value(lax_crd()).unwrap())
        .await;
    let mut probe = Kind::Request.valid("autoscaling.x-k8s.io/v1", "probe");
    probe["spec"]["podSets"] = json!([]);
    eventually("the schema is lax", async || {
        judge.send("POST", "?dryRun=All", &probe).await.code == 201
    })
    .await;
    let mut stored = Vec::new();
    for index in 0..100 {
        let mut object = Kind::Request.valid("autoscaling.x-k8s.io/v1", &format!("lax-{index}"));
        object["spec"][pick(rng, &["provisioningClassName", "parameters"])] =
            pick(rng, &[json!("Invalid"), json!({ "k": "x".repeat(300) })]);
        let mut object = judge.send("POST", "", &object).await.body;
        mutate_status(rng, &mut object);
        stored.push((
            Kind::Request,
            judge
                .send("PUT", &format!("/lax-{index}/status"), &object)
                .await
                .body,
        ));
    }
    stored.retain(|(_, object)| object["kind"] != "Status");
    plane.install(&crds::provisioning_requests()).await;
    eventually("the schema is strict", async || {
        judge.send("POST", "?dryRun=All", &probe).await.code == 422
    })
    .await;
    for (index, kind) in [Kind::Request, Kind::Config, Kind::Config, Kind::Gadget]
        .into_iter()
        .cycle()
        .take(300)
        .enumerate()
    {
        stored.push((
            kind,
            judge
                .send(
                    "POST",
                    "",
                    &kind.valid(kind.api_versions()[0], &format!("valid-{index}")),
                )
                .await
                .body,
        ));
    }

    for (kind, base) in stored {
        for _ in 0..3 {
            let mut object = kind.valid(pick(rng, kind.api_versions()), "new");
            kind.mutate(rng, &mut object, true);
            judge.compare(Write::Create, object, &Value::Null).await;
        }
        for _ in 0..5 {
            let old = judge
                .read(base.clone(), pick(rng, kind.api_versions()))
                .await;
            let mut object = old.clone();
            let is_status = kind == Kind::Request && rng.bool();
            if is_status {
                mutate_status(rng, &mut object)
            } else {
                kind.mutate(rng, &mut object, false)
            }
            judge
                .compare(
                    if is_status {
                        Write::Status
                    } else {
                        Write::Update
                    },
                    object,
                    &old,
                )
                .await;
        }
        // Few changes to a request's spec are accepted, so each version also gets one that leaves the spec alone.
        for api_version in kind.api_versions().iter().filter(|_| kind == Kind::Request) {
            let old = judge.read(base.clone(), api_version).await;
            let mut object = old.clone();
            object["metadata"]["labels"] = json!({ *api_version: "" });
            judge.compare(Write::Update, object, &old).await;
        }
    }

    let Judge {
        tally,
        disagreements,
        ..
    } = judge;
    println!("{} writes: {tally:#?}", tally.values().sum::<usize>());
    assert!(
        disagreements.is_empty(),
        "{} disagreements:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    let ours = tally
        .iter()
        .filter(|((api_version, ..), _)| api_version.contains("x-k8s.io"));
    assert!(ours.map(|(_, count)| count).sum::<usize>() >= 2000);
    assert!(
        tally.len() == 24 && tally.values().all(|count| *count >= 20),
        "some case is hardly covered: {tally:#?}"
    );
}
