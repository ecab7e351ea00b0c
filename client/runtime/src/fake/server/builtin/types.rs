//! Checking an object against its kind's Rust type, as the server does against the Go type.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Removes the fields that the type lacks, and gives their paths. The error names a field of the wrong type.
pub(in crate::fake) type Prune = fn(&mut Value) -> Result<Vec<String>, String>;

pub(in crate::fake) fn prune<K: Serialize + DeserializeOwned>(
    object: &mut Value,
) -> Result<Vec<String>, String> {
    let typed: K = serde_path_to_error::deserialize(&*object).map_err(|error| error.to_string())?;
    let mut unknown = Vec::new();
    keep_only(object, &json!(typed), "", &mut unknown);
    Ok(unknown)
}

/// A null is left, since a type does not write one back for a field that it has.
fn keep_only(given: &mut Value, known: &Value, path: &str, unknown: &mut Vec<String>) {
    match (given, known) {
        (Value::Object(given), Value::Object(known)) => given.retain(|name, member| {
            let path = format!("{path}.{name}");
            match known.get(name) {
                Some(known) => keep_only(member, known, &path, unknown),
                None if member.is_null() => {}
                None => unknown.push(path[1..].into()),
            }
            known.contains_key(name) || member.is_null()
        }),
        (Value::Array(given), Value::Array(known)) => {
            for (index, (item, known)) in given.iter_mut().zip(known).enumerate() {
                keep_only(item, known, &format!("{path}[{index}]"), unknown);
            }
        }
        _ => {}
    }
}
