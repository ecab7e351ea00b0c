//! Comparing CRDs.

use std::fs;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use provreq_api::crds;
use provreq_codegen::crd;
use serde_json::{Value, json};

use super::crds::edited;

#[test]
fn changes_are_classified_in_both_directions() {
    const SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
    let field = |rest: &str| format!("{SPEC}/properties/{rest}");
    let rule = |rule: &str, message: &str| json!([{ "rule": rule, "message": message }]);
    let breaking = Some(true);
    let safe = Some(false);
    let nothing = None;
    for (pointer, value, expected) in [
        (
            field("podSets/description"),
            json!("Other words."),
            [nothing, nothing],
        ),
        (
            field("podSets/x-kubernetes-list-type"),
            json!("atomic"),
            [nothing, nothing],
        ),
        (
            "/spec/conversion".into(),
            json!({ "strategy": "None" }),
            [nothing, nothing],
        ),
        (
            "/spec/versions/0/additionalPrinterColumns".into(),
            json!(null),
            [safe, safe],
        ),
        (
            field("podSets/x-kubernetes-validations"),
            rule("self == oldSelf", "Fixed"),
            [safe, safe],
        ),
        ("/spec/versions/1".into(), json!(null), [breaking, safe]),
        (
            "/spec/versions/1/served".into(),
            json!(false),
            [breaking, safe],
        ),
        (
            "/spec/names/shortNames".into(),
            json!(["provreq"]),
            [breaking, safe],
        ),
        // The other version lacks it.
        (
            field("priority"),
            json!({ "type": "integer" }),
            [breaking, breaking],
        ),
        (
            format!("{SPEC}/required"),
            json!(["podSets", "provisioningClassName", "parameters"]),
            [breaking, safe],
        ),
        (field("podSets/maxItems"), json!(31), [breaking, safe]),
        (
            field("podSets/items/properties/count/minimum"),
            json!(2),
            [breaking, safe],
        ),
        (
            field("podSets/items/properties/count/maximum"),
            json!(16384),
            [breaking, safe],
        ),
        (
            field("parameters/additionalProperties/enum"),
            json!(["a"]),
            [breaking, safe],
        ),
        (
            field("provisioningClassName/pattern"),
            json!("^a$"),
            [breaking, breaking],
        ),
        (
            field("provisioningClassName/type"),
            json!("integer"),
            [breaking, breaking],
        ),
        (
            field("provisioningClassName/default"),
            json!("a"),
            [breaking, breaking],
        ),
        (
            field("podSets/x-kubernetes-validations"),
            rule("true", "Value is immutable"),
            [breaking, breaking],
        ),
        (
            field("podSets/x-kubernetes-list-type"),
            json!("set"),
            [breaking, breaking],
        ),
        (
            field("podSets/not"),
            json!({ "minItems": 9 }),
            [breaking, breaking],
        ),
        (
            "/spec/versions/0/subresources".into(),
            json!(null),
            [breaking, breaking],
        ),
        ("/spec/scope".into(), json!("Cluster"), [breaking, breaking]),
    ] {
        let old = [crds::provisioning_requests()];
        let new = [edited(crds::provisioning_requests(), &pointer, value)];
        let worst = |old: &[Crd], new: &[Crd]| {
            crd::diff(old, new)
                .iter()
                .map(|change| change.is_breaking)
                .max()
        };
        assert_eq!(
            [worst(&old, &new), worst(&new, &old)],
            expected,
            "{pointer}"
        );
    }
    let old = [edited(
        crds::provisioning_requests(),
        &field("priority"),
        json!({ "type": "integer" }),
    )];
    let mut moved = old.clone();
    for version in &mut moved[0].spec.versions {
        version.storage = !version.storage;
    }
    assert!(
        crd::diff(&old, &moved)[0]
            .to_string()
            .starts_with("breaking: provisioningrequests.autoscaling.x-k8s.io v1: differs")
    );
    assert_eq!(
        crd::diff(&crds::all()[..2], &crds::all()[..1])[0].to_string(),
        "breaking: provisioningrequestconfigs.kueue.x-k8s.io: CRD removed"
    );
}

/// A CRD with a version for each spec. The first is stored.
pub fn with_specs(specs: &[Value]) -> Crd {
    let version = |(index, spec): (usize, &Value)| {
        let schema =
            json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } });
        json!({ "name": format!("v{}", index + 1), "served": true, "storage": index == 0, "schema": schema })
    };
    let versions: Vec<_> = specs.iter().enumerate().map(version).collect();
    let spec = json!({ "group": "g", "scope": "Cluster", "names": { "kind": "K", "plural": "ks" }, "versions": versions });
    serde_json::from_value(json!({ "metadata": { "name": "k" }, "spec": spec })).unwrap()
}

