//! Which changes to a CRD can break its users or its stored objects.

mod change;
mod rules;

use std::collections::BTreeSet;

pub use change::Change;
use change::{BREAKING, SAFE};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
pub use rules::RuleJudge;
use serde_json::{Map, Value, json};

use super::{
    defaults::essential_default,
    json::{entries, enum_of, items, to_json},
    shape::{ShapeDifference, shape_differences},
};

/// The changes from one set of CRDs to another, which are matched by name.
pub fn diff(old: &[Crd], new: &[Crd], are_alike: RuleJudge) -> Vec<Change> {
    let mut differ = Differ {
        changes: Vec::new(),
        are_alike,
    };
    differ.compare_members(
        &specs_by_name(old),
        &specs_by_name(new),
        "",
        "CRD",
        SAFE,
        Differ::compare_specs,
    );
    differ.changes
}

fn specs_by_name(crds: &[Crd]) -> Value {
    let mut specs = Map::new();
    for crd in crds {
        let name = crd.metadata.name.clone().unwrap_or_default();
        specs.insert(name, spec_with_defaults(crd));
    }
    specs.into()
}

fn versions_by_name(versions: &Value) -> Value {
    let mut by_name = Map::new();
    for version in items(versions) {
        let name = version["name"].as_str().unwrap_or_default();
        by_name.insert(name.into(), version.clone());
    }
    by_name.into()
}

fn spec_with_defaults(crd: &Crd) -> Value {
    let mut crd = crd.clone();
    let names = &mut crd.spec.names;
    names
        .list_kind
        .get_or_insert_with(|| format!("{}List", names.kind));
    names
        .singular
        .get_or_insert_with(|| names.kind.to_lowercase());
    crd.spec
        .conversion
        .take_if(|conversion| conversion.strategy == "None");
    crd.spec
        .preserve_unknown_fields
        .take_if(|preserve| !*preserve);
    to_json(&crd)["spec"].take()
}

/// Whether a schema accepts and keeps any JSON.
fn takes_anything(schema: &Value) -> bool {
    const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
    let is_harmless =
        |key: &String| [KEEPS_UNKNOWN, "description", "nullable"].contains(&key.as_str());
    schema[KEEPS_UNKNOWN] == true && entries(schema).all(|(key, _)| is_harmless(key))
}

fn storage(spec: &Value) -> Option<&Value> {
    items(&spec["versions"])
        .iter()
        .find(|version| version["storage"] == true)
}

/// A difference in shape between a served version and the storage version.
#[derive(PartialEq)]
struct Mismatch<'a> {
    version: &'a str,
    difference: ShapeDifference,
}

/// Without a conversion webhook the server only changes `apiVersion`, so all served versions need one shape.
fn mismatches(spec: &Value) -> Vec<Mismatch<'_>> {
    let Some(stored) = storage(spec) else {
        return Vec::new();
    };
    if !spec["conversion"].is_null() {
        return Vec::new();
    }
    let stored_schema = &stored["schema"]["openAPIV3Schema"];
    let mut mismatches = Vec::new();
    for served in items(&spec["versions"]) {
        if served["served"] != true {
            continue;
        }
        let version = served["name"].as_str().unwrap_or_default();
        for difference in shape_differences(&served["schema"]["openAPIV3Schema"], stored_schema) {
            mismatches.push(Mismatch {
                version,
                difference,
            });
        }
    }
    mismatches
}

/// Each key whose value differs, with both values. An absent one is null.
fn changed<'a>(
    old: &'a Value,
    new: &'a Value,
) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
    let keys: BTreeSet<_> = entries(old)
        .chain(entries(new))
        .map(|(key, _)| key.as_str())
        .collect();
    keys.into_iter()
        .map(|key| (key, &old[key], &new[key]))
        .filter(|(_, old, new)| old != new)
}

