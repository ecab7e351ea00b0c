//! The data of Secrets and ConfigMaps.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::json::{set, text};

pub(super) fn fill_defaults(secret: &mut Value) {
    let Some(members) = secret.as_object_mut() else {
        return;
    };
    members.entry("type").or_insert("Opaque".into());
    let Some(Value::Object(texts)) = members
        .remove("stringData")
        .filter(|texts| *texts != json!({}))
    else {
        return;
    };
    let data = members.entry("data").or_insert(json!({}));
    for (key, value) in texts {
        set(data, &key, BASE64_STANDARD.encode(text(&value)).into());
    }
}

pub(super) fn changed_data(new: &Value, old: &Value) -> Option<&'static str> {
    if old["immutable"] != true {
        return None;
    }
    ["immutable", "data", "binaryData"]
        .into_iter()
        .find(|field| new[field] != old[field])
}

pub(super) fn changed_data_or_type(new: &Value, old: &Value) -> Option<&'static str> {
    changed_data(new, old).or((new["type"] != old["type"]).then_some("type"))
}
