//! Giving a part of a value to a Rust function that takes only whole ones.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Result, Value};

/// Converts a value with a Rust function. `schema` says which of its fields are required.
///
/// Any that it lacks are made up in two ways, and the result is what the two conversions agree on. It is null
/// if there is nothing to convert.
#[allow(dead_code)]
pub fn typed<A: DeserializeOwned, B: Serialize>(
    value: &Value,
    schema: &str,
    convert: fn(A) -> Result<B>,
) -> Result<Value> {
    let run = |value: &Value| {
        let mut converted = serde_json::to_value(convert(A::deserialize(value)?)?)?;
        // Unless the value brought nulls of its own, each is a field that it lacked.
        if without_nulls(value) == *value {
            converted = without_nulls(&converted);
        }
        Ok(converted)
    };
    let schema = serde_json::from_str(schema)?;
    let [first, second] = [0, 1].map(|way| completed(value, &schema, way));
    if first != *value
        && let (Ok(first), Ok(second)) = (run(&first), run(&second))
    {
        return Ok(agreed(&first, &second).unwrap_or_default());
    }
    let is_empty = value.is_null() || value.as_object().is_some_and(Map::is_empty);
    run(value).or_else(|error| {
        if is_empty {
            Ok(Value::Null)
        } else {
            Err(error)
        }
    })
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(members) => members
            .iter()
            .filter(|(_, member)| !member.is_null())
            .map(|(name, member)| (name, without_nulls(member)))
            .collect(),
        _ => value.clone(),
    }
}

/// Way 0 makes up the least of each type. Any other differs from that, and from field to field.
fn completed(value: &Value, schema: &Value, way: usize) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .map(|item| completed(item, &schema["items"], way))
            .collect(),
        Value::Object(members) => {
            let schema_of = |name: &str| {
                schema["properties"]
                    .get(name)
                    .unwrap_or(&schema["additionalProperties"])
            };
            let member = |(name, member): (&String, _)| {
                (name.clone(), completed(member, schema_of(name), way))
            };
            let mut members: Map<_, _> = members.iter().map(member).collect();
            for (name, number) in schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .zip(1..)
            {
                if members.get(name).is_none_or(Value::is_null) {
                    members.insert(name.into(), made_up(schema_of(name), way * number));
                }
            }
            members.into()
        }
        _ => value.clone(),
    }
}

fn made_up(schema: &Value, way: usize) -> Value {
    let pick = |choices: &Value| choices.get(way.min(1)).or(choices.get(0)).cloned();
    if let Some(value) = pick(&schema["enum"]) {
        return value;
    }
    match schema["type"].as_str().unwrap_or_default() {
        "array" => vec![made_up(&schema["items"], way); way.min(1)].into(),
        "boolean" => (way > 0).into(),
        "integer" | "number" => {
            (schema["minimum"].as_f64().unwrap_or(1.0) as i64 + way as i64).into()
        }
        "object" => {
            let mut members = Map::new();
            if let Some(name) = pick(&schema["oneOf"])
                .as_ref()
                .and_then(|variant| variant["required"][0].as_str())
            {
                members.insert(name.into(), made_up(&schema["properties"][name], way));
            }
            if let Some(values) = schema.get("additionalProperties") {
                members.insert(way.to_string(), made_up(values, way));
            }
            completed(&members.into(), schema, way)
        }
        _ => Value::String(match schema["format"].as_str().unwrap_or_default() {
            "date" => format!("{}-01-01", 2000 + way),
            "date-time" => format!("{}-01-01T00:00:00Z", 2000 + way),
            "duration" => format!("{}s", 1 + way),
            "ip" | "ipv4" => format!("192.0.2.{}", way % 256),
            "ipv6" => format!("2001:db8::{way:x}"),
            "uri" => format!("https://{way}.example/"),
            "uuid" => format!("00000000-0000-4000-8000-{way:012}"),
            _ => (1000 + way).to_string(),
        }),
    }
}

fn agreed(first: &Value, second: &Value) -> Option<Value> {
    match (first, second) {
        _ if first == second => Some(first.clone()),
        (Value::Object(first), Value::Object(second)) => {
            let member = |(name, first): (&String, _)| {
                Some((name.clone(), agreed(first, second.get(name)?)?))
            };
            let members: Map<_, _> = first.iter().filter_map(member).collect();
            members
                .values()
                .any(|member| !member.is_null())
                .then(|| members.into())
        }
        (Value::Array(first), Value::Array(second)) if first.len() == second.len() => first
            .iter()
            .zip(second)
            .map(|(first, second)| agreed(first, second))
            .collect(),
        _ => None,
    }
}