/// Whether the new type accepts all values of the old one and more, as when a string becomes an int-or-string.
fn is_type_widened(old: &Value, new: &Value) -> bool {
    if !new["type"].is_null() {
        return false;
    }
    match old["type"].as_str() {
        Some("string" | "integer") if new["x-kubernetes-int-or-string"] == true => true,
        Some(_) => takes_anything(new),
        None => false,
    }
}

/// The keywords of a schema, in a form that is the same for schemas that mean the same.
fn comparable_keywords(schema: &Value, is_int_or_string: bool) -> Value {
    let enum_values = enum_of(schema);
    let mut keywords = json!({});
    for (key, value) in entries(schema) {
        let only_holds_enum = key == "allOf" && *value == json!([{ "enum": enum_values }]);
        if !only_holds_enum && !is_implied(key, value, is_int_or_string) {
            keywords[key] = value.clone();
        }
    }
    keywords["enum"] = enum_values.clone();
    keywords["default"] = essential_default(schema);
    keywords
}

/// Whether a schema means the same without this keyword.
fn is_implied(key: &str, value: &Value, is_int_or_string: bool) -> bool {
    match key {
        "x-kubernetes-list-type" => value == "atomic",
        "x-kubernetes-map-type" => value == "granular",
        "minLength" | "minItems" | "minProperties" => value == 0,
        "default" | "additionalProperties" => false,
        "anyOf" => {
            let typed_branches = json!([{ "type": "integer" }, { "type": "string" }]);
            // kube leaves the branches empty.
            is_int_or_string && (*value == typed_branches || *value == json!([{}, {}]))
        }
        _ => value == false,
    }
}

/// Every object has `apiVersion`, `kind` and `metadata`, so a schema that starts to list them adds no field.
fn copy_standard_fields(new_properties: &Value, old_properties: &mut Value) {
    for name in ["apiVersion", "kind", "metadata"] {
        let new = &new_properties[name];
        let has_no_limits = entries(new).all(|(key, _)| key == "type" || key == "description");
        if old_properties[name].is_null() && has_no_limits {
            old_properties[name] = new.clone();
        }
    }
}

/// An absent limit is below any number.
fn is_above(a: &Value, b: &Value) -> bool {
    a.as_f64() > b.as_f64()
}

struct Differ {
    changes: Vec<Change>,
    are_alike: RuleJudge,
}

impl Differ {
    fn push(&mut self, is_breaking: bool, path: &str, description: String) {
        self.changes
            .push(Change::new(is_breaking, path, description));
    }

    fn caution(&mut self, path: &str, description: String) {
        self.changes.push(Change {
            is_breaking: false,
            is_caution: true,
            path: path.trim().into(),
            description,
        });
    }

    fn report_value(&mut self, is_breaking: bool, path: &str, key: &str, old: &Value, new: &Value) {
        let description = match (old, new) {
            (Value::Null, _) => format!("{key} {new} added"),
            (_, Value::Null) => format!("{key} {old} removed"),
            _ => format!("{key} changed from {old} to {new}"),
        };
        self.push(is_breaking, path, description);
    }

    /// Compares two lists as sets. Either adding or removing breaks, and the other is safe.
    fn compare_sets(
        &mut self,
        adding_breaks: bool,
        path: &str,
        what: &str,
        old: &[Value],
        new: &[Value],
    ) {
        for added in new.iter().filter(|item| !old.contains(item)) {
            self.push(adding_breaks, path, format!("{what} {added} added"));
        }
        for removed in old.iter().filter(|item| !new.contains(item)) {
            self.push(!adding_breaks, path, format!("{what} {removed} removed"));
        }
    }

