//! Schema pieces and serde helpers that every version shares.

use schemars::{Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

/// How many pod sets a request can have.
pub const MAX_POD_SETS: usize = 32;

pub(crate) const DNS_SUBDOMAIN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

pub(crate) const QUALIFIED_NAME: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";

/// The rule for a field that cannot change once set.
pub(crate) fn immutable() -> Value {
    json!([{ "rule": "self == oldSelf", "message": "Value is immutable" }])
}

/// The values of a map of strings.
pub(crate) fn text_up_to(characters: u32) -> Value {
    json!({ "type": "string", "maxLength": characters })
}

/// Conditions, described for the reader of our kinds.
pub(crate) fn conditions(generator: &mut SchemaGenerator) -> Schema {
    let mut list = provreq_schema::builtin::conditions(generator).to_value();
    let condition = &mut list["items"];
    for (field, description) in [
        (
            "lastTransitionTime",
            "When `status` took its present value.",
        ),
        ("message", "An account for people to read. May be empty."),
        (
            "observedGeneration",
            "The generation its writer saw. Not every autoscaler sets it.",
        ),
        (
            "reason",
            "A CamelCase word for programs to match. Expect new ones.",
        ),
        ("status", "Whether the condition holds."),
        (
            "type",
            "Which condition this is. Each appears at most once.",
        ),
    ] {
        condition["properties"][field]["description"] = description.into();
    }
    if let Some(keywords) = condition.as_object_mut() {
        keywords.remove("description");
    }
    list.try_into().unwrap_or_default()
}

/// Go clients write `null` for an empty list.
pub(crate) fn null_as_empty<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Ok(exact_list(deserializer)?.unwrap_or_default())
}

/// They do the same for an empty map.
pub(crate) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A list without spare capacity, since informers keep objects by the thousand.
pub(crate) fn exact_list<'de, D, T>(deserializer: D) -> Result<Option<Vec<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Ok(Option::<Box<[T]>>::deserialize(deserializer)?.map(Vec::from))
}
