//! Offline validation.

mod differential;
mod generate;

use provreq_api::{
    conditions,
    validation::{FaultKind, Validate, Validator},
};
use serde_json::{Value, json};

use crate::support::{case_rows, gadget_crd, request};

#[test]
fn recorded_verdicts_and_stored_specs_are_reproduced() {
    let rows = case_rows("validation.jsonl");
    assert_eq!(rows.len(), 26);
    for row in rows {
        match Validator::for_object(&row["object"]).unwrap().create(row["object"].clone()) {
            Ok(stored) => assert_eq!(
                (&row["valid"], &row["storedSpec"]),
                (&json!(true), &stored["spec"]),
                "{}",
                row["name"]
            ),
            Err(faults) => {
                let message = row["message"].as_str().unwrap_or_else(|| panic!("{}: {faults}", row["name"]));
                let is_named = |path: &str| {
                    message.contains(&format!("{path}: ")) || message.contains(&format!("\"{path}\""))
                };
                let is_undecodable = faults.iter().any(|fault| fault.kind == FaultKind::UnknownField);
                assert_eq!(row["code"], if is_undecodable { 400 } else { 422 });
                assert!(
                    faults.iter().all(|fault| is_named(&fault.path) || is_undecodable),
                    "{faults} against {message}"
                );
            }
        }
    }
}

#[test]
fn typed_objects_report_every_fault_with_its_path() {
    let bad = request("Bad").pod_set("t", 0).label("a b", "").parameter("k", "é".repeat(256)).build();
    let paths: Vec<_> = bad.validate().unwrap_err().iter().map(|fault| fault.path.clone()).collect();
    assert_eq!(paths, ["metadata.name", "metadata.labels", "spec.parameters.k", "spec.podSets[1].count"]);

    let old = request("r").build();
    assert_eq!(
        request("r").pod_set("t", 1).build().validate_update(&old).unwrap_err()[0].path,
        "spec.podSets"
    );
    assert_eq!(request("r").parameter("added", "whole").build().validate_update(&old), Ok(()));
    let status = request("r").condition(conditions::new("A", true, "not camel", "")).build();
    assert_eq!(status.validate_status_update(&old).unwrap_err()[0].path, "status.conditions[0].reason");
}

#[test]
fn an_integer_beyond_int32_is_an_error() {
    let mut object = json!(request("r").build());
    object["spec"]["podSets"][0]["count"] = 2_147_483_648_u32.into();
    assert_eq!(
        Validator::for_object(&object).unwrap().create(object).unwrap_err()[0].path,
        "spec.podSets[0].count"
    );
}

#[test]
fn what_cannot_be_judged_is_reported_and_never_skipped() {
    let rule = |rule: Value| json!({ "type": "string", "x-kubernetes-validations": [rule] });
    for (schema, value, is_known_early) in [
        (json!({ "type": "string", "format": "uri" }), json!("x"), true),
        (json!({ "type": "string", "pattern": r"\Qa\E" }), json!("a"), true),
        (json!({ "type": "number", "multipleOf": 0.1 }), json!(0.3), true),
        (json!({ "type": "object", "x-kubernetes-embedded-resource": true }), json!({}), true),
        (rule(json!({ "rule": "oldSelf.hasValue()", "optionalOldSelf": true })), json!("x"), true),
        (rule(json!({ "rule": "self.fromTheFuture()" })), json!("x"), false),
    ] {
        let mut crd = json!(gadget_crd());
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["odd"] = schema.clone();
        let validator = Validator::new(&serde_json::from_value(crd).unwrap(), "v1").unwrap();
        assert_eq!(
            validator.unsupported().iter().any(|fault| fault.path == "odd"),
            is_known_early,
            "{schema}"
        );
        let mut object =
            json!({ "apiVersion": "test.example.com/v1", "kind": "Gadget", "metadata": { "name": "g" } });
        assert!(validator.create(object.clone()).is_ok());
        object["odd"] = value;
        assert_eq!(validator.create(object).unwrap_err()[0].kind, FaultKind::Unsupported, "{schema}");
    }
    assert!(Validator::new(&gadget_crd(), "v2").is_err());
}

#[test]
fn values_that_are_not_objects_are_refused() {
    let good = json!(request("r").build());
    let validator = Validator::for_object(&good).unwrap();
    for odd in [json!(null), json!([]), json!("text"), json!({ "metadata": 1, "spec": [], "status": "" })] {
        assert!(
            validator.create(odd.clone()).is_err() && validator.update_status(odd.clone(), &good).is_err()
        );
        assert!(validator.update(odd.clone(), &odd).is_err());
    }
}