    fn compare_members(
        &mut self,
        old: &Value,
        new: &Value,
        prefix: &str,
        what: &str,
        adding_breaks: bool,
        compare: fn(&mut Self, &Value, &Value, &str),
    ) {
        for (name, old, new) in changed(old, new) {
            let path = format!("{prefix}{name}");
            match (old, new) {
                (Value::Null, _) => self.push(adding_breaks, &path, format!("{what} added")),
                (_, Value::Null) => self.push(BREAKING, &path, format!("{what} removed")),
                _ => compare(self, old, new, &path),
            }
        }
    }

    fn compare_specs(&mut self, old: &Value, new: &Value, path: &str) {
        self.report_new_mismatches(old, new, path);
        let has_several_versions = items(&new["versions"]).len() > 1;
        for (key, old, new) in changed(old, new) {
            match key {
                "versions" => {
                    let mut old = versions_by_name(old);
                    let new = versions_by_name(new);
                    self.report_retired_versions(&mut old, &new, path);
                    self.compare_members(
                        &old,
                        &new,
                        &format!("{path} "),
                        "version",
                        SAFE,
                        Self::compare_versions,
                    );
                }
                "conversion" if !new.is_null() => {
                    let what = if old.is_null() { "added" } else { "changed" };
                    self.caution(
                        path,
                        format!("conversion webhook {what}; it must answer before this is applied"),
                    );
                }
                "conversion" => self.push(
                    has_several_versions,
                    path,
                    "conversion webhook removed".into(),
                ),
                "names" => {
                    for (key, old, new) in changed(old, new) {
                        match key {
                            "shortNames" | "categories" => {
                                self.compare_sets(SAFE, path, key, items(old), items(new))
                            }
                            _ => self.report_value(BREAKING, path, key, old, new),
                        }
                    }
                }
                _ => self.report_value(BREAKING, path, key, old, new),
            }
        }
    }

    /// Reports each removed version that was neither served nor the storage version, and takes it out of `old`.
    /// The server refuses to remove a version in which objects may still be stored.
    fn report_retired_versions(&mut self, old: &mut Value, new: &Value, path: &str) {
        let Some(versions) = old.as_object_mut() else {
            return;
        };
        versions.retain(|name, version| {
            let is_retired =
                new[name].is_null() && version["served"] == false && version["storage"] == false;
            if is_retired {
                self.caution(
                    &format!("{path} {name}"),
                    "unserved version removed; migrate its objects first".into(),
                );
            }
            !is_retired
        });
    }

    fn report_new_mismatches(&mut self, old: &Value, new: &Value, path: &str) {
        let [stored_before, stored] =
            [old, new].map(|spec| storage(spec).and_then(|it| it["name"].as_str()));
        let known = mismatches(old);
        let mut found = mismatches(new);
        if stored == stored_before {
            found.retain(|mismatch| mismatch.difference.loses_data && !known.contains(mismatch));
        }
        for of_one_version in found.chunk_by(|a, b| a.version == b.version) {
            let Mismatch {
                version,
                difference: first,
            } = &of_one_version[0];
            let more = match of_one_version.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let description = format!(
                "differs in shape from the storage version {} at {}{more}, and there is no conversion webhook",
                stored.unwrap_or_default(),
                first.path
            );
            self.push(BREAKING, &format!("{path} {version}"), description);
        }
    }

    fn compare_versions(&mut self, old: &Value, new: &Value, path: &str) {
        for (key, old, new) in changed(old, new) {
            match key {
                "schema" => self.compare_schemas(
                    &old["openAPIV3Schema"],
                    &new["openAPIV3Schema"],
                    &format!("{path} "),
                ),
                "additionalPrinterColumns" => {
                    self.push(SAFE, path, "printer columns changed".into())
                }
                "deprecated" | "deprecationWarning" | "storage" => {
                    self.report_value(SAFE, path, key, old, new)
                }
                "served" => self.report_value(*new != true, path, key, old, new),
                "selectableFields" => {
                    self.compare_sets(SAFE, path, "selectable field", items(old), items(new))
                }
                "subresources" => {
                    for (name, old, new) in changed(old, new) {
                        // A new status subresource makes the server ignore the status in ordinary writes.
                        self.report_value(
                            name != "scale" || !old.is_null(),
                            path,
                            &format!("subresource {name}"),
                            old,
                            new,
                        );
                    }
                }
                _ => self.report_value(BREAKING, path, key, old, new),
            }
        }
    }

