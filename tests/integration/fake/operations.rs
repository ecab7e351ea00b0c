//! Random API calls, drawn so that they often hit the same few objects and fields.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{pick, raw};

/// What one side has answered so far. Each side fills in its own uids, versions and tokens.
#[derive(Default)]
pub struct Memory {
    pub last_seen: HashMap<String, Value>,
    /// The query and token of a list that has more pages.
    pub next_page: Option<(String, String)>,
}

pub struct Operation {
    pub method: &'static str,
    pub url: String,
    pub content_type: &'static str,
    pub body: Value,
}

/// The same `rng` gives the same operation on both sides, as long as they have agreed so far.
pub fn draw(
    rng: &mut Rng,
    api_versions: &[&str],
    kind: &str,
    namespace: &str,
    memory: &Memory,
) -> Operation {
    let name = pick(rng, &["a", "a", "b", "c"]);
    let mut fresh = json!({ "apiVersion": pick(rng, api_versions), "kind": kind, "metadata": { "name": name } });
    let collection = raw::collection(&fresh, namespace);
    let mut seen = memory
        .last_seen
        .get(name)
        .cloned()
        .unwrap_or_else(|| fresh.clone());
    seen["apiVersion"] = fresh["apiVersion"].clone();
    let is_status = kind != "Gadget" && rng.u8(..3) == 0;
    let object = format!(
        "{collection}/{name}{}",
        if is_status { "/status" } else { "" }
    );
    let is_dry_run = rng.u8(..12) == 0;
    let options = format!(
        "?fieldManager={}{}",
        pick(rng, &["x", "y", "z"]),
        if is_dry_run { "&dryRun=All" } else { "" }
    );
    let selector = pick(
        rng,
        &[
            "",
            "",
            "labelSelector=team%3Da",
            "labelSelector=team+notin+(a),!x",
            "fieldSelector=metadata.name!%3Db",
        ],
    );
    let operation = |method, url, content_type, body| Operation {
        method,
        url,
        content_type,
        body,
    };

    match rng.u8(..30) {
        0..=4 => {
            fresh["spec"] = spec(rng, kind);
            edit(rng, &mut fresh, kind, false);
            operation("POST", collection + &options, raw::JSON, fresh)
        }
        5..=6 => operation("GET", object, raw::JSON, Value::Null),
        7..=10 => {
            edit(rng, &mut seen, kind, is_status);
            if rng.u8(..8) == 0 {
                seen["metadata"]
                    .as_object_mut()
                    .unwrap()
                    .remove(pick(rng, &["resourceVersion", "uid", "managedFields"]));
            }
            operation("PUT", object + &options, raw::JSON, seen)
        }
        11..=14 => {
            let mut patch = json!({ "metadata": {} });
            edit(rng, &mut patch, kind, is_status);
            if rng.u8(..6) == 0 {
                patch["metadata"]["resourceVersion"] = seen["metadata"]
                    .get("resourceVersion")
                    .cloned()
                    .unwrap_or("1".into());
            }
            operation("PATCH", object + &options, raw::MERGE, patch)
        }
        15..=16 => {
            let steps = [
                json!({ "op": "add", "path": "/metadata/labels/team", "value": "b" }),
                json!({ "op": "remove", "path": "/metadata/finalizers/0" }),
                json!({ "op": "test", "path": "/metadata/generation", "value": 1 }),
                json!({ "op": "remove", "path": "/status/conditions/0" }),
            ];
            operation(
                "PATCH",
                object + &options,
                raw::JSON_PATCH,
                json!([pick(rng, &steps)]),
            )
        }
        17..=23 => {
            if !is_status && rng.u8(..4) > 0 {
                fresh["spec"] = spec(rng, kind);
            }
            edit(rng, &mut fresh, kind, is_status);
            strip_nulls(&mut fresh);
            operation(
                "PATCH",
                object + &options + pick(rng, &["", "&force=true"]),
                raw::APPLY,
                fresh,
            )
        }
        24..=25 => {
            let field = pick(rng, &["uid", "resourceVersion", "", ""]);
            let mut body = json!({ "dryRun": if is_dry_run { vec!["All"] } else { vec![] } });
            if let Some(value) = seen["metadata"].get(field) {
                body["preconditions"] = json!({ field: value });
            }
            operation("DELETE", format!("{collection}/{name}"), raw::JSON, body)
        }
        26 => operation(
            "DELETE",
            format!("{collection}?{selector}"),
            raw::JSON,
            Value::Null,
        ),
        _ => match &memory.next_page {
            Some((url, token)) => operation(
                "GET",
                format!("{url}&continue={token}"),
                raw::JSON,
                Value::Null,
            ),
            None => operation(
                "GET",
                format!("{collection}?{selector}&limit={}", rng.u8(..3)),
                raw::JSON,
                Value::Null,
            ),
        },
    }
}

