//! Putting recorded objects back into a cluster.

use std::{collections::BTreeMap, fs};

use kube::api::Patch;
use provreq_api::manifest;
use serde_json::{Value, json};

use crate::support::{Cluster, case};

/// Creates a case's objects with their statuses, owners first. Returns them as they are stored now.
pub async fn restore(cluster: &Cluster, name: &str) -> Vec<Value> {
    let bytes = fs::read(case(&format!("{name}.yaml"))).unwrap();
    let mut uids = Uids::default();
    let mut restored = Vec::new();
    for document in manifest::read(name, &bytes).unwrap() {
        restored.push(uids.create(cluster, document.into_value()).await);
    }
    restored
}

/// The uid that the server gave each object, by the one that was recorded.
#[derive(Default)]
pub struct Uids(pub BTreeMap<String, String>);

impl Uids {
    pub async fn create(&mut self, cluster: &Cluster, mut object: Value) -> Value {
        let metadata = object["metadata"].as_object_mut().unwrap();
        let recorded_uid = metadata.remove("uid").unwrap();
        metadata.remove("namespace");
        metadata.remove("resourceVersion");
        if let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") {
            for owner in owners {
                owner["uid"] = json!(self.0[owner["uid"].as_str().unwrap()]);
            }
        }
        if object["kind"] == "Job" {
            // Its selector holds its old uid.
            object["spec"]["manualSelector"] = json!(true);
        }

        let mut created = cluster.create_any(&object).await;
        if !object["status"].is_null() {
            let name = created["metadata"]["name"].as_str().unwrap();
            let patch = Patch::Merge(json!({ "status": object["status"] }));
            let api = cluster.api_of(&object);
            created = json!(
                api.patch_status(name, &Default::default(), &patch)
                    .await
                    .unwrap()
            );
        }
        let uid = created["metadata"]["uid"].as_str().unwrap();
        self.0
            .insert(recorded_uid.as_str().unwrap().into(), uid.into());
        if object["kind"] == "Job" {
            // It was recorded with generated labels, and so its pods are foreseen with them.
            created["spec"]["manualSelector"] = json!(false);
        }
        created
    }
}