    fn compare_schemas(&mut self, old_schema: &Value, new_schema: &Value, path: &str) {
        let is_int_or_string = new_schema["x-kubernetes-int-or-string"] == true;
        let is_widened = is_type_widened(old_schema, new_schema);
        let old_keywords = comparable_keywords(old_schema, is_int_or_string);
        let new_keywords = comparable_keywords(new_schema, is_int_or_string);
        for (key, old, new) in changed(&old_keywords, &new_keywords) {
            match key {
                "description" | "title" | "example" | "externalDocs" => {}
                "type" if is_widened => self.caution(
                    path,
                    format!(
                        "type {old} widened; clients that know only it may fail on other values"
                    ),
                ),
                "x-kubernetes-int-or-string" if is_widened => {}
                "additionalProperties"
                    if *old == true && takes_anything(new) && new["nullable"] == true =>
                {
                    self.push(SAFE, path, "values that are objects are now kept".into())
                }
                // The server ignores a status that comes with the rest of an object, and drops a null one.
                "nullable" if path.ends_with(" .status") => {
                    self.report_value(SAFE, path, key, old, new)
                }
                "properties" => {
                    // Where unknown fields were kept, stored objects may already use the new name.
                    let adding_breaks = old_schema["x-kubernetes-preserve-unknown-fields"] == true;
                    let mut old = old.clone();
                    // The path of the root schema ends with a space.
                    if path.ends_with(' ') {
                        copy_standard_fields(new, &mut old);
                    }
                    self.compare_members(
                        &old,
                        new,
                        &format!("{path}."),
                        "field",
                        adding_breaks,
                        Self::compare_schemas,
                    );
                }
                "items" | "additionalProperties" if old.is_object() && new.is_object() => {
                    self.compare_schemas(old, new, &format!("{path}[*]"));
                }
                "required" => {
                    self.compare_sets(BREAKING, path, "required field", items(old), items(new))
                }
                "enum" if !old.is_null() && !new.is_null() => {
                    self.compare_enums(items(old), items(new), path)
                }
                "x-kubernetes-validations" => {
                    let changes = rules::diff([old_schema, new_schema], path, self.are_alike);
                    self.changes.extend(changes);
                }
                "maximum" | "maxLength" | "maxItems" | "maxProperties" => {
                    self.report_value(
                        !new.is_null() && (old.is_null() || is_above(old, new)),
                        path,
                        key,
                        old,
                        new,
                    );
                }
                "minimum" | "minLength" | "minItems" | "minProperties" => {
                    self.report_value(is_above(new, old), path, key, old, new);
                }
                "enum" | "pattern" | "multipleOf" | "exclusiveMinimum" | "exclusiveMaximum" => {
                    self.report_value(!new.is_null(), path, key, old, new);
                }
                "nullable" | "x-kubernetes-preserve-unknown-fields" => {
                    self.report_value(new.is_null(), path, key, old, new)
                }
                _ => self.report_value(BREAKING, path, key, old, new),
            }
        }
    }

    /// A null is skipped, because the change to `nullable` is reported separately.
    fn compare_enums(&mut self, old: &[Value], new: &[Value], path: &str) {
        for added in new
            .iter()
            .filter(|value| !value.is_null() && !old.contains(value))
        {
            self.caution(
                path,
                format!(
                    "enum value {added} added; clients that know only the others may fail on it"
                ),
            );
        }
        for removed in old
            .iter()
            .filter(|value| !value.is_null() && !new.contains(value))
        {
            self.push(BREAKING, path, format!("enum value {removed} removed"));
        }
    }
}
