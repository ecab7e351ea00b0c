//! What the lifecycle writes on a workload in order to know its stage again.

use serde_json::{Value, json};

use crate::provision::workload::WorkloadObject;

/// Holds a [`StageMark`] and, after a slash, the workload's uid. So a copy of the workload does not inherit it.
const STAGE_ANNOTATION: &str = "provreq/stage";
/// Says why a reconciler has given up. Without it the provision would start again once its last request is deleted.
const GAVE_UP_ANNOTATION: &str = "provreq/gave-up";

/// It is stored, so later releases have to read it.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum StageMark {
    /// We have suspended it.
    Waiting,
    /// We have created or resumed it.
    Starting,
    /// It needs nothing more of us.
    Started,
}

impl StageMark {
    pub fn of(workload: &WorkloadObject) -> Option<Self> {
        let text = workload.object["metadata"]["annotations"][STAGE_ANNOTATION].as_str()?;
        match text.split_once('/') {
            Some((_, uid)) if Some(uid) != workload.uid() => None,
            Some((mark, _)) => mark.parse().ok(),
            // It had no uid yet when it was created.
            None => text.parse().ok(),
        }
    }

    pub fn write_to(self, object: &mut Value) {
        let text = match object["metadata"]["uid"].as_str() {
            Some(uid) => format!("{self}/{uid}"),
            None => self.to_string(),
        };
        let annotations = &mut object["metadata"]["annotations"];
        annotations[STAGE_ANNOTATION] = json!(text);
        if let Some(annotations) = annotations.as_object_mut() {
            annotations.remove(GAVE_UP_ANNOTATION);
        }
    }
}

pub(super) fn gave_up(workload: &WorkloadObject) -> Option<&str> {
    workload.object["metadata"]["annotations"][GAVE_UP_ANNOTATION].as_str()
}

pub(super) fn write_gave_up(object: &mut Value, why: String) {
    object["metadata"]["annotations"][GAVE_UP_ANNOTATION] = json!(why);
}
