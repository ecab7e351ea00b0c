//! The same random calls on the fake and on the real server.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;
use futures::{AsyncBufReadExt, StreamExt};
use serde_json::{Value, json};

use super::operations::{self, Memory};
use crate::support::{Cluster, Plane, raw, seed_or};

const SEQUENCES: u64 = 300;
const OPERATIONS: usize = 30;

/// Plays one sequence, and returns what was asked and seen with generated values made comparable.
async fn play(cluster: &Cluster, seed: u64) -> Vec<(String, Value)> {
    let (kind, api_versions) = match seed % 3 {
        0 => ("Gadget", &["test.example.com/v1"][..]),
        _ => (
            "ProvisioningRequest",
            &[
                "autoscaling.x-k8s.io/v1",
                "autoscaling.x-k8s.io/v1",
                "autoscaling.x-k8s.io/v1beta1",
            ][..],
        ),
    };
    let spec = json!({ "provisioningClassName": "c", "podSets": [{ "count": 1, "podTemplateRef": { "name": "t" } }] });
    let last = json!({ "apiVersion": api_versions[0], "kind": kind, "metadata": { "name": "last", "labels": { "team": "a" } }, "spec": spec });
    let client = &cluster.client;
    let collection = raw::collection(&last, &cluster.namespace);
    let start = raw::call(client, "GET", &collection, raw::JSON, &Value::Null)
        .await
        .body["metadata"]["resourceVersion"]
        .take();
    let mut watches = Vec::new();
    for selector in ["", "team%3Da"] {
        let url = format!(
            "{collection}?watch=true&timeoutSeconds=90&labelSelector={selector}&resourceVersion={}",
            start.as_str().unwrap()
        );
        watches.push(
            client
                .request_stream(http::Request::get(url).body(Vec::new()).unwrap())
                .await
                .unwrap()
                .lines(),
        );
    }

    let mut rng = Rng::with_seed(seed);
    let mut memory = Memory::default();
    let mut aliases = Aliases::default();
    let mut log = Vec::new();
    for _ in 0..OPERATIONS {
        let operation = operations::draw(&mut rng, api_versions, kind, &cluster.namespace, &memory);
        let raw::Answer {
            code,
            body,
            mut warnings,
        } = raw::call(
            client,
            operation.method,
            &operation.url,
            operation.content_type,
            &operation.body,
        )
        .await;
        if body["kind"] == kind && !operation.url.contains("dryRun") {
            memory.last_seen.insert(
                body["metadata"]["name"].as_str().unwrap().into(),
                body.clone(),
            );
        } else if operation.url.contains("limit") {
            let token = body["metadata"]["continue"]
                .as_str()
                .filter(|token| !token.is_empty());
            memory.next_page = token.map(|token| {
                (
                    operation.url.split("&continue").next().unwrap().into(),
                    token.into(),
                )
            });
        }
        warnings.retain(|_| code < 300);
        let asked = format!(
            "{} {} {} {}",
            operation.method, operation.url, operation.content_type, operation.body
        );
        log.push((
            asked,
            json!({ "code": code, "warnings": warnings, "body": aliases.comparable(body) }),
        ));
    }

    raw::call(
        client,
        "POST",
        &format!("{collection}?fieldManager=last"),
        raw::JSON,
        &last,
    )
    .await;
    for mut lines in watches.into_iter().map(Box::pin) {
        loop {
            let mut event: Value =
                serde_json::from_str(&lines.next().await.unwrap().unwrap()).unwrap();
            if event["object"]["metadata"]["name"] == "last" {
                break;
            }
            log.push((
                "event".into(),
                json!({ "type": event["type"], "object": aliases.comparable(event["object"].take()) }),
            ));
        }
    }
    log
}

/// Numbers uids and resource versions in order of appearance, so that it still shows when one changes.
#[derive(Default)]
struct Aliases(HashMap<Value, usize>);

impl Aliases {
    fn comparable(&mut self, mut body: Value) -> Value {
        if body["kind"] == "Status" {
            let causes = body["details"]["causes"].as_array().into_iter().flatten();
            let mut conflicts: Vec<_> = causes
                .filter(|cause| cause["reason"] == "FieldManagerConflict")
                .cloned()
                .collect();
            conflicts.sort_by_key(Value::to_string);
            return json!({ "status": body["status"], "reason": body["reason"], "conflicts": conflicts });
        }
        if let Some(Value::Array(items)) = body.get_mut("items").map(Value::take) {
            let items: Vec<_> = items
                .into_iter()
                .map(|item| self.comparable(item))
                .collect();
            let metadata = &body["metadata"];
            let kind = &body["kind"];
            return json!({ "kind": kind, "items": items, "more": metadata["continue"] != "", "left": metadata["remainingItemCount"] });
        }
        for (field, value) in body["metadata"].as_object_mut().into_iter().flatten() {
            match field.as_str() {
                "uid" | "resourceVersion" => {
                    let next = self.0.len();
                    *value = (*self.0.entry(value.take()).or_insert(next)).into();
                }
                "creationTimestamp" | "deletionTimestamp" => *value = "set".into(),
                "managedFields" => {
                    let entries = value.as_array_mut().unwrap();
                    for entry in entries.iter_mut() {
                        entry["time"] = Value::Null;
                    }
                    entries.sort_by_key(Value::to_string);
                }
                _ => {}
            }
        }
        body
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn codes_objects_and_events_agree_with_the_server() {
    let plane = Plane::with_crds();
    let first_seed = seed_or(0);
    let mut disagreements = Vec::new();
    let mut codes = BTreeMap::<String, usize>::new();
    for seed in first_seed..first_seed + SEQUENCES {
        let real = plane.cluster().await;
        let fake = Cluster {
            namespace: real.namespace.clone(),
            ..Cluster::fake()
        };
        let (expected, found) = tokio::join!(play(&real, seed), play(&fake, seed));
        for (_, seen) in &expected {
            *codes
                .entry(seen.get("code").unwrap_or(&seen["type"]).to_string())
                .or_default() += 1;
        }
        let differs = |step: &usize| {
            expected.get(*step).map(|(_, seen)| seen) != found.get(*step).map(|(_, seen)| seen)
        };
        if let Some(step) = (0..expected.len().max(found.len())).find(differs) {
            let [expected, found] =
                [&expected, &found].map(|log| log.get(step).cloned().unwrap_or_default());
            disagreements.push(format!(
                "seed {seed} step {step}: {}\n  real: {}\n  fake: {}",
                expected.0, expected.1, found.1
            ));
        }
    }
    println!("{codes:?}");
    assert!(
        disagreements.is_empty(),
        "{} sequences disagree:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    for outcome in [
        "200",
        "201",
        "404",
        "409",
        "422",
        "\"ADDED\"",
        "\"MODIFIED\"",
        "\"DELETED\"",
    ] {
        assert!(
            codes[outcome] >= 100,
            "{outcome} is hardly covered: {codes:?}"
        );
    }
}
