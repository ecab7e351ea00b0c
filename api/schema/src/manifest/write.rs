//! YAML that kubectl reads back unchanged.
//!
//! Serializers for YAML 1.2 leave bare what kubectl takes for a boolean or a number, and serde-saphyr
//! cannot be told to quote a key.

use serde::Serialize;
use serde_json::Value;

use super::scalar;
use crate::internal::text::is_unsafe;

/// YAML allows a longer key only after `? `.
const MAX_SIMPLE_KEY: usize = 1000;

/// The objects as YAML documents with `---` between them.
///
/// # Errors
///
/// Only where writing an object as JSON would fail.
pub fn to_yaml(
    objects: impl IntoIterator<Item = impl Serialize>,
) -> Result<String, serde_json::Error> {
    let mut yaml = String::new();
    for (index, object) in objects.into_iter().enumerate() {
        if index > 0 {
            yaml.push_str("---\n");
        }
        write(&serde_json::to_value(object)?, 0, &mut yaml);
    }
    Ok(yaml)
}

/// Writes a value that starts at the cursor, and whose further lines are indented by `indent`.
fn write(value: &Value, indent: usize, yaml: &mut String) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    pad(yaml, indent);
                }
                yaml.push_str("- ");
                write(item, indent + 2, yaml);
            }
        }
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, member)) in map.iter().enumerate() {
                if index > 0 {
                    pad(yaml, indent);
                }
                let key = string(key);
                if key.len() > MAX_SIMPLE_KEY {
                    yaml.extend(["? ", &key, "\n"]);
                    pad(yaml, indent);
                } else {
                    yaml.push_str(&key);
                }
                write_member(member, indent, yaml);
            }
        }
        Value::String(text) => yaml.extend([&string(text), "\n"]),
        other => yaml.extend([&other.to_string(), "\n"]),
    }
}

/// Writes the colon and the value after a key that is indented by `indent`.
fn write_member(member: &Value, indent: usize, yaml: &mut String) {
    let block_indent = match member {
        Value::Array(items) if !items.is_empty() => indent,
        Value::Object(map) if !map.is_empty() => indent + 2,
        _ => {
            yaml.push_str(": ");
            write(member, 0, yaml);
            return;
        }
    };
    yaml.push_str(":\n");
    pad(yaml, block_indent);
    write(member, block_indent, yaml);
}

fn pad(yaml: &mut String, indent: usize) {
    yaml.extend(std::iter::repeat_n(' ', indent));
}

fn string(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " -_./:=,()@+".contains(c))
        && scalar::resolve(text).is_some_and(|value| value.is_string());
    if is_plain {
        return text.into();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            // YAML 1.1 takes some of these for line breaks, and forbids the others.
            _ if is_unsafe(c)
                || matches!(
                    c,
                    '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}'
                ) =>
            {
                quoted.push_str(&format!("\\u{:04X}", u32::from(c)));
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
