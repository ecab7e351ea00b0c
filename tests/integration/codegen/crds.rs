//! Structural checks, older servers and YAML.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use provreq_api::{crds, manifest};
use provreq_codegen::crd;
use serde_json::{Value, json};

use crate::support::{gadget_crd, raw, shared};

/// A schema for `.odd`, and a part of the rule that it breaks.
fn bad_schemas() -> Vec<(Value, &'static str)> {
    let text = json!({ "type": "string" });
    let keyed = |items| json!({ "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"], "items": items });
    vec![
        (json!({ "description": "untyped" }), "a type is required"),
        (json!({ "$ref": "#/definitions/x" }), "$ref"),
        (json!({ "type": "array" }), "needs one schema in items"),
        (
            json!({ "type": "array", "items": text, "uniqueItems": true }),
            "uniqueItems",
        ),
        (
            json!({ "type": "object", "patternProperties": { "a": text } }),
            "patternProperties",
        ),
        (
            json!({ "type": "object", "properties": { "a": text }, "additionalProperties": text }),
            "exclude each other",
        ),
        (
            json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": false }),
            "true or absent",
        ),
        (
            json!({ "type": "string", "x-kubernetes-embedded-resource": true }),
            "embedded resource",
        ),
        (
            json!({ "type": "string", "anyOf": [text] }),
            "type is not allowed inside anyOf",
        ),
        (
            json!({ "type": "string", "not": { "default": "a" } }),
            "default is not allowed inside not",
        ),
        (
            json!({ "type": "string", "x-kubernetes-list-type": "set" }),
            "only an array",
        ),
        (
            json!({ "type": "array", "x-kubernetes-list-type": "set", "items": { "type": "object" } }),
            "scalar or atomic",
        ),
        (
            json!({ "type": "array", "x-kubernetes-list-type": "map", "items": { "type": "object" } }),
            "need each other",
        ),
        (
            keyed(json!({ "type": "object", "properties": { "k": text } })),
            "required or has a default",
        ),
        (
            keyed(
                json!({ "type": "object", "required": ["k"], "properties": { "k": { "type": "string", "nullable": true } } }),
            ),
            "must not be nullable",
        ),
        (
            json!({ "type": "array", "x-kubernetes-list-type": "set", "items": { "type": "string", "nullable": true } }),
            "must not be nullable",
        ),
    ]
}

/// Root schemas, each with the path and a part of the rule that it breaks.
fn bad_roots() -> Vec<(Value, &'static str, &'static str)> {
    let nested = bad_schemas().into_iter().map(|(odd, rule)| {
        (
            json!({ "type": "object", "properties": { "odd": odd } }),
            ".odd",
            rule,
        )
    });
    let labels = json!({ "type": "object", "properties": { "labels": { "type": "object" } } });
    let roots = [
        (json!({ "type": "string" }), ".", "must have type object"),
        (
            json!({ "type": "object", "properties": { "metadata": labels } }),
            ".metadata",
            "only name and generateName",
        ),
        (
            json!({ "type": "object", "oneOf": [{ "properties": { "odd": { "minLength": 1 } } }] }),
            ".odd",
            "specified outside",
        ),
    ];
    nested.chain(roots).collect()
}

pub fn edited(crd: Crd, pointer: &str, value: Value) -> Crd {
    let mut crd = json!(crd);
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    match crd.pointer_mut(parent).unwrap() {
        Value::Array(items) => drop(items.remove(name.parse().unwrap())),
        parent => parent[name] = value,
    }
    serde_json::from_value(crd).unwrap()
}

