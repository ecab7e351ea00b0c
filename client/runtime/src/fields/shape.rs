//! How a schema divides an object into separately owned parts.

use std::{collections::BTreeSet, sync::LazyLock};

use serde_json::{Map, Value, json};

use crate::{
    fields_v1::Step,
    json::{items, text},
};

/// The length of the `f:`, `k:` or `v:` that a step starts with.
const STEP_PREFIX_LEN: usize = 2;

/// A schema, as far as ownership goes. Without one, maps are divided and lists are not.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    schema: &'a Value,
    detail: Detail,
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// The schema has every field.
    Whole,
    /// The schema is of a built-in kind, and has only the fields with special merge rules.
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
        Self {
            schema,
            detail: Detail::Whole,
        }
    }

    pub fn of_outline(schema: &'s Value) -> Self {
        Self {
            schema,
            detail: Detail::Outline,
        }
    }

    fn inner(self, schema: &'s Value) -> Self {
        Self { schema, ..self }
    }

    /// The schema of a declared field. An embedded resource has the standard ones.
    fn member(self, name: &str) -> Option<&'s Value> {
        static STANDARD: LazyLock<Value> = LazyLock::new(|| Shape::complete(json!({})));
        let is_resource = self.schema["x-kubernetes-embedded-resource"] == true;
        if is_resource && let Some(schema) = STANDARD["properties"].get(name) {
            return Some(schema);
        }
        self.schema["properties"].get(name)
    }

    /// `None` for a value that is owned as a whole.
    pub(crate) fn parts<'v>(self, value: &'v Value) -> Option<Vec<Part<'s, 'v>>> {
        match value {
            Value::Object(map) if self.schema["x-kubernetes-map-type"] != "atomic" => {
                let mut parts = Vec::with_capacity(map.len());
                for (name, value) in map {
                    let declared = self.member(name);
                    parts.push(Part {
                        step: Step::Field(name).to_key(),
                        shape: self.inner(declared.unwrap_or(&self.schema["additionalProperties"])),
                        value,
                        is_declared: declared.is_some() || self.detail == Detail::Outline,
                    });
                }
                Some(parts)
            }
            Value::Array(list)
                if matches!(text(&self.schema["x-kubernetes-list-type"]), "set" | "map") =>
            {
                let part = |value| Part {
                    step: self.item_step(value),
                    shape: self.inner(&self.schema["items"]),
                    value,
                    is_declared: false,
                };
                Some(list.iter().map(part).collect())
            }
            _ => None,
        }
    }

    fn item_step(self, item: &Value) -> String {
        if self.schema["x-kubernetes-list-type"] == "set" {
            return Step::Item(item.clone()).to_key();
        }
        let mut key = Map::new();
        for name in items(&self.schema["x-kubernetes-list-map-keys"])
            .iter()
            .map(text)
        {
            let default = &self.schema["items"]["properties"][name]["default"];
            key.insert(name.into(), item.get(name).unwrap_or(default).clone());
        }
        key.sort_keys();
        Step::Keyed(key).to_key()
    }

    /// Why the value cannot be merged at all. The server checks this before validation, and apart from it.
    pub(crate) fn schema_mismatch(self, value: &Value) -> Option<String> {
        let fits = matches!(
            (text(&self.schema["type"]), value),
            ("", _)
                | (_, Value::Null)
                | ("object", Value::Object(_))
                | ("array", Value::Array(_))
                | ("string", Value::String(_))
                | ("boolean", Value::Bool(_))
                | ("integer" | "number", Value::Number(_))
        );
        if !fits {
            return Some(format!(
                ": expected {}, got {value}",
                text(&self.schema["type"])
            ));
        }
        match value {
            Value::Object(map) => self.member_mismatch(map),
            Value::Array(_) => self.item_mismatch(value),
            _ => None,
        }
    }

    fn member_mismatch(self, map: &Map<String, Value>) -> Option<String> {
        let allows_undeclared = self.schema["properties"].is_null()
            || self.schema["x-kubernetes-preserve-unknown-fields"] == true
            || self.detail == Detail::Outline;
        for (name, member) in map {
            let schema = match self.member(name) {
                Some(schema) => schema,
                None if allows_undeclared => &self.schema["additionalProperties"],
                None => return Some(format!(".{name}: field not declared in schema")),
            };
            if let Some(problem) = self.inner(schema).schema_mismatch(member) {
                return Some(format!(".{name}{problem}"));
            }
        }
        None
    }

    fn item_mismatch(self, list: &Value) -> Option<String> {
        let parts = self.parts(list).unwrap_or_default();
        let mut seen = BTreeSet::new();
        for Part { step, .. } in &parts {
            if lacks_a_key(step) || !seen.insert(step) {
                return Some(format!(
                    ": missing or duplicate key {}",
                    &step[STEP_PREFIX_LEN..]
                ));
            }
        }
        let item_shape = self.inner(&self.schema["items"]);
        for (index, item) in items(list).iter().enumerate() {
            if let Some(problem) = item_shape.schema_mismatch(item) {
                return Some(format!("[{index}]{problem}"));
            }
        }
        None
    }
}

fn lacks_a_key(step: &str) -> bool {
    match Step::parse(step) {
        Some(Step::Keyed(keys)) => keys.values().any(Value::is_null),
        _ => false,
    }
}

/// Builds a list from these parts if `like` is a list, and otherwise a map.
pub(crate) fn assemble(like: &Value, parts: impl IntoIterator<Item = (String, Value)>) -> Value {
    match like {
        Value::Array(_) => parts.into_iter().map(|(_, value)| value).collect(),
        _ => parts
            .into_iter()
            .map(|(mut step, value)| (step.split_off(STEP_PREFIX_LEN), value))
            .collect(),
    }
}
