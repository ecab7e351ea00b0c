//! The fields of a pod that the chosen k8s-openapi lacks. They may decide which nodes it needs, so they travel
//! beside the typed template, in an annotation, and are put back when it is sent.

use k8s_openapi::api::core::v1::{PodSpec, PodTemplate};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const ANNOTATION: &str = "provreq/newer-fields";
/// The fields that identify an item of a list. An index would not do, since admission and planning add and remove items.
const ITEM_KEYS: [&str; 2] = ["name", "mountPath"];

/// The values of such fields, each with its path in the pod's spec.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NewerFields(Vec<(Vec<JsonSegment>, Value)>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum JsonSegment {
    Field(String),
    /// An item that has none of the [`ITEM_KEYS`].
    Index(usize),
    /// The item that has these values under the [`ITEM_KEYS`].
    Item(Map<String, Value>),
}

impl NewerFields {
    /// The fields of `written` that were dropped when it was decoded into `typed`.
    pub fn between(written: &Value, typed: &PodSpec) -> Self {
        let mut found = Self::default();
        found.collect(written, &json!(typed), &mut Vec::new());
        found
    }

    fn collect(&mut self, written: &Value, typed: &Value, path: &mut Vec<JsonSegment>) {
        match (written, typed) {
            (Value::Object(written), Value::Object(typed)) => {
                for (name, value) in written.iter().filter(|(_, value)| !value.is_null()) {
                    path.push(JsonSegment::Field(name.clone()));
                    match typed.get(name) {
                        Some(typed) => self.collect(value, typed, path),
                        None => self.0.push((path.clone(), value.clone())),
                    }
                    path.pop();
                }
            }
            (Value::Array(written), Value::Array(typed)) => {
                for (index, (item, typed)) in written.iter().zip(typed).enumerate() {
                    let keys = keys_of(typed);
                    path.push(if keys.is_empty() {
                        JsonSegment::Index(index)
                    } else {
                        JsonSegment::Item(keys)
                    });
                    self.collect(item, typed, path);
                    path.pop();
                }
            }
            _ => {}
        }
    }

    /// Reads the fields from the template's annotation.
    pub fn of(template: &PodTemplate) -> Self {
        let text = template.annotations().get(ANNOTATION);
        text.and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    /// Stores the fields in an annotation on the template, unless there are none.
    pub fn store_on(&self, template: &mut PodTemplate) {
        if !self.0.is_empty() {
            template
                .annotations_mut()
                .insert(ANNOTATION.into(), json!(self).to_string());
        }
    }

    /// Puts the fields back into a pod's spec. A field whose parent is gone is skipped.
    pub fn restore(&self, spec: &mut Value) {
        for (path, value) in &self.0 {
            let Some((JsonSegment::Field(name), parents)) = path.split_last() else {
                continue;
            };
            if let Some(Value::Object(parent)) = parents.iter().try_fold(&mut *spec, descend) {
                parent.insert(name.clone(), value.clone());
            }
        }
    }

    /// The template as JSON to send to the server, with these fields restored.
    pub fn to_manifest(template: &PodTemplate) -> Value {
        let mut whole = json!(template);
        if let Some(spec) = whole.pointer_mut("/template/spec") {
            Self::of(template).restore(spec);
        }
        whole
    }
}

fn keys_of(item: &Value) -> Map<String, Value> {
    let mut keys = Map::new();
    for key in ITEM_KEYS {
        if let Some(value) = item.get(key) {
            keys.insert(key.into(), value.clone());
        }
    }
    keys
}

fn descend<'a>(value: &'a mut Value, step: &JsonSegment) -> Option<&'a mut Value> {
    match step {
        JsonSegment::Field(name) => value.get_mut(name),
        JsonSegment::Index(index) => value.get_mut(index),
        JsonSegment::Item(keys) => value
            .as_array_mut()?
            .iter_mut()
            .find(|item| keys_of(item) == *keys),
    }
}
