//! Changing one pod template in place, with a record of how to change it back.
//!
//! The JSON is edited and never rebuilt, so that fields which k8s-openapi does not know are kept.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodSpec, PodTemplateSpec, Toleration};
use kube::core::ObjectMeta;
use provreq_api::internal::KEYS;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    error::WorkloadError,
    field::{Field, Path},
    slot::Slot,
    updates::PodUpdates,
};

/// The annotation that holds a [`Record`], as JSON.
pub(super) const RECORD: &str = "provreq/attached";

type Texts = BTreeMap<String, String>;

/// What attaching changed in a template. It is stored, so later releases have to read it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    /// The annotations that named a request or a class before.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    replaced: Texts,
    /// The entries that were written to the node selector.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    node_selector: Texts,
    /// The values that some of those had before.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    selected_before: Texts,
    /// The tolerations that were added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tolerations: Vec<Toleration>,
    /// The parts that had to be made, and what stood in their place.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    made: BTreeMap<Part, Before>,
    /// The image in a template that had to be made. It follows another template's, which may since have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
}

const IMAGE: &str = "/spec/containers/0/image";

/// Each comes before the part that holds it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Part {
    NodeSelector,
    Tolerations,
    Annotations,
    Metadata,
    Template,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Before {
    Absent,
    Null,
}

pub(super) fn attach(
    object: &mut Value,
    slot: &Slot,
    updates: &PodUpdates,
) -> Result<(), WorkloadError> {
    let before = Attachable::read(&slot.template(&Field::root(object))?)?;
    if updates.skips(&slot.name) {
        return Ok(());
    }
    let mut after = before.with(&slot.name, updates)?;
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
    record.replaced.retain(|key, _| names_a_request(key));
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
        if let Some(before) = part.make(object, slot) {
            record.made.insert(part, before);
        }
    }
    if record.made.contains_key(&Part::Template) {
        record.image = image_of(object, slot);
    }
    after
        .annotations
        .insert(RECORD.into(), json!(record).to_string());
    after.write(object, slot);
    if let Some(list) = tolerations(object, slot) {
        list.extend(record.tolerations.iter().map(|added| json!(added)));
    }
    Ok(())
}

/// Detaches the templates at or below a value, whatever kind of object has them.
pub(super) fn detach_below(value: &mut Value) -> Result<(), WorkloadError> {
    if value["metadata"]["annotations"][RECORD].is_string() {
        let slot = Slot::new("", 0, &Field::root(value));
        return detach(value, &slot);
    }
    match value {
        Value::Object(members) => members.values_mut().try_for_each(detach_below),
        Value::Array(items) => items.iter_mut().try_for_each(detach_below),
        _ => Ok(()),
    }
}

pub(super) fn detach(object: &mut Value, slot: &Slot) -> Result<(), WorkloadError> {
    let template = slot.template(&Field::root(object))?;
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
    fields.annotations.retain(|key, _| !names_a_request(key));
    fields.annotations.extend(record.replaced);
    for (key, written) in record.node_selector {
        if fields.node_selector.get(&key) == Some(&written) {
            fields.node_selector.remove(&key);
            fields.node_selector.extend(
                record
                    .selected_before
                    .get(&key)
                    .map(|before| (key, before.clone())),
            );
        }
    }
    fields.write(object, slot);
    if let Some(list) = tolerations(object, slot) {
        list.retain(|toleration| {
            !record
                .tolerations
                .iter()
                .any(|added| json!(added) == *toleration)
        });
    }
    // Without a recorded image, any is taken for the one that was written.
    let image = record.image.or_else(|| image_of(object, slot));
    for (part, before) in record.made {
        part.unmake(object, slot, before, image.as_deref());
    }
    Ok(())
}

fn image_of(object: &Value, slot: &Slot) -> Option<String> {
    let template = object.pointer(&slot.path.pointer())?;
    Some(template.pointer(IMAGE)?.as_str()?.into())
}

fn tolerations<'o>(object: &'o mut Value, slot: &Slot) -> Option<&'o mut Vec<Value>> {
    object
        .pointer_mut(&Part::Tolerations.path(slot).pointer())?
        .as_array_mut()
}

pub(super) fn names_a_request(annotation: &str) -> bool {
    KEYS.iter()
        .any(|&(current, older)| annotation == current || annotation == older)
}

/// The fields of a template that attaching can change.
#[derive(PartialEq)]
struct Attachable {
    annotations: Texts,
    node_selector: Texts,
    tolerations: Vec<Toleration>,
}

impl Attachable {
    fn read(template: &Field) -> Result<Self, WorkloadError> {
        let metadata = template.get("metadata");
        if metadata.is_set() {
            metadata.clone().object()?;
        }
        Ok(Self {
            annotations: metadata.get("annotations").optional()?.unwrap_or_default(),
            node_selector: template
                .spec()?
                .get("nodeSelector")
                .optional()?
                .unwrap_or_default(),
            tolerations: template
                .spec()?
                .get("tolerations")
                .optional()?
                .unwrap_or_default(),
        })
    }

    fn with(&self, pod_set: &str, updates: &PodUpdates) -> Result<Self, WorkloadError> {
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

    /// Fills those of the two maps that exist.
    fn write(self, object: &mut Value, slot: &Slot) {
        for (part, texts) in [
            (Part::Annotations, self.annotations),
            (Part::NodeSelector, self.node_selector),
        ] {
            if let Some(map @ Value::Object(_)) = object.pointer_mut(&part.path(slot).pointer()) {
                *map = json!(texts);
            }
        }
    }
}

impl Part {
    fn path(self, slot: &Slot) -> Path {
        let template = Field {
            path: slot.path.clone(),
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

    fn when_new(self, slot: &Slot, image: Option<&str>) -> Value {
        match (self, &slot.default) {
            (Self::Template, Some(default)) => {
                let mut template = default.clone();
                if let Some((place, image)) = template.pointer_mut(IMAGE).zip(image) {
                    *place = image.into();
                }
                template
            }
            (Self::Tolerations, _) => json!([]),
            _ => json!({}),
        }
    }

    /// Makes the part, and says what stood in its place. `None` if it is there already.
    fn make(self, object: &mut Value, slot: &Slot) -> Option<Before> {
        let (parent, key) = self.path(slot).split_key()?;
        let parent = object.pointer_mut(&parent.pointer())?.as_object_mut()?;
        let before = match parent.get(&key) {
            None => Before::Absent,
            Some(Value::Null) => Before::Null,
            Some(_) => return None,
        };
        parent.insert(key, self.when_new(slot, None));
        Some(before)
    }

    /// Takes the part away again, unless somebody has since put it to use.
    fn unmake(self, object: &mut Value, slot: &Slot, before: Before, image: Option<&str>) {
        let Some((parent, key)) = self.path(slot).split_key() else {
            return;
        };
        let Some(Value::Object(parent)) = object.pointer_mut(&parent.pointer()) else {
            return;
        };
        if parent.get(&key) == Some(&self.when_new(slot, image)) {
            match before {
                Before::Absent => parent.remove(&key),
                Before::Null => parent.insert(key, Value::Null),
            };
        }
    }
}
