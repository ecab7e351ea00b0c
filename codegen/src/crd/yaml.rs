//! CRD files. This is the one place that uses serde_yaml, and only to write.

use k8s_openapi::{
    Resource,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use provreq_schema::{
    internal::crd::to_json,
    manifest::{self, ErrorKind},
};
use serde_json::Value;

use crate::Error;

/// The CRD as YAML that kubectl reads back unchanged.
///
/// # Errors
///
/// If the YAML writer refuses a value.
pub fn to_yaml(crd: &Crd) -> Result<String, Error> {
    // serde_yaml follows YAML 1.2 and leaves `yes` or `1_000` bare, which kubectl reads by YAML 1.1. It
    // cannot be told to quote, so such strings travel as placeholders and are quoted afterwards.
    let mut json = to_json(crd);
    let everything = json.to_string();
    let mut marker = "quoted".to_owned();
    while everything.contains(&marker) {
        marker.push('x');
    }
    let mut quoted = Vec::new();
    replace_strings(&mut json, &mut |text| {
        if is_ambiguous(text) {
            let placeholder = format!("{marker}-{}-", quoted.len());
            quoted.push((placeholder.clone(), format!("\"{text}\"")));
            *text = placeholder;
        }
    });
    let mut yaml = serde_yaml::to_string(&json).map_err(|error| Error::Yaml(error.to_string()))?;
    for (placeholder, text) in &quoted {
        yaml = yaml.replacen(placeholder, text, 1);
    }
    Ok(yaml)
}

/// The CRDs in a YAML or JSON file, read as kubectl reads it. Other documents are skipped.
///
/// # Errors
///
/// If the file is malformed, with the line, or if it holds no CRD.
pub fn from_yaml(bytes: &[u8]) -> Result<Vec<Crd>, Error> {
    let crds = crds_in("", bytes).map_err(|error| Error::Yaml(error.replacen(':', "line ", 1)))?;
    if crds.is_empty() {
        return Err(Error::Yaml("found no CustomResourceDefinition".into()));
    }
    Ok(crds)
}

/// An error starts with the file's name, a colon and the line.
pub(super) fn crds_in(file: &str, bytes: &[u8]) -> Result<Vec<Crd>, String> {
    const KIND: &str = "CustomResourceDefinition";
    let mentions_a_crd = String::from_utf8_lossy(bytes).contains(KIND);
    let mut crds = Vec::new();
    for document in manifest::read_each(file, bytes) {
        match document {
            Ok(document) if document.kind() != KIND => {}
            Ok(document) if document.value()["apiVersion"] == Crd::API_VERSION => {
                crds.push(document.decode().map_err(|error| error.to_string())?);
            }
            Ok(document) => {
                let line = document.line_of("apiVersion");
                return Err(format!(
                    "{file}:{line}: apiVersion: only {} is supported",
                    Crd::API_VERSION
                ));
            }
            // What has a kind and lacks only its apiVersion may be meant for a CRD.
            Err(error)
                if error.kind == ErrorKind::NotAnObject
                    && (error.path != "apiVersion" || !mentions_a_crd) => {}
            Err(error) => return Err(error.to_string()),
        }
    }
    Ok(crds)
}

/// Whether YAML 1.1 might read the text as anything but a string. None of these needs escaping.
fn is_ambiguous(text: &str) -> bool {
    let is_word = ["y", "n", "yes", "no", "on", "off", "<<", "="]
        .contains(&text.to_ascii_lowercase().as_str());
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
        && text
            .chars()
            .all(|c| c.is_ascii_hexdigit() || "+-._: oOxXTZtz".contains(c));
    is_word || is_numeric
}

fn replace_strings(value: &mut Value, replace: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => replace(text),
        Value::Array(items) => {
            for item in items.iter_mut() {
                replace_strings(item, replace);
            }
        }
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
