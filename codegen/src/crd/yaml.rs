//! CRD files. This is the one place that uses serde_yaml.

use serde::Deserialize;
use serde_json::Value;

use super::{Crd, to_json};
use crate::Error;

/// The CRD as YAML that kubectl reads back unchanged.
pub fn to_yaml(crd: &Crd) -> Result<String, Error> {
    // serde_yaml follows YAML 1.2 and leaves `yes` or `1_000` bare, which kubectl reads by YAML 1.1. It
    // cannot be told to quote, so such strings travel as placeholders and are quoted afterwards.
    let mut json = to_json(crd);
    let (everything, mut marker) = (json.to_string(), "quoted".to_owned());
    while everything.contains(&marker) {
        marker.push('x');
    }
    let mut quoted = Vec::new();
    replace_strings(&mut json, &mut |text| {
        if is_ambiguous(text) {
            let placeholder = format!("{marker}-{}-", quoted.len());
            quoted.push((placeholder.clone(), format!("\"{}\"", std::mem::replace(text, placeholder))));
        }
    });
    let yaml = serde_yaml::to_string(&json).map_err(|error| Error::Yaml(error.to_string()))?;
    Ok(quoted.iter().fold(yaml, |yaml, (placeholder, text)| yaml.replacen(placeholder, text, 1)))
}

/// The CRDs in a YAML or JSON file, in UTF-8 or in UTF-16 with a BOM. Other kinds are passed over, but
/// a file without any CRD is an error.
pub fn from_yaml(bytes: &[u8]) -> Result<Vec<Crd>, Error> {
    let invalid = |error: &dyn std::error::Error| Error::Yaml(error.to_string());
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
            .map_err(|e| invalid(&e))
    };
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).map_err(|e| invalid(&e))?.into(),
    };
    let mut crds = Vec::new();
    for document in serde_yaml::Deserializer::from_str(&text) {
        let mut document = serde_yaml::Value::deserialize(document).map_err(|e| invalid(&e))?;
        document.apply_merge().map_err(|e| invalid(&e))?;
        let objects = document["items"].as_sequence().map_or(std::slice::from_ref(&document), Vec::as_slice);
        for object in objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
            crds.push(
                serde_json::to_value(object).and_then(serde_json::from_value).map_err(|e| invalid(&e))?,
            );
        }
    }
    if crds.is_empty() { Err(Error::Yaml("found no CustomResourceDefinition".into())) } else { Ok(crds) }
}

/// Whether YAML 1.1 might read the text as anything but a string. None of these needs escaping.
fn is_ambiguous(text: &str) -> bool {
    let is_word =
        ["y", "n", "yes", "no", "on", "off", "<<", "="].contains(&text.to_ascii_lowercase().as_str());
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
        && text.chars().all(|c| c.is_ascii_hexdigit() || "+-._: oOxXTZtz".contains(c));
    is_word || is_numeric
}

fn replace_strings(value: &mut Value, replace: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => replace(text),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_strings(item, replace)),
        Value::Object(map) => {
            for (mut key, mut value) in std::mem::take(map) {
                replace(&mut key);
                replace_strings(&mut value, replace);
                map.insert(key, value);
            }
        }
        _ => {}
    }
}
