//! Verdicts on changed rules that turn on what earlier objects may lack or hold.

use provreq_codegen::crd;
use serde_json::{Value, json};

use super::diff::with_specs;
use crate::support::{raw, shared};

/// Added rules that every earlier object keeps.
const KEPT: &[&str] = &[
    "!(!has(self.x) && self.shape == 'New')",
    "'New' != self.shape || has(self.x)",
    "self.filled != 'New' || has(self.x)",
    "!has(self.mode) || self.mode != 'New' || has(self.x)",
    "!has(self.must.x)",
    "!has(self.may) || !has(self.may.x)",
    "!has(self.nullable) || !has(self.nullable.x)",
    "!has(self.list) || !has(self.may) || self.list.all(item, !has(item.x) && !has(self.may.x))",
    "!(has(self.list) && has(self.may) && has(self.may.x))",
    "has(self.may) && has(self.may.x) ? self.may.x > 0 : true",
    "!has(self.list) || self.list.filter(item, item.shape == 'New').size() <= 1",
];

/// Added rules that some earlier object breaks. Reading an absent field fails a rule.
const BROKEN: &[&str] = &[
    "self.shape != 'Old' || has(self.x)",
    "self.text != 'New' || has(self.x)",
    "self.mode != 'New' || has(self.x)",
    "!has(self.may.x)",
    "!has(self.nullable.x)",
    "has(self.may) || !has(self.may.x)",
    "!has(self.list) && !has(self.may) ? !has(self.may.x) : true",
    "self.may.?x.orValue(1) > 0",
    "self.list.all(item, !has(item.x))",
    "self.list.all(item, !has(self.x))",
    "!has(self.list) || self.list.all(a, !has(a.may) || self.list.all(a, !has(a.may.x)))",
];

/// An old rule and a new one that give earlier objects the same verdict.
const REWRITTEN: &[[&str; 2]] = &[
    [
        "has(self.may) ? self.text == '' : true",
        "has(self.may) ? self.text == '' && !has(self.may.x) : true",
    ],
    [
        "!has(self.may) ? true : self.text == ''",
        "!has(self.may) ? true : self.text == '' || has(self.may.x)",
    ],
];

#[derive(Clone, Copy, PartialEq)]
enum Release {
    Earlier,
    /// Each object gains the field `x`, and each enum the value `New`.
    Later,
}

fn spec(release: Release, rule: &str) -> Value {
    let object = |required: &[&str], mut properties: Value| {
        if release == Release::Later {
            properties["x"] = json!({ "type": "integer" });
        }
        json!({ "type": "object", "required": required, "properties": properties })
    };
    let values = match release {
        Release::Earlier => json!(["Old"]),
        Release::Later => json!(["Old", "New"]),
    };
    let choice = json!({ "type": "string", "enum": values });
    let inner = object(&[], json!({}));
    let item = object(&["shape"], json!({ "shape": choice, "may": inner }));
    let fields = json!({
        "shape": choice,
        "mode": choice,
        "filled": choice,
        "text": { "type": "string" },
        "must": inner,
        "may": inner,
        "nullable": inner,
        "list": { "type": "array", "maxItems": 4, "items": item },
    });
    let mut spec = object(&["shape", "text", "must", "nullable"], fields);
    spec["properties"]["filled"]["default"] = json!("Old");
    spec["properties"]["nullable"]["nullable"] = json!(true);
    if !rule.is_empty() {
        spec["x-kubernetes-validations"] = json!([{ "rule": rule }]);
    }
    spec
}

fn is_breaking(old: &str, new: &str) -> bool {
    let old = with_specs(&[spec(Release::Earlier, old)]);
    let new = with_specs(&[spec(Release::Later, new)]);
    crd::diff(&[old], &[new])
        .iter()
        .any(|change| change.is_breaking)
}

#[test]
fn a_rule_about_new_fields_and_values_is_safe() {
    let changes = KEPT
        .iter()
        .map(|rule| ["", rule])
        .chain(REWRITTEN.iter().copied());
    let misjudged: Vec<_> = changes.filter(|[old, new]| is_breaking(old, new)).collect();
    assert!(misjudged.is_empty(), "{misjudged:#?}");
}

#[test]
fn a_rule_that_an_earlier_object_can_fail_is_breaking() {
    let misjudged: Vec<_> = BROKEN
        .iter()
        .filter(|rule| !is_breaking("", rule))
        .collect();
    assert!(misjudged.is_empty(), "{misjudged:#?}");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_server_refuses_earlier_objects_under_just_those_rules() {
    let rules: Vec<_> = KEPT.iter().chain(BROKEN).collect();
    // One CRD serves for all, with a field for each rule.
    let field = |index: usize| format!("rule{index}");
    let fields: Value = rules
        .iter()
        .enumerate()
        .map(|(index, rule)| (field(index), spec(Release::Later, rule)))
        .collect();
    let mut crd = with_specs(&[json!({ "type": "object", "properties": fields })]);
    crd.spec.group = "rules.example.com".into();
    crd.metadata.name = Some("ks.rules.example.com".into());
    shared().install(&crd).await;
    let client = shared().cluster().await.client;

    let list = json!([{ "shape": "Old" }, { "shape": "Old", "may": {} }]);
    let earlier = [
        json!({ "shape": "Old", "text": "New", "must": {}, "nullable": null }),
        json!({ "shape": "Old", "text": "", "must": {}, "nullable": {}, "mode": "Old", "may": {}, "list": list }),
    ];
    for (index, rule) in rules.into_iter().enumerate() {
        let mut codes = Vec::new();
        for value in &earlier {
            let object = json!({
                "apiVersion": "rules.example.com/v1",
                "kind": "K",
                "metadata": { "name": "earlier" },
                "spec": { field(index): value },
            });
            let url = "/apis/rules.example.com/v1/ks?dryRun=All";
            codes.push(
                raw::call(&client, "POST", url, raw::JSON, &object)
                    .await
                    .code,
            );
        }
        let expected = if KEPT.contains(rule) { 201 } else { 422 };
        assert_eq!(codes.into_iter().max(), Some(expected), "{rule}");
    }
}
