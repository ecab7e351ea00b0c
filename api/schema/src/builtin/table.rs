//! What the API server's OpenAPI says of how Kubernetes' own types merge.
//!
//! In `table.txt`, each type's name is followed by an indented line for each field that matters, or with `.`
//! for the type itself. A line has the field's name, its type and its facts:
//!
//! ```text
//! core.v1.Container
//!  env []core.v1.EnvVar list=map keys=name patch=merge merge-key=name
//! ```
//!
//! `[]` is a list of, `{}` is a map of, and `-` is a type that has no facts.

use std::{collections::BTreeMap, sync::LazyLock};

use serde_json::{Value, json};

use super::special;

static TYPES: LazyLock<BTreeMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let mut types = BTreeMap::<_, Vec<_>>::new();
    let mut current = "";
    for line in include_str!("table.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
    {
        if let Some(row) = line.strip_prefix(' ') {
            types.entry(current).or_default().push(row);
        } else {
            current = line;
            types.insert(current, Vec::new());
        }
    }
    types
});

/// `enclosing` holds the types that are being written out, since some contain themselves.
pub(super) fn outline(name: &str, enclosing: &mut Vec<&'static str>) -> Option<Value> {
    let (name, rows) = TYPES.get_key_value(name)?;
    if enclosing.contains(name) {
        return None;
    }
    enclosing.push(name);
    let mut schema = special::outline(name).unwrap_or_else(|| json!({}));
    for row in rows {
        let mut words = row.split(' ');
        let node = match words.next() {
            Some(".") | None => &mut schema,
            Some(field) => &mut schema["properties"][field],
        };
        set_type(node, words.next().unwrap_or_default(), enclosing);
        for (fact, value) in words.filter_map(|fact| fact.split_once('=')) {
            match fact {
                "list" => node["x-kubernetes-list-type"] = value.into(),
                "keys" => node["x-kubernetes-list-map-keys"] = value.split(',').collect(),
                "map" => node["x-kubernetes-map-type"] = value.into(),
                "patch" => node["x-kubernetes-patch-strategy"] = value.into(),
                "merge-key" => node["x-kubernetes-patch-merge-key"] = value.into(),
                keyword => node[keyword] = value.into(),
            }
        }
    }
    enclosing.pop();
    Some(schema)
}

fn set_type(node: &mut Value, spelling: &str, enclosing: &mut Vec<&'static str>) {
    if let Some(item) = spelling.strip_prefix("[]") {
        set_type(&mut node["items"], item, enclosing);
    } else if let Some(value) = spelling.strip_prefix("{}") {
        set_type(&mut node["additionalProperties"], value, enclosing);
    } else if let Some(schema) = outline(spelling, enclosing) {
        *node = schema;
    } else if node.is_null() {
        *node = json!({});
    }
}
