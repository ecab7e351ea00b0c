//! Changing one pod template in place, with a record of how to change it back.
//!
//! The JSON is edited and never rebuilt, so that fields which k8s-openapi does not know are kept.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodSpec, PodTemplateSpec, Toleration};
use kube::core::ObjectMeta;
use provreq_api::internal::ANNOTATION_KEYS;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    error::WorkloadError,
    field::{Field, Path},
    pod_set_info::PodSetInfo,
    updates::PodUpdates,
};

/// The annotation that holds a [`Record`], as JSON.
pub(super) const RECORD: &str = "provreq/attached";

type StringMap = BTreeMap<String, String>;

/// What attaching changed in a template. It is stored, so later releases have to read it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    /// The annotations that named a request or a class before.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    replaced: StringMap,
    /// The entries that were written to the node selector.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    node_selector: StringMap,
    /// The values that some of those had before.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    selected_before: StringMap,
    /// The tolerations that were added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tolerations: Vec<Toleration>,
    /// The parts that had to be made, and what stood in their place.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    made: BTreeMap<Part, Before>,
    /// The image in a template that had to be made. It was copied from another template, which may since have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
}

const IMAGE: &str = "/spec/containers/0/image";

/// A field that attaching may have to create. Children sort before their parents, so detaching removes them first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Part {
    NodeSelector,
    Tolerations,
    Annotations,
    Metadata,
    Template,
}

/// What a [`Part`] was before attaching created it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Before {
    Absent,
    Null,
}

pub(super) fn attach(
    object: &mut Value,
    info: &PodSetInfo,
    updates: &PodUpdates,
) -> Result<(), WorkloadError> {
    let before = Attachable::read(&info.template(&Field::root(object))?)?;
    if updates.skips(&info.name) {
        return Ok(());
    }
    let mut after = before.updated(&info.name, updates)?;
    // Without an annotation to write there is often nothing to change, and then nothing to record.
    if updates.annotations.is_empty() && after == before {
        return Ok(());
    }

    let mut record = Record {
        replaced: before.annotations,
        node_selector: after.node_selector.clone(),
        selected_before: before.node_selector.clone(),
        tolerations: after.tolerations.split_off(before.tolerations.len()),
        made: BTreeMap::new(),
        image: None,
    };
    record
        .replaced
        .retain(|key, _| is_request_or_class_key(key));
    record
        .node_selector
        .retain(|key, value| before.node_selector.get(key) != Some(value));
    record
        .selected_before
        .retain(|key, _| record.node_selector.contains_key(key));
    let mut parts = vec![Part::Template, Part::Metadata, Part::Annotations];
    if !record.node_selector.is_empty() {
        parts.push(Part::NodeSelector);
    }
    if !record.tolerations.is_empty() {
        parts.push(Part::Tolerations);
    }
    for part in parts {
        if let Some(before) = part.create(object, info) {
            record.made.insert(part, before);
        }
    }
    if record.made.contains_key(&Part::Template) {
        record.image = image_of(object, info);
    }
    after
        .annotations
        .insert(RECORD.into(), json!(record).to_string());
    after.write(object, info);
    if let Some(list) = tolerations(object, info) {
        list.extend(record.tolerations.iter().map(|added| json!(added)));
    }
    Ok(())
}

/// Detaches the templates at or below a value, whatever kind of object has them.
pub(super) fn detach_below(value: &mut Value) -> Result<(), WorkloadError> {
    if value["metadata"]["annotations"][RECORD].is_string() {
        let info = PodSetInfo::new("", 0, &Field::root(value));
        return detach(value, &info);
    }
    match value {
        Value::Object(members) => members.values_mut().try_for_each(detach_below),
        Value::Array(items) => items.iter_mut().try_for_each(detach_below),
        _ => Ok(()),
    }
}

pub(super) fn detach(object: &mut Value, info: &PodSetInfo) -> Result<(), WorkloadError> {
    let template = info.template(&Field::root(object))?;
    let mut fields = Attachable::read(&template)?;
    let Some(record) = fields.annotations.remove(RECORD) else {
        return Ok(());
    };
    let record: Record = serde_json::from_str(&record).map_err(|error| {
        let annotations = template.get("metadata").get("annotations");
        annotations.fault(format!(
            "has a {RECORD} that was edited ({error}); remove it"
        ))
    })?;
    fields
        .annotations
        .retain(|key, _| !is_request_or_class_key(key));
    fields.annotations.extend(record.replaced);
    for (key, written) in record.node_selector {
        if fields.node_selector.get(&key) == Some(&written) {
            match record.selected_before.get(&key) {
                Some(before) => fields.node_selector.insert(key, before.clone()),
                None => fields.node_selector.remove(&key),
            };
        }
    }
    fields.write(object, info);
    if let Some(list) = tolerations(object, info) {
        for added in &record.tolerations {
            let added = json!(added);
            list.retain(|toleration| *toleration != added);
        }
    }
    // If the record has no image, assume that the current one is the one that attaching wrote.
    let image = record.image.or_else(|| image_of(object, info));
    for (part, before) in record.made {
        part.remove(object, info, before, image.as_deref());
    }
    Ok(())
}

