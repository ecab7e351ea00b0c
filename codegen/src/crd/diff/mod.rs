//! Which changes to a CRD can break its users or its stored objects.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use super::{Crd, entries, items, shape_difference, to_json};

/// One difference between two CRDs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Whether it can break a user or a stored object. True when that cannot be told.
    pub is_breaking: bool,
    /// The CRD, version and field.
    pub path: String,
    /// What changed.
    pub description: String,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}: {}",
            if self.is_breaking { "breaking" } else { "safe" },
            self.path,
            self.description
        )
    }
}

/// The changes from one set of CRDs to another, which are matched by name.
///
/// Descriptions, metadata and status are not compared.
pub fn diff(old: &[Crd], new: &[Crd]) -> Vec<Change> {
    let by_name = |crds: &[Crd]| -> Value {
        crds.iter()
            .map(|crd| (crd.metadata.name.clone().unwrap_or_default(), spec_with_defaults(crd)))
            .collect()
    };
    let mut differ = Differ(Vec::new());
    differ.members(&by_name(old), &by_name(new), "", "CRD", SAFE, Differ::spec);
    differ.0
}

const BREAKING: bool = true;
const SAFE: bool = false;

fn spec_with_defaults(crd: &Crd) -> Value {
    let mut crd = crd.clone();
    let names = &mut crd.spec.names;
    names.list_kind.get_or_insert_with(|| format!("{}List", names.kind));
    names.singular.get_or_insert_with(|| names.kind.to_lowercase());
    crd.spec.conversion.take_if(|conversion| conversion.strategy == "None");
    crd.spec.preserve_unknown_fields.take_if(|preserve| !*preserve);
    to_json(&crd)["spec"].take()
}

fn storage(spec: &Value) -> Option<&Value> {
    items(&spec["versions"]).iter().find(|version| version["storage"] == true)
}

/// The served versions whose objects the server would relabel into another shape.
fn lossy_versions(spec: &Value) -> BTreeSet<&str> {
    let Some(stored) = storage(spec) else { return BTreeSet::new() };
    if !spec["conversion"].is_null() {
        return BTreeSet::new();
    }
    let is_lossy = |version: &&Value| {
        shape_difference(&version["schema"]["openAPIV3Schema"], &stored["schema"]["openAPIV3Schema"])
            .is_some()
    };
    items(&spec["versions"])
        .iter()
        .filter(|version| version["served"] == true)
        .filter(is_lossy)
        .filter_map(|v| v["name"].as_str())
        .collect()
}

/// Each key whose value differs, with both values. An absent one is null.
fn changed<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
    let keys: BTreeSet<_> = entries(old).chain(entries(new)).map(|(key, _)| key.as_str()).collect();
    keys.into_iter().map(|key| (key, &old[key], &new[key])).filter(|(_, old, new)| old != new)
}

struct Differ(Vec<Change>);

impl Differ {
    fn push(&mut self, is_breaking: bool, path: &str, description: String) {
        self.0.push(Change { is_breaking, path: path.trim().into(), description });
    }

    fn value(&mut self, is_breaking: bool, path: &str, key: &str, old: &Value, new: &Value) {
        let description = match (old, new) {
            (Value::Null, _) => format!("{key} {new} added"),
            (_, Value::Null) => format!("{key} {old} removed"),
            _ => format!("{key} changed from {old} to {new}"),
        };
        self.push(is_breaking, path, description);
    }

    /// Compares two lists as sets. Either adding or removing breaks, and the other is safe.
    fn set(&mut self, adding_breaks: bool, path: &str, what: &str, old: &[Value], new: &[Value]) {
        for added in new.iter().filter(|item| !old.contains(item)) {
            self.push(adding_breaks, path, format!("{what} {added} added"));
        }
        for removed in old.iter().filter(|item| !new.contains(item)) {
            self.push(!adding_breaks, path, format!("{what} {removed} removed"));
        }
    }

