//! Offline validation.

mod depth;
mod differential;
mod formats;
mod generate;
mod rules;

use provreq_api::{
    conditions,
    validation::{FaultKind, Validate, Validator},
};
use provreq_schema::validation::CrdValidator;
use serde_json::{Value, json};

use crate::support::{Cluster, Plane, case_rows, gadget_crd, raw, request};

/// A CRD whose spec has these fields, on a real server and in the validator.
struct Probe {
    _plane: Plane,
    cluster: Cluster,
    validator: CrdValidator,
}

impl Probe {
    async fn with_fields(fields: Value) -> Self {
        let mut crd = json!(gadget_crd());
        let spec = json!({ "type": "object", "properties": fields });
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({ "type": "object", "properties": { "spec": spec } });
        crd["spec"]["versions"][0]["selectableFields"] = Value::Null;
        crd["spec"]["versions"][0]["subresources"] = Value::Null;
        let crd = serde_json::from_value(crd).unwrap();
        let plane = Plane::empty();
        plane.install(&crd).await;
        let validator = CrdValidator::new(&crd, "v1").unwrap();
        assert_eq!(validator.unsupported(), []);
        Self {
            cluster: plane.cluster().await,
            _plane: plane,
            validator,
        }
    }

    /// Whether the server takes the spec, or how the validator differs.
    async fn verdict(&self, spec: Value) -> Result<bool, String> {
        let object = json!({ "apiVersion": "test.example.com/v1", "kind": "Gadget", "metadata": { "name": "g" }, "spec": spec });
        let url = format!(
            "{}?dryRun=All&fieldValidation=Strict",
            raw::collection(&object, &self.cluster.namespace)
        );
        let answer = raw::call(&self.cluster.client, "POST", &url, raw::JSON, &object).await;
        match (self.validator.create(object), answer.code) {
            (Ok(stored), 201) if stored["spec"] == answer.body["spec"] => Ok(true),
            (Err(_), 400 | 422 | 500) => Ok(false),
            (ours, _) => Err(format!(
                "{spec}: ours {ours:?}, theirs {:.300}",
                answer
                    .body
                    .get("message")
                    .unwrap_or(&answer.body)
                    .to_string()
            )),
        }
    }
}

#[test]
fn recorded_verdicts_and_stored_specs_are_reproduced() {
    let rows = case_rows("validation.jsonl");
    assert_eq!(rows.len(), 26);
    for row in rows {
        match Validator::for_object(&row["object"])
            .unwrap()
            .create(row["object"].clone())
        {
            Ok(stored) => assert_eq!(
                (&row["valid"], &row["storedSpec"]),
                (&json!(true), &stored["spec"]),
                "{}",
                row["name"]
            ),
            Err(faults) => {
                let message = row["message"]
                    .as_str()
                    .unwrap_or_else(|| panic!("{}: {faults}", row["name"]));
                let is_named = |path: &str| {
                    message.contains(&format!("{path}: "))
                        || message.contains(&format!("\"{path}\""))
                };
                let is_undecodable = faults
                    .iter()
                    .any(|fault| fault.kind == FaultKind::UnknownField);
                assert_eq!(row["code"], if is_undecodable { 400 } else { 422 });
                assert!(
                    faults
                        .iter()
                        .all(|fault| is_named(&fault.path) || is_undecodable),
                    "{faults} against {message}"
                );
            }
        }
    }
}

#[test]
fn typed_objects_report_every_fault_with_its_path() {
    let bad = request("Bad")
        .pod_set("t", 0)
        .label("a b", "")
        .parameter("k", "é".repeat(256))
        .build();
    let paths: Vec<_> = bad
        .validate()
        .unwrap_err()
        .iter()
        .map(|fault| fault.path.clone())
        .collect();
    assert_eq!(
        paths,
        [
            "metadata.name",
            "metadata.labels",
            "spec.parameters.k",
            "spec.podSets[1].count"
        ]
    );

    let old = request("r").build();
    assert_eq!(
        request("r")
            .pod_set("t", 1)
            .build()
            .validate_update(&old)
            .unwrap_err()[0]
            .path,
        "spec.podSets"
    );
    assert_eq!(
        request("r")
            .parameter("added", "whole")
            .build()
            .validate_update(&old),
        Ok(())
    );
    let status = request("r")
        .condition(conditions::new("A", true, "not camel", ""))
        .build();
    assert_eq!(
        status.validate_status_update(&old).unwrap_err()[0].path,
        "status.conditions[0].reason"
    );
}

#[test]
fn an_integer_beyond_int32_is_an_error() {
    let mut object = json!(request("r").build());
    object["spec"]["podSets"][0]["count"] = 2_147_483_648_u32.into();
    assert_eq!(
        Validator::for_object(&object)
            .unwrap()
            .create(object)
            .unwrap_err()[0]
            .path,
        "spec.podSets[0].count"
    );
}

#[test]
fn what_cannot_be_judged_is_reported_and_never_skipped() {
    let rule = |rule: Value| json!({ "type": "string", "x-kubernetes-validations": [rule] });
    let odd_pattern = json!({ "pattern": r"\Qa\E" });
    for (schema, value) in [
        (
            json!({ "type": "string", "pattern": odd_pattern["pattern"] }),
            json!("a"),
        ),
        (
            json!({ "type": "string", "oneOf": [odd_pattern] }),
            json!("a"),
        ),
        (json!({ "type": "number", "multipleOf": 0.1 }), json!(0.3)),
        (rule(json!({ "rule": "self.fromTheFuture()" })), json!("x")),
        (
            rule(json!({ "rule": r"self.matches(r'\Qa\E')" })),
            json!("a"),
        ),
        (
            rule(json!({ "rule": "[1].transformMap(k, v, v).size() == 1" })),
            json!("x"),
        ),
    ] {
        let mut crd = json!(gadget_crd());
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["odd"] =
            schema.clone();
        let validator = CrdValidator::new(&serde_json::from_value(crd).unwrap(), "v1").unwrap();
        assert!(
            validator
                .unsupported()
                .iter()
                .any(|fault| fault.path == "odd"),
            "{schema}"
        );
        let mut object = json!({ "apiVersion": "test.example.com/v1", "kind": "Gadget", "metadata": { "name": "g" } });
        assert!(validator.create(object.clone()).is_ok());
        object["odd"] = value;
        let faults = validator.create(object.clone()).unwrap_err();
        assert!(
            faults
                .iter()
                .all(|fault| fault.kind == FaultKind::Unsupported),
            "{schema}"
        );
        assert!(validator.allow_unsupported().create(object).is_ok());
    }
    assert!(Validator::new(&gadget_crd(), "v2").is_err());
}

#[test]
fn values_that_are_not_objects_are_refused() {
    let good = json!(request("r").build());
    let validator = Validator::for_object(&good).unwrap();
    for odd in [
        json!(null),
        json!([]),
        json!("text"),
        json!({ "metadata": 1, "spec": [], "status": "" }),
    ] {
        assert!(
            validator.create(odd.clone()).is_err()
                && validator.update_status(odd.clone(), &good).is_err()
        );
        assert!(validator.update(odd.clone(), &odd).is_err());
    }
}
