//! Defaults, patterns and rules: what `check_schema` refuses, the server refuses.

use std::fs;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use provreq_schema::{internal::check_schema, validation::FaultKind};
use serde_json::{Value, json};

use crate::support::{raw, root, shared};

/// Root schemas, each with a part of its fault. That is empty for a valid one.
fn schemas() -> Vec<(Value, &'static str)> {
    let text = json!({ "type": "string", "maxLength": 9 });
    let item = json!({ "type": "object", "properties": { "name": text } });
    let properties = json!({
        "minSize": { "type": "integer" },
        "name": text,
        "namespace": text,
        "a-b": text,
        "timeout": { "type": "string", "format": "duration" },
        "items": { "type": "array", "maxItems": 9, "items": item },
        "labels": { "type": "object", "maxProperties": 9, "additionalProperties": text },
    });
    let with_spec = |spec: Value| json!({ "type": "object", "properties": { "spec": spec } });
    let ruled = |rule: Value| {
        with_spec(
            json!({ "type": "object", "properties": properties, "x-kubernetes-validations": [rule] }),
        )
    };
    let rules = [
        ("self.minSize > 0 && self.name.startsWith('a')", ""),
        (
            "self.a__dash__b == self.__namespace__ || self.namespace == ''",
            "",
        ),
        (
            "self.items.all(item, item.name != self.labels.anything)",
            "",
        ),
        (
            "self.labels.all(key, value, key != value) && self.items[0].name != ''",
            "",
        ),
        (
            "self.?minSize.orValue(0) >= oldSelf.?minSize.orValue(0)",
            "",
        ),
        (
            "self.timeout > duration('1s') && type(self.name) == string",
            "",
        ),
        (
            "sets.contains([1], [self.minSize]) && format.dns1123Label().validate(self.name).hasValue()",
            "",
        ),
        ("self.min_size > 0", "did you mean minSize?"),
        ("has(self.size)", "names the field size"),
        ("self.?size.hasValue()", "names the field size"),
        (
            "self.items.all(item, item.nam != '')",
            "names the field nam",
        ),
        ("self.items.name != ''", "asks a list for the field name"),
        ("minSize > 0", "a field is written self.minSize"),
        ("self.minSize >", "syntax error"),
        ("self.name = 'a'", "syntax error"),
        ("self.name == 'a", "syntax error"),
        ("self.minSize == '1'", "compares a number with a string"),
        ("self.minSize", "gives a number, and not a boolean"),
        ("self.name.startswith('a')", "did you mean startsWith?"),
    ];
    let mut schemas: Vec<_> = rules
        .map(|(rule, fault)| (ruled(json!({ "rule": rule })), fault))
        .into();

    let rule = |rule: &str| json!([{ "rule": rule }]);
    let at_root = |text| json!({ "type": "object", "x-kubernetes-validations": rule(text) });
    let immutable =
        json!({ "type": "integer", "x-kubernetes-validations": rule("self == oldSelf") });
    let counted = json!({ "type": "object", "required": ["count"], "properties": { "count": { "type": "integer" }, "note": text } });
    let list_of = |default: Value| {
        with_spec(json!({ "type": "array", "items": counted, "default": default }))
    };
    schemas.extend([
        (ruled(json!({ "rule": "true", "messageExpression": "self.nme" })), "messageExpression"),
        (ruled(json!({ "rule": "!oldSelf.hasValue() || oldSelf.value().name != ''", "optionalOldSelf": true })), ""),
        (at_root("self.metadata.name != self.kind"), ""),
        (at_root("has(self.metadata.labels)"), "sees only name and generateName"),
        (with_spec(json!({ "type": "array", "maxItems": 9, "items": immutable })), "has no keys"),
        (list_of(json!([{ "count": 1 }])), ""),
        (list_of(json!([{ "count": 1, "note": null }])), "but is null"),
        (list_of(json!([{}])), "is required"),
        (list_of(json!([{ "count": 1, "other": 2 }])), "unknown field"),
        (with_spec(json!({ "type": "integer", "default": 0, "x-kubernetes-validations": rule("self > 0") })), "the default 0"),
        (with_spec(json!({ "type": "string", "pattern": "^(?!-)" })), "looks ahead"),
    ]);
    schemas
}

fn faults(schema: Value) -> Vec<String> {
    let faults = check_schema(&serde_json::from_value(schema).unwrap());
    faults
        .iter()
        .filter(|fault| fault.kind != FaultKind::Unsupported)
        .map(ToString::to_string)
        .collect()
}

#[test]
fn each_fault_is_named() {
    for (schema, expected) in schemas() {
        let found = faults(schema.clone()).join("\n");
        assert!(
            found.contains(expected) && found.is_empty() == expected.is_empty(),
            "{schema}: {found}"
        );
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_server_refuses_the_same() {
    let client = shared().cluster().await.client;
    for (schema, fault) in schemas() {
        let answer = raw::try_schema(&client, &schema).await;
        assert_eq!(
            answer.code,
            if fault.is_empty() { 201 } else { 422 },
            "{schema}: {}",
            answer.body
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_schemas_have_no_fault() {
    let mut versions = 0;
    for folder in fs::read_dir(root().join("../shared/crd-corpus")).unwrap() {
        let Ok(bytes) = fs::read(folder.unwrap().path().join("crds.json")) else {
            continue;
        };
        for crd in serde_json::from_slice::<Vec<Crd>>(&bytes).unwrap() {
            for version in crd.spec.versions {
                let found = faults(json!(version.schema.unwrap().open_api_v3_schema));
                assert_eq!(found, [""; 0], "{:?}", crd.metadata.name);
                versions += 1;
            }
        }
    }
    assert!(versions > 50);
}