#[test]
fn a_schema_that_is_not_structural_gets_the_path_and_the_rule() {
    for (schema, path, rule) in bad_roots() {
        let violations = crd::check_structural(&serde_json::from_value(schema).unwrap());
        assert!(
            violations
                .iter()
                .any(|found| found.path == path && found.rule.contains(rule)),
            "{rule}: {violations:?}"
        );
    }
    assert_eq!(
        crd::check_structural(
            &gadget_crd().spec.versions[0]
                .schema
                .clone()
                .unwrap()
                .open_api_v3_schema
                .unwrap()
        ),
        []
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_server_refuses_the_same_schemas() {
    let client = shared().cluster().await.client;
    let good = (json!({ "type": "object" }), "", "");
    for (schema, _, rule) in bad_roots().into_iter().chain([good]) {
        let answer = raw::try_schema(&client, &schema).await;
        assert_eq!(
            answer.code,
            if rule.is_empty() { 201 } else { 422 },
            "{rule}"
        );
    }
}

#[test]
fn older_servers_get_less_and_the_losses_are_named() {
    let full = crds::provisioning_requests();
    let lost = |minor| crd::for_kubernetes(&full, minor).unwrap().lost;
    assert_eq!(
        [16, 18, 21, 25].map(|minor| lost(minor).len()),
        [9, 7, 6, 0]
    );
    assert_eq!(
        lost(21)[0],
        r#"v1: .spec.parameters: the rule "self == oldSelf" is not enforced (needs 1.25)"#
    );
    assert_eq!(crd::for_kubernetes(&full, 25).unwrap().crd, full);
    assert!(crd::for_kubernetes(&full, 15).is_err());

    let quota = crds::capacity::capacity_quotas();
    let reduced = crd::for_kubernetes(&quota, 25).unwrap();
    assert!(reduced.lost.len() == 2 && reduced.lost[0].ends_with("is not enforced (needs 1.29)"));
    let kept = json!(reduced.crd).to_string();
    assert!(kept.contains("size(key) <= 63") && !kept.contains("quantity("));
    assert_eq!(crd::for_kubernetes(&quota, 29).unwrap().crd, quota);
}

#[test]
fn crd_yaml_quotes_what_kubectl_would_misread() {
    let words = json!([
        "yes",
        "No",
        "y",
        "on",
        "1_000",
        "010",
        "1e3",
        "0b1",
        "null",
        "~",
        "1:30",
        "2026-03-02",
        "quoted-0-",
        "a\nb"
    ]);
    let schema = json!({ "type": "object", "properties": { "y": { "type": "string", "enum": words }, "on": { "type": "string" } } });
    let crd = edited(
        gadget_crd(),
        "/spec/versions/0/schema/openAPIV3Schema",
        schema,
    );
    let yaml = crd::to_yaml(&crd).unwrap();
    assert_eq!(
        manifest::read("crd", yaml.as_bytes()).unwrap()[0]
            .decode::<Crd>()
            .unwrap(),
        crd
    );
    assert_eq!(
        crd::from_yaml(format!("\u{feff}{}", yaml.replace('\n', "\r\n")).as_bytes()).unwrap(),
        [crd]
    );
    assert_eq!(
        crd::from_yaml(crds::PROVISIONING_REQUESTS_YAML.as_bytes()).unwrap(),
        [crds::provisioning_requests()]
    );
}

#[test]
fn crd_files_are_read_as_kubectl_reads_them() {
    let yaml = crds::PROVISIONING_REQUESTS_YAML;
    let utf16: Vec<_> = format!("\u{feff}{yaml}")
        .encode_utf16()
        .flat_map(u16::to_be_bytes)
        .collect();
    let with_others = format!("replicas: 3\n---\napiVersion: v1\nkind: Secret\n---\n{yaml}");
    for bytes in [
        utf16.clone(),
        yaml.replace("served: true", "served: yes").into(),
        with_others.into(),
    ] {
        assert_eq!(
            crd::from_yaml(&bytes).unwrap(),
            [crds::provisioning_requests()]
        );
    }

    let last_line = yaml.lines().count();
    for (bytes, start) in [
        (
            &utf16[..utf16.len() - 1],
            format!("line {last_line}: the text is not valid UTF-16"),
        ),
        (
            b"a: b\nc: \xff",
            "line 2: the text is not valid UTF-8".into(),
        ),
        (
            b"\nkind: CustomResourceDefinition",
            "line 2: apiVersion: is required".into(),
        ),
        (b"replicas: 3", "found no CustomResourceDefinition".into()),
    ] {
        let error = crd::from_yaml(bytes).unwrap_err().to_string();
        assert!(error.starts_with(&start), "{error}");
    }
}
