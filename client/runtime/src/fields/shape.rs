//! How a schema divides an object into separately owned parts.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::{items, text};
use crate::fields_v1::Step;

/// A schema, as far as ownership goes. Without one, maps are divided and lists are not.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a>(&'a Value, Detail);

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// The schema has every field.
    Whole,
    /// It has only those of a built-in kind that merge in a way of their own.
    Outline,
}

/// A member of a map or an item of a list.
pub(crate) struct Part<'s, 'v> {
    pub step: String,
    pub shape: Shape<'s>,
    pub value: &'v Value,
    /// Whether it is a field that the schema names, and not an entry or an item.
    pub is_declared: bool,
}

static METADATA: LazyLock<Value> = LazyLock::new(|| {
    let texts = json!({ "type": "object", "additionalProperties": { "type": "string" } });
    json!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": {
            "annotations": texts,
            "labels": texts,
            "finalizers": { "type": "array", "x-kubernetes-list-type": "set", "x-kubernetes-patch-strategy": "merge", "items": { "type": "string" } },
            "ownerReferences": {
                "type": "array",
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["uid"],
                "x-kubernetes-patch-strategy": "merge",
                "x-kubernetes-patch-merge-key": "uid",
                "items": { "type": "object", "x-kubernetes-map-type": "atomic" },
            },
        },
    })
});

impl<'s> Shape<'s> {
    /// A root schema with the standard fields, for [`of`](Self::of).
    pub fn complete(mut root: Value) -> Value {
        root["properties"]["metadata"] = METADATA.clone();
        root["properties"]["apiVersion"] = json!({ "type": "string" });
        root["properties"]["kind"] = json!({ "type": "string" });
        root
    }

    pub fn of(schema: &'s Value) -> Self {
        Self(schema, Detail::Whole)
    }

    pub fn of_outline(schema: &'s Value) -> Self {
        Self(schema, Detail::Outline)
    }

    fn inner(self, schema: &'s Value) -> Self {
        Self(schema, self.1)
    }

    /// The schema of a declared field. An embedded resource has the standard ones.
    fn member(self, name: &str) -> Option<&'s Value> {
        static STANDARD: LazyLock<Value> = LazyLock::new(|| Shape::complete(json!({})));
        let is_resource = self.0["x-kubernetes-embedded-resource"] == true;
        STANDARD["properties"]
            .get(name)
            .filter(|_| is_resource)
            .or(self.0["properties"].get(name))
    }

    /// `None` for a value that is owned as a whole.
    pub(crate) fn parts<'v>(self, value: &'v Value) -> Option<Vec<Part<'s, 'v>>> {
        match value {
            Value::Object(map) if self.0["x-kubernetes-map-type"] != "atomic" => {
                let part = |(name, value): (&String, _)| {
                    let declared = self.member(name);
                    let shape = self.inner(declared.unwrap_or(&self.0["additionalProperties"]));
                    let is_declared = declared.is_some() || self.1 == Detail::Outline;
                    Part {
                        step: Step::Field(name).to_key(),
                        shape,
                        value,
                        is_declared,
                    }
                };
                Some(map.iter().map(part).collect())
            }
            Value::Array(list)
                if matches!(text(&self.0["x-kubernetes-list-type"]), "set" | "map") =>
            {
                let part = |value| Part {
                    step: self.item_step(value),
                    shape: self.inner(&self.0["items"]),
                    value,
                    is_declared: false,
                };
                Some(list.iter().map(part).collect())
            }
            _ => None,
        }
    }

    fn item_step(self, item: &Value) -> String {
        if self.0["x-kubernetes-list-type"] == "set" {
            return Step::Item(item.clone()).to_key();
        }
        let key = items(&self.0["x-kubernetes-list-map-keys"])
            .iter()
            .map(text)
            .map(|name| {
                (
                    name.to_owned(),
                    item.get(name)
                        .unwrap_or(&self.0["items"]["properties"][name]["default"])
                        .clone(),
                )
            });
        let mut key: Map<_, _> = key.collect();
        key.sort_keys();
        Step::Keyed(key).to_key()
    }

    /// Why the value cannot be merged at all. This comes before validation, and has no part in it.
    pub(crate) fn schema_mismatch(self, value: &Value) -> Option<String> {
        let fits = matches!(
            (text(&self.0["type"]), value),
            ("", _)
                | (_, Value::Null)
                | ("object", Value::Object(_))
                | ("array", Value::Array(_))
                | ("string", Value::String(_))
                | ("boolean", Value::Bool(_))
                | ("integer" | "number", Value::Number(_))
        );
        if !fits {
            return Some(format!(": expected {}, got {value}", text(&self.0["type"])));
        }
        match value {
            Value::Object(map) => map.iter().find_map(|(name, member)| {
                let is_open = self.0["properties"].is_null()
                    || self.0["x-kubernetes-preserve-unknown-fields"] == true;
                let problem = match self.member(name) {
                    Some(schema) => self.inner(schema).schema_mismatch(member),
                    None if is_open || self.1 == Detail::Outline => self
                        .inner(&self.0["additionalProperties"])
                        .schema_mismatch(member),
                    None => Some(": field not declared in schema".into()),
                };
                Some(format!(".{name}{}", problem?))
            }),
            Value::Array(list) => {
                let mut steps = std::collections::BTreeSet::new();
                let is_keyless = |step: &str| matches!(Step::parse(step), Some(Step::Keyed(keys)) if keys.values().any(Value::is_null));
                let parts = self.parts(value).unwrap_or_default();
                if let Some(part) = parts
                    .iter()
                    .find(|part| is_keyless(&part.step) || !steps.insert(&part.step))
                {
                    return Some(format!(": missing or duplicate key {}", &part.step[2..]));
                }
                list.iter().enumerate().find_map(|(index, item)| {
                    Some(format!(
                        "[{index}]{}",
                        self.inner(&self.0["items"]).schema_mismatch(item)?
                    ))
                })
            }
            _ => None,
        }
    }
}

/// A container like `like`, with these parts.
pub(crate) fn assemble(like: &Value, parts: impl IntoIterator<Item = (String, Value)>) -> Value {
    match like {
        Value::Array(_) => parts.into_iter().map(|(_, value)| value).collect(),
        _ => parts
            .into_iter()
            .map(|(mut step, value)| (step.split_off(2), value))
            .collect(),
    }
}
