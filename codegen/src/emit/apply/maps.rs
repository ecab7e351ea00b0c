//! The objects of a schema that `extract` has to know of.

use serde_json::Value;

/// Each by its path, such as `.spec.items.*.selector`.
#[derive(Default)]
pub(super) struct Maps {
    pub atomic: Vec<String>,
    /// Those that the server fills with defaults.
    pub defaulted: Vec<String>,
}

impl Maps {
    pub fn find(&mut self, schema: &Value, path: &str) {
        if schema["x-kubernetes-map-type"] == "atomic" {
            return self.atomic.push(path.into());
        }
        let properties = || schema["properties"].as_object().into_iter().flatten();
        if properties().any(|(_, property)| !property["default"].is_null()) {
            self.defaulted.push(path.into());
        }
        for (name, child) in properties() {
            self.find(child, &format!("{path}.{name}"));
        }
        for child in ["items", "additionalProperties"]
            .into_iter()
            .filter_map(|key| schema.get(key))
        {
            self.find(child, &format!("{path}.*"));
        }
    }
}