fn with_fields(names: &[&str]) -> Value {
    let properties: Value = names
        .iter()
        .map(|name| (*name, json!({ "type": "integer" })))
        .collect();
    json!({ "type": "object", "properties": properties })
}

fn lines(old: Crd, new: Crd) -> String {
    crd::diff(&[old], &[new])
        .iter()
        .map(|change| format!("{change}\n"))
        .collect()
}

#[test]
fn versions_that_come_to_differ_without_a_webhook_are_breaking() {
    let [a, ab, abc] = [&["a"][..], &["a", "b"], &["a", "b", "c"]].map(with_fields);
    let is_lossy = |old: &[&Value], new: &[&Value]| {
        let [old, new] =
            [old, new].map(|specs| with_specs(&specs.iter().copied().cloned().collect::<Vec<_>>()));
        lines(old, new)
            .contains("breaking: k v2: differs in shape from the storage version v1 at .spec.")
    };
    assert!(is_lossy(&[&a], &[&a, &ab]));
    assert!(is_lossy(&[&a, &a], &[&ab, &a]));
    assert!(is_lossy(&[&a, &a], &[&a, &ab]));
    assert!(is_lossy(&[&ab, &a], &[&abc, &a]));
    assert!(!is_lossy(&[&a], &[&a, &a]));
    assert!(!is_lossy(&[&a, &a], &[&ab, &ab]));
    assert!(!is_lossy(&[&ab, &a], &[&ab, &a]));

    let both = with_specs(&[a.clone(), ab]);
    let unserved = edited(both.clone(), "/spec/versions/1/served", json!(false));
    assert_eq!(
        lines(with_specs(std::slice::from_ref(&a)), unserved.clone()),
        "safe: k v2: version added\n"
    );
    assert!(lines(unserved, both.clone()).starts_with("breaking: k v2: differs"));
    let converted = edited(both, "/spec/conversion", json!({ "strategy": "Webhook" }));
    assert!(
        crd::diff(&[with_specs(&[a])], &[converted])
            .iter()
            .all(|change| !change.is_breaking)
    );
}

#[test]
fn a_rule_is_safe_if_no_earlier_object_can_tell() {
    let crd = |fields: &[&str], rule: &str| {
        let mut spec = with_fields(fields);
        spec["properties"]["list"] = json!({ "type": "array", "items": with_fields(fields) });
        spec["properties"]["filled"] = json!({ "type": "integer", "default": 1 });
        if fields.len() == 1 {
            spec["properties"].as_object_mut().unwrap().remove("filled");
        }
        if !rule.is_empty() {
            spec["x-kubernetes-validations"] = json!([{ "rule": rule }]);
        }
        with_specs(&[spec])
    };
    for (old, new, is_safe) in [
        ("", "!has(self.x) || self.x > self.a", true),
        ("", "has(self.x) ? has(self.y) : true", true),
        ("", "!(has(self.x) && has(self.a))", true),
        ("", "has(self.x) == has(oldSelf.x)", true),
        (
            "",
            "[has(self.x), has(self.y)].filter(it, it).size() <= 1",
            true,
        ),
        ("", "self.?x.orValue(0) < 5", true),
        (
            "",
            "!has(self.list) || self.list.all(item, !has(item.x) || item.x > 0)",
            true,
        ),
        ("self.a > 0", "self.a>0", true),
        (
            "self.a > 0",
            "self.a > 0 && (!has(self.x) || self.x > 0)",
            true,
        ),
        ("has(self.a)", "has(self.a) || has(self.x)", true),
        ("", "has(self.x)", false),
        ("", "self.x > 0", false),
        ("", "has(self.x) || self.a > 0", false),
        ("", "!has(self.a) || has(self.x)", false),
        ("", "!has(self.filled) || self.filled > self.a", false),
        ("", "Odd{a: 1} == {1: Odd{}}", false),
        ("self.a > 0", "self.a > 1", false),
    ] {
        let found = lines(crd(&["a"], old), crd(&["a", "x", "y"], new));
        assert_eq!(!found.contains("breaking"), is_safe, "{found}");
        assert_eq!(found.matches(": rule ").count(), 1, "{found}");
    }

    let long = "self.a > 0 &&\n".repeat(30);
    assert_eq!(
        lines(
            crd(&["a"], &format!("{long} self.a < 9")),
            crd(&["a"], &format!("{long} self.a < 8"))
        ),
        "breaking: k v1 .spec: rule \"self.a > 0 && self.a > 0 && self.a > 0 && self.a > 0 && self...\" rewritten\n"
    );
}