    fn members(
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

    fn spec(&mut self, old: &Value, new: &Value, path: &str) {
        let is_storage_new =
            storage(old).map(|version| &version["name"]) != storage(new).map(|version| &version["name"]);
        if is_storage_new {
            for version in lossy_versions(new) {
                let description =
                    "differs in shape from the new storage version, and there is no conversion webhook";
                self.push(BREAKING, &format!("{path} {version}"), description.into());
            }
        }
        let by_name = |versions: &Value| -> Value {
            items(versions).iter().map(|v| (v["name"].as_str().unwrap_or_default(), v.clone())).collect()
        };
        for (key, old, new) in changed(old, new) {
            match key {
                "versions" => {
                    self.members(
                        &by_name(old),
                        &by_name(new),
                        &format!("{path} "),
                        "version",
                        SAFE,
                        Self::version,
                    );
                }
                "names" => {
                    for (key, old, new) in changed(old, new) {
                        match key {
                            "shortNames" | "categories" => self.set(SAFE, path, key, items(old), items(new)),
                            _ => self.value(BREAKING, path, key, old, new),
                        }
                    }
                }
                _ => self.value(BREAKING, path, key, old, new),
            }
        }
    }

    fn version(&mut self, old: &Value, new: &Value, path: &str) {
        for (key, old, new) in changed(old, new) {
            match key {
                "schema" => {
                    self.schema(&old["openAPIV3Schema"], &new["openAPIV3Schema"], &format!("{path} "))
                }
                "additionalPrinterColumns" => self.push(SAFE, path, "printer columns changed".into()),
                "deprecated" | "deprecationWarning" | "storage" => self.value(SAFE, path, key, old, new),
                "served" => self.value(*new != true, path, key, old, new),
                "selectableFields" => self.set(SAFE, path, "selectable field", items(old), items(new)),
                "subresources" => {
                    for (name, old, new) in changed(old, new) {
                        // A new status subresource makes the server ignore the status in ordinary writes.
                        self.value(
                            name != "scale" || !old.is_null(),
                            path,
                            &format!("subresource {name}"),
                            old,
                            new,
                        );
                    }
                }
                _ => self.value(BREAKING, path, key, old, new),
            }
        }
    }

    fn schema(&mut self, old_schema: &Value, new_schema: &Value, path: &str) {
        let is_implied = |key: &str, value: &Value| match key {
            "x-kubernetes-list-type" => value == "atomic",
            "x-kubernetes-map-type" => value == "granular",
            "minLength" | "minItems" | "minProperties" => value == 0,
            "default" | "additionalProperties" => false,
            _ => value == false,
        };
        let explicit = |schema: &Value| -> Value {
            entries(schema)
                .filter(|(key, value)| !is_implied(key, value))
                .map(|(k, v)| (k, v.clone()))
                .collect()
        };
        for (key, old, new) in changed(&explicit(old_schema), &explicit(new_schema)) {
            let is_above = |a: &Value, b: &Value| a.as_f64() > b.as_f64();
            match key {
                "description" | "title" | "example" | "externalDocs" => {}
                "properties" => {
                    // Where unknown fields were kept, stored objects may already use the new name.
                    let adding_breaks = old_schema["x-kubernetes-preserve-unknown-fields"] == true;
                    self.members(old, new, &format!("{path}."), "field", adding_breaks, Self::schema);
                }
                "items" | "additionalProperties" if old.is_object() && new.is_object() => {
                    self.schema(old, new, &format!("{path}[*]"));
                }
                "required" => self.set(BREAKING, path, "required field", items(old), items(new)),
                "enum" if !old.is_null() && !new.is_null() => {
                    self.set(SAFE, path, "enum value", items(old), items(new))
                }
                "x-kubernetes-validations" => self.rules(old, new, path),
                "maximum" | "maxLength" | "maxItems" | "maxProperties" => {
                    self.value(!new.is_null() && (old.is_null() || is_above(old, new)), path, key, old, new);
                }
                "minimum" | "minLength" | "minItems" | "minProperties" => {
                    self.value(is_above(new, old), path, key, old, new);
                }
                "enum" | "pattern" | "multipleOf" | "exclusiveMinimum" | "exclusiveMaximum" => {
                    self.value(!new.is_null(), path, key, old, new);
                }
                "nullable" | "x-kubernetes-preserve-unknown-fields" => {
                    self.value(new.is_null(), path, key, old, new)
                }
                _ => self.value(BREAKING, path, key, old, new),
            }
        }
    }

    /// Any change to what is enforced breaks: a dropped rule was a promise to whoever reads the objects.
    fn rules(&mut self, old: &Value, new: &Value, path: &str) {
        let enforced = |rules: &Value| -> BTreeSet<String> {
            let text = |rule: &Value| {
                let suffix = if rule["optionalOldSelf"] == true { " (optionalOldSelf)" } else { "" };
                format!("{}{suffix}", rule["rule"])
            };
            items(rules).iter().map(text).collect()
        };
        let before = enforced(old);
        let after = enforced(new);
        for rule in after.difference(&before) {
            self.push(BREAKING, path, format!("rule {rule} added"));
        }
        for rule in before.difference(&after) {
            self.push(BREAKING, path, format!("rule {rule} removed"));
        }
        if before == after {
            self.push(SAFE, path, "rule messages or order changed".into());
        }
    }
}
