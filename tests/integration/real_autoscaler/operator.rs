//! A control plane with the autoscaler and real operators.

use std::fs;

use k8s_openapi::ByteString;
use provreq_api::manifest;
use provreq_control_plane::{NODE_GROUP_LABEL, Operator, Webhooks};
use serde_json::{Value, json};

use super::world::{self, World};
use crate::{operators, support::Plane};

pub fn plane_with(operators: &[Operator]) -> Plane {
    // That restarts the server, which an operator that is just starting does not survive.
    let mut plane = world::with_groups(Plane::with_crds());
    for operator in operators {
        if let Some(webhooks) = operator.start(&mut plane).unwrap() {
            register(&plane, operator, &webhooks);
        }
    }
    plane
}

fn register(plane: &Plane, operator: &Operator, webhooks: &Webhooks) {
    let text = fs::read(&webhooks.manifests).unwrap();
    for document in manifest::read("the webhooks", &text).unwrap() {
        let mut object = document.into_value();
        object["metadata"] = json!({ "generateName": "operator-" });
        for webhook in object["webhooks"].as_array_mut().unwrap() {
            let path = webhook["clientConfig"]["service"]["path"].as_str().unwrap();
            webhook["clientConfig"] = json!({
                "url": format!("{}{path}", webhooks.url),
                "caBundle": ByteString(webhooks.authority.clone()),
            });
            if webhook["rules"][0]["resources"][0] == "pods" {
                let has_label = json!({ "key": operator.pod_label, "operator": "Exists" });
                webhook["objectSelector"] = json!({ "matchExpressions": [has_label] });
            }
        }
        plane
            .kubectl(&["create", "-f", "-"], object.to_string())
            .unwrap();
    }
}

/// A file of `tests/cases/workloads`, for the world's group.
pub fn workload(world: &World, name: &str) -> Value {
    let selector = |group: &str| json!({ NODE_GROUP_LABEL: group }).to_string();
    let text = operators::workload(name).to_string();
    serde_json::from_str(&text.replace(&selector("a"), &selector(&world.group))).unwrap()
}