fn image_of(object: &Value, info: &PodSetInfo) -> Option<String> {
    let template = object.pointer(&info.path.pointer())?;
    Some(template.pointer(IMAGE)?.as_str()?.into())
}

fn tolerations<'o>(object: &'o mut Value, info: &PodSetInfo) -> Option<&'o mut Vec<Value>> {
    object
        .pointer_mut(&Part::Tolerations.path(info).pointer())?
        .as_array_mut()
}

/// Whether this is the key of the request or the class annotation, in either spelling.
pub(super) fn is_request_or_class_key(annotation: &str) -> bool {
    ANNOTATION_KEYS
        .iter()
        .any(|&(current, older)| annotation == current || annotation == older)
}

/// The fields of a template that attaching can change.
#[derive(PartialEq)]
struct Attachable {
    annotations: StringMap,
    node_selector: StringMap,
    tolerations: Vec<Toleration>,
}

impl Attachable {
    fn read(template: &Field) -> Result<Self, WorkloadError> {
        let metadata = template.get("metadata");
        if metadata.is_set() {
            metadata.clone().object()?;
        }
        let annotations = metadata.get("annotations").optional()?;
        let spec = template.spec()?;
        Ok(Self {
            annotations: annotations.unwrap_or_default(),
            node_selector: spec.get("nodeSelector").optional()?.unwrap_or_default(),
            tolerations: spec.get("tolerations").optional()?.unwrap_or_default(),
        })
    }

    fn updated(&self, pod_set: &str, updates: &PodUpdates) -> Result<Self, WorkloadError> {
        let mut template = PodTemplateSpec {
            metadata: Some(ObjectMeta {
                annotations: Some(self.annotations.clone()),
                ..ObjectMeta::default()
            }),
            spec: Some(PodSpec {
                node_selector: Some(self.node_selector.clone()),
                tolerations: Some(self.tolerations.clone()),
                ..PodSpec::default()
            }),
        };
        updates.attach(pod_set, &mut template)?;
        let pod = template.spec.unwrap_or_default();
        Ok(Self {
            annotations: template
                .metadata
                .and_then(|metadata| metadata.annotations)
                .unwrap_or_default(),
            node_selector: pod.node_selector.unwrap_or_default(),
            tolerations: pod.tolerations.unwrap_or_default(),
        })
    }

    /// Writes the annotations and the node selector, each only if the template has that field.
    fn write(self, object: &mut Value, info: &PodSetInfo) {
        for (part, entries) in [
            (Part::Annotations, self.annotations),
            (Part::NodeSelector, self.node_selector),
        ] {
            if let Some(map @ Value::Object(_)) = object.pointer_mut(&part.path(info).pointer()) {
                *map = json!(entries);
            }
        }
    }
}

impl Part {
    fn path(self, info: &PodSetInfo) -> Path {
        let template = Field {
            path: info.path.clone(),
            value: &Value::Null,
        };
        match self {
            Self::NodeSelector => template.get("spec").get("nodeSelector").path,
            Self::Tolerations => template.get("spec").get("tolerations").path,
            Self::Annotations => template.get("metadata").get("annotations").path,
            Self::Metadata => template.get("metadata").path,
            Self::Template => template.path,
        }
    }

    fn initial_value(self, info: &PodSetInfo, image: Option<&str>) -> Value {
        match (self, &info.default) {
            (Self::Template, Some(default)) => {
                let mut template = default.clone();
                if let Some(image) = image
                    && let Some(field) = template.pointer_mut(IMAGE)
                {
                    *field = image.into();
                }
                template
            }
            (Self::Tolerations, _) => json!([]),
            _ => json!({}),
        }
    }

    /// Creates the part, and returns what it was before. `None` if it is there already.
    fn create(self, object: &mut Value, info: &PodSetInfo) -> Option<Before> {
        let (parent, key) = self.path(info).split_key()?;
        let parent = object.pointer_mut(&parent.pointer())?.as_object_mut()?;
        let before = match parent.get(&key) {
            None => Before::Absent,
            Some(Value::Null) => Before::Null,
            Some(_) => return None,
        };
        parent.insert(key, self.initial_value(info, None));
        Some(before)
    }

    /// Removes a part that attaching created, unless somebody has since added to it.
    fn remove(self, object: &mut Value, info: &PodSetInfo, before: Before, image: Option<&str>) {
        let Some((parent, key)) = self.path(info).split_key() else {
            return;
        };
        let Some(Value::Object(parent)) = object.pointer_mut(&parent.pointer()) else {
            return;
        };
        if parent.get(&key) == Some(&self.initial_value(info, image)) {
            match before {
                Before::Absent => parent.remove(&key),
                Before::Null => parent.insert(key, Value::Null),
            };
        }
    }
}