fn spec(rng: &mut Rng, kind: &str) -> Value {
    if kind != "Gadget" {
        let count = pick(rng, &[1, 1, 1, 1, 1, 1, 2, 0]);
        let mut spec = json!({ "provisioningClassName": "c", "podSets": [{ "count": count, "podTemplateRef": { "name": "t" } }] });
        if rng.u8(..3) == 0 {
            spec["parameters"] = json!({ "k": pick(rng, &["v", "v", "w"]) });
        }
        return spec;
    }
    let slots = [
        json!({ "name": "a" }),
        json!({ "name": "b", "size": 2 }),
        json!({ "name": "c", "label": pick(rng, &["l", "m"]) }),
    ];
    let fields = [
        (
            "colour",
            json!(pick(rng, &["red", "green", "green", "blue"])),
        ),
        ("tags", some_of(rng, &[json!("a"), json!("b"), json!("c")])),
        ("slots", some_of(rng, &slots)),
        ("selector", json!({ pick(rng, &["a", "b"]): "v" })),
        (
            "extra",
            json!({ pick(rng, &["a", "b"]): pick(rng, &[json!(1), json!([1]), json!({ "deep": 1 })]) }),
        ),
    ];
    fields.into_iter().filter(|_| rng.bool()).collect()
}

fn edit(rng: &mut Rng, object: &mut Value, kind: &str, is_status: bool) {
    for _ in 0..rng.u8(..3) {
        let owner = |uid| json!({ "apiVersion": "other.example.com/v1", "kind": "K", "name": "n", "uid": uid });
        match if is_status && rng.u8(..4) > 0 {
            rng.u8(6..8)
        } else {
            rng.u8(..9)
        } {
            0 | 1 => {
                object["metadata"]["labels"] = pick(
                    rng,
                    &[
                        json!({ "team": "a" }),
                        json!({ "team": "b", "x": "" }),
                        json!(null),
                    ],
                )
            }
            2 => {
                object["metadata"]["annotations"] =
                    json!({ pick(rng, &["p", "q"]): pick(rng, &["1", "2"]) })
            }
            3 => {
                object["metadata"]["finalizers"] =
                    some_of(rng, &[json!("example.com/f"), json!("example.com/g")])
            }
            4 => object["metadata"]["ownerReferences"] = some_of(rng, &[owner("u"), owner("v")]),
            6 if kind != "Gadget" => {
                let mut condition = |type_| json!({ "type": type_, "status": "True", "reason": pick(rng, &["R", "S"]), "message": "", "lastTransitionTime": "2026-03-02T08:00:00Z" });
                let conditions = ["A", "B", "C"].map(&mut condition);
                object["status"]["conditions"] = some_of(rng, &conditions);
            }
            7 if kind != "Gadget" => {
                object["status"]["provisioningClassDetails"] =
                    json!({ pick(rng, &["d", "e"]): pick(rng, &["1", "2"]) })
            }
            8 if rng.u8(..3) == 0 => object["unknown"] = 1.into(),
            _ => object["spec"] = spec(rng, kind),
        }
    }
}

fn some_of(rng: &mut Rng, all: &[Value]) -> Value {
    let mut chosen: Vec<_> = all.iter().filter(|_| rng.bool()).cloned().collect();
    rng.shuffle(&mut chosen);
    chosen.into()
}

fn strip_nulls(value: &mut Value) {
    if let Value::Object(map) = value {
        map.retain(|_, member| !member.is_null());
        for member in map.values_mut() {
            strip_nulls(member);
        }
    }
}