#[test]
fn an_added_enum_value_is_a_caution() {
    let [old, new] = [json!(["a"]), json!(["a", "b"])]
        .map(|values| with_specs(&[json!({ "type": "string", "enum": values })]));
    let changes = crd::diff(&[old], &[new]);
    assert!(changes.len() == 1 && changes[0].is_caution && !changes[0].is_breaking);
    assert!(
        changes[0]
            .to_string()
            .starts_with(r#"caution: k v1 .spec: enum value "b" added"#)
    );

    let nullable =
        with_specs(&[json!({ "type": "string", "nullable": true, "allOf": [{ "enum": ["a"] }] })]);
    let plain = with_specs(&[json!({ "type": "string", "enum": ["a"] })]);
    assert_eq!(
        lines(plain, nullable),
        "safe: k v1 .spec: nullable true added\n"
    );
}

#[test]
fn what_only_takes_more_is_not_breaking_and_no_certificate_is_printed() {
    let any = json!({ "x-kubernetes-preserve-unknown-fields": true });
    let int_or_string = |branches| json!({ "x-kubernetes-int-or-string": true, "anyOf": branches });
    let typed = int_or_string(json!([{ "type": "integer" }, { "type": "string" }]));
    let defaulted = |default, field| json!({ "type": "object", "default": default, "properties": { "a": field } });
    let [plain, three] = [
        json!({ "type": "integer", "nullable": true }),
        json!({ "type": "integer", "nullable": true, "default": 3 }),
    ];
    for (old, new, is_breaking) in [
        (json!({ "type": "string" }), typed.clone(), false),
        (typed.clone(), json!({ "type": "string" }), true),
        (int_or_string(json!([{}, {}])), typed.clone(), false),
        (json!({ "type": "object" }), typed, true),
        (json!({ "type": "object" }), any.clone(), false),
        (any, json!({ "type": "object" }), true),
        (
            defaulted(json!({}), &plain),
            defaulted(json!({ "a": null }), &plain),
            false,
        ),
        (
            defaulted(json!({}), &three),
            defaulted(json!({ "a": null }), &three),
            true,
        ),
        (plain, json!({ "type": "integer" }), true),
    ] {
        let said = lines(with_specs(&[old]), with_specs(&[new]));
        assert_eq!(said.contains("breaking"), is_breaking, "{said}");
    }

    let mut hooked = provreq_examples::generated::crds::widgets();
    let webhook = hooked
        .spec
        .conversion
        .as_mut()
        .unwrap()
        .webhook
        .as_mut()
        .unwrap();
    webhook.client_config.as_mut().unwrap().ca_bundle = Some(k8s_openapi::ByteString(vec![7; 900]));
    for (versions, verdict) in [(1, "safe"), (3, "breaking")] {
        let mut plain = hooked.clone();
        plain.spec.conversion = None;
        plain.spec.versions.truncate(versions);
        let said = lines(hooked.clone(), plain.clone());
        assert!(
            said.contains(&format!(
                "{verdict}: widgets.widgets.example.com: conversion webhook removed"
            )),
            "{said}"
        );
        assert!(!(said + &lines(plain, hooked.clone())).contains("BwcH"));
    }
}

#[test]
fn a_folder_is_read_as_kubectl_reads_it() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
    let error = || crd::read(dir.path()).unwrap_err().to_string();
    write(
        "kustomization.yaml",
        "kind: Kustomization\nresources: [a.yaml]",
    );
    write("values.yml", "- a");
    write("empty.yaml", "# nothing\n");
    write("README.md", "{{ not YAML");
    fs::create_dir(dir.path().join("patches.yaml")).unwrap();
    assert!(
        error().ends_with("holds no CustomResourceDefinition"),
        "{}",
        error()
    );

    write("a.yaml", crds::PROVISIONING_REQUESTS_YAML);
    write(
        "b.json",
        &json!({ "apiVersion": "v1", "kind": "List", "items": [crds::all()[1]] }).to_string(),
    );
    assert_eq!(crd::read(dir.path()).unwrap(), crds::all()[..2]);

    write(
        "c.yaml",
        "\napiVersion: apiextensions.k8s.io/v1beta1\nkind: CustomResourceDefinition",
    );
    assert!(
        error().ends_with("c.yaml:2: apiVersion: only apiextensions.k8s.io/v1 is supported"),
        "{}",
        error()
    );
    write("c.yaml", "a: [");
    assert!(error().contains("c.yaml:"), "{}", error());
}
