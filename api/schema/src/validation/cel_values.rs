//! JSON as a rule sees it.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, TimeDelta};
use serde_json::{Map, Value};

use super::{
    cel::{escape, is_listed},
    formats::{Format, duration},
    schema::{Node, Type},
};

/// A property with one of these names can be spelt as it is, or as in `__namespace__`.
const RESERVED: &str = "as break const continue else false for function if import in let loop namespace null \
    package return true var void while";

pub(super) fn convert(node: &Node, value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => match number.as_i64() {
            Some(integer) if node.type_ != Some(Type::Number) => integer.into(),
            _ => number.as_f64().unwrap_or_default().into(),
        },
        Value::String(text) => node
            .format
            .and_then(|format| formatted(format, text))
            .unwrap_or_else(|| text.as_str().into()),
        Value::Array(items) => {
            let schema = node.items.as_deref().unwrap_or(Node::any());
            items
                .iter()
                .map(|item| convert(schema, item))
                .collect::<Vec<_>>()
                .into()
        }
        Value::Object(members) => object(node, members).into(),
    }
}

fn object(node: &Node, members: &Map<String, Value>) -> HashMap<String, cel::Value> {
    let mut converted = HashMap::with_capacity(members.len());
    for (name, member) in members {
        let Some(schema) = node.properties.get(name) else {
            converted.insert(
                name.clone(),
                convert(node.additional.as_deref().unwrap_or(Node::any()), member),
            );
            continue;
        };
        // `has` is false for a null.
        if member.is_null() {
            continue;
        }
        let member = convert(schema, member);
        if is_listed(RESERVED, name) {
            converted.insert(format!("__{name}__"), member.clone());
        }
        converted.insert(escape(name), member);
    }
    converted
}

fn formatted(format: Format, text: &str) -> Option<cel::Value> {
    Some(match format {
        Format::Base64 => BASE64_STANDARD.decode(text).ok()?.into(),
        Format::Date => {
            cel::Value::Timestamp(DateTime::parse_from_rfc3339(&format!("{text}T00:00:00Z")).ok()?)
        }
        Format::DateTime => cel::Value::Timestamp(DateTime::parse_from_rfc3339(text).ok()?),
        Format::Duration => cel::Value::Duration(TimeDelta::nanoseconds(duration::lenient(text)?)),
        Format::Int32 | Format::Other(_) => return None,
    })
}
