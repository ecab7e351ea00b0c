//! From kube's CRD for each version to one CRD in the form that controller-gen writes.

use std::collections::BTreeSet;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceConversion, WebhookConversion,
};
use serde_json::{Value, json};

use super::{Crd, Schema, check_structural, entries, versions_mut, walk_schemas};
use crate::{Error, Kind};

pub(crate) fn assemble(kind: &Kind) -> Result<Crd, Error> {
    let mut crd = merge_versions(kind)?;
    crd.spec.names.list_kind.get_or_insert_with(|| format!("{}List", crd.spec.names.kind));
    crd.spec.conversion = kind.webhook.clone().map(|client_config| CustomResourceConversion {
        strategy: "Webhook".into(),
        webhook: Some(WebhookConversion {
            client_config: Some(client_config),
            conversion_review_versions: vec!["v1".into()],
        }),
    });

    let mut json = json!(crd);
    for version in versions_mut(&mut json) {
        complete_root(&mut version["schema"]["openAPIV3Schema"]);
    }
    walk_schemas(&mut json, &mut |schema, _| tidy(schema));
    let crd: Crd = serde_json::from_value(json).map_err(|error| Error::Registration(error.to_string()))?;
    for version in &crd.spec.versions {
        let violations = version.schema.iter().flat_map(|s| &s.open_api_v3_schema).flat_map(check_structural);
        let violations: Vec<_> = violations.collect();
        if !violations.is_empty() {
            let kind = crd.spec.names.kind.clone();
            let version = version.name.clone();
            return Err(Error::NotStructural { kind, version, violations });
        }
    }
    Ok(crd)
}

fn merge_versions(kind: &Kind) -> Result<Crd, Error> {
    let first =
        &kind.versions.first().ok_or_else(|| Error::Registration("a kind has no versions".into()))?.crd;
    let refuse = |problem: &str| Err(Error::Registration(format!("{}: {problem}", first.spec.names.kind)));
    let mut crd = first.clone();
    crd.spec.versions.clear();
    for spec in kind.versions.iter().map(|version| &version.crd.spec) {
        let [version] = spec.versions.as_slice() else { return refuse("each type must define one version") };
        if (&spec.group, &spec.names, &spec.scope)
            != (&first.spec.group, &first.spec.names, &first.spec.scope)
        {
            return refuse(&format!(
                "{} differs from the first version in group, names or scope",
                version.name
            ));
        } else if crd.spec.versions.iter().any(|other| other.name == version.name) {
            return refuse(&format!("{} is registered twice", version.name));
        }
        crd.spec.versions.push(version.clone());
    }
    match crd.spec.versions.iter().filter(|version| version.storage).count() {
        1 => Ok(crd),
        stored => {
            refuse(&format!("{stored} versions are stored; give all but one `#[kube(storage = false)]`"))
        }
    }
}

fn complete_root(root: &mut Value) {
    let text = |description| json!({ "type": "string", "description": description });
    let standard = [
        ("apiVersion", text("The group and version in which this object is written.")),
        ("kind", text("The kind of this object.")),
        ("metadata", json!({ "type": "object" })),
    ];
    for (name, schema) in standard {
        if root["properties"][name].is_null() {
            root["properties"][name] = schema;
        }
    }
}

fn tidy(schema: &mut Schema) {
    schema.remove("title");
    if let Some(mut default) = schema.remove("default") {
        drop_unset_fields(&mut default, schema);
        schema.insert("default".into(), default);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = unwrap_lines(description);
    }
    // kube makes every `Option` nullable, so a null would be stored. Without that, the server prunes it.
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if let Some(property) = property.as_object_mut()
            && !required.iter().any(|found| found == name)
        {
            property.retain(|keyword, value| keyword != "nullable" && !value.is_null());
            if let Some(Value::Array(values)) = property.get_mut("enum") {
                values.retain(|value| !value.is_null());
            }
        }
    }
}

/// A struct's default has a null for each `None`, which its schema is about to stop allowing.
fn drop_unset_fields(default: &mut Value, schema: &Schema) {
    let (Value::Object(fields), Some(properties)) = (default, schema.get("properties")) else { return };
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields {
        if let Some(schema) = properties[name].as_object() {
            drop_unset_fields(value, schema);
        }
    }
}

/// Doc comments are wrapped for the source file, and `kubectl explain` wraps them again.
fn unwrap_lines(text: &str) -> String {
    let join = |paragraph: &str| {
        let is_prose =
            !paragraph.lines().any(|line| line.starts_with([' ', '-', '*', '|']) || line.starts_with("```"));
        if is_prose { paragraph.replace('\n', " ") } else { paragraph.into() }
    };
    text.trim().split("\n\n").map(join).collect::<Vec<_>>().join("\n\n")
}

/// The first path at which an object of one schema would not fit the other. Limits do not count.
pub(crate) fn shape_difference(a: &Value, b: &Value) -> Option<String> {
    const SHAPE: [&str; 4] =
        ["type", "enum", "x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"];
    let unordered = |value: &Value| match value {
        Value::Array(items) => items.iter().map(Value::to_string).collect(),
        value => BTreeSet::from([value.to_string()]),
    };
    if a.is_null() != b.is_null() || SHAPE.iter().any(|key| unordered(&a[key]) != unordered(&b[key])) {
        return Some(String::new());
    } else if !a.is_object() {
        return None;
    }
    let properties = entries(&a["properties"]).chain(entries(&b["properties"]));
    let properties =
        properties.map(|(name, _)| (format!(".{name}"), &a["properties"][name], &b["properties"][name]));
    let elements = ["items", "additionalProperties"].map(|key| ("[*]".to_owned(), &a[key], &b[key]));
    properties.chain(elements).find_map(|(step, a, b)| Some(step + &shape_difference(a, b)?))
}
