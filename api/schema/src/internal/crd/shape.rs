//! Whether objects of one version fit another as they are.

use std::collections::BTreeSet;

use serde_json::Value;

use super::json::{entries, enum_of, items};

#[derive(PartialEq)]
pub struct ShapeDifference {
    pub path: String,
    /// False if only the values of an enum differ, which the server keeps.
    pub loses_data: bool,
}

/// Each place at which an object of one schema would not fit the other. Limits do not count.
pub fn shape_differences(a: &Value, b: &Value) -> Vec<ShapeDifference> {
    let mut found = Vec::new();
    compare([a, b], "", &mut found);
    found
}

fn compare([a, b]: [&Value; 2], path: &str, found: &mut Vec<ShapeDifference>) {
    const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
    let differs = |keyword: &str| a[keyword] != b[keyword];
    if a.is_null() != b.is_null()
        || ["type", "x-kubernetes-int-or-string", KEEPS_UNKNOWN]
            .into_iter()
            .any(differs)
    {
        return found.push(ShapeDifference {
            path: path.into(),
            loses_data: true,
        });
    }
    if !a.is_object() {
        return;
    }
    let values = |schema: &Value| -> BTreeSet<_> {
        items(enum_of(schema))
            .iter()
            .filter(|value| !value.is_null())
            .map(Value::to_string)
            .collect()
    };
    if values(a) != values(b) {
        found.push(ShapeDifference {
            path: path.into(),
            loses_data: false,
        });
    }
    let only_in_b = entries(&b["properties"]).filter(|(name, _)| a["properties"][name].is_null());
    for (name, _) in entries(&a["properties"]).chain(only_in_b) {
        let both = [a, b].map(|schema| &schema["properties"][name]);
        if a[KEEPS_UNKNOWN] != true || both.iter().all(|property| property.is_object()) {
            compare(both, &format!("{path}.{name}"), found);
        }
    }
    for element in ["items", "additionalProperties"] {
        compare([&a[element], &b[element]], &format!("{path}[*]"), found);
    }
}
