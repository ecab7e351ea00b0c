//! Apply configurations for the types that all kinds share.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, OwnerReference, Time};
use serde::{Deserialize, Serialize, Serializer, ser::Error};

use super::correction::Correction;

/// The metadata that one manager owns. [`ApplyConfiguration`](super::ApplyConfiguration) has the setters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectMetaApply {
    /// The object to apply to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// If set, it must be the client's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The prefix that the name was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate_name: Option<String>,
    /// A precondition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// A precondition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// Labels, each owned by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeMap<String, String>>,
    /// Annotations, each owned by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
    /// Owner references, each owned by itself and as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner_references: Option<Vec<OwnerReference>>,
    /// Finalizers, each owned by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizers: Option<Vec<String>>,
    /// The correction for the whole configuration. It is kept here because every configuration has metadata.
    #[serde(skip)]
    pub(super) correction: Correction,
}

impl ObjectMetaApply {
    /// Metadata with only a name.
    pub fn named(name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..Self::default()
        }
    }
}

/// Serializes the configuration that has this metadata, without the values that `extract` had to fill in.
///
/// # Errors
///
/// As the serializer.
pub fn serialize_configuration<S: Serializer>(
    metadata: &ObjectMetaApply,
    configuration: &impl Serialize,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    if !metadata.correction.is_needed() {
        return configuration.serialize(serializer);
    }
    let mut value = serde_json::to_value(configuration).map_err(S::Error::custom)?;
    metadata.correction.apply(&mut value);
    value.serialize(serializer)
}

/// The fields of a [`Condition`] that one manager owns. A whole one converts with `.into()`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
#[non_exhaustive]
pub struct ConditionApply {
    /// Which condition this is.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
    /// `True`, `False` or `Unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// A CamelCase word for programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// A message for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When the status took its present value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
    /// The generation that the writer saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl ConditionApply {
    /// Owns only the condition's existence so far.
    pub fn new(type_: impl Into<String>) -> Self {
        Self {
            type_: Some(type_.into()),
            ..Self::default()
        }
    }

    /// Sets `status`.
    pub fn with_status(self, value: impl Into<String>) -> Self {
        Self {
            status: Some(value.into()),
            ..self
        }
    }

    /// Sets `reason`.
    pub fn with_reason(self, value: impl Into<String>) -> Self {
        Self {
            reason: Some(value.into()),
            ..self
        }
    }

    /// Sets `message`.
    pub fn with_message(self, value: impl Into<String>) -> Self {
        Self {
            message: Some(value.into()),
            ..self
        }
    }

    /// Sets `last_transition_time`.
    pub fn with_last_transition_time(self, value: Time) -> Self {
        Self {
            last_transition_time: Some(value),
            ..self
        }
    }

    /// Sets `observed_generation`.
    pub fn with_observed_generation(self, value: i64) -> Self {
        Self {
            observed_generation: Some(value),
            ..self
        }
    }
}

impl From<Condition> for ConditionApply {
    fn from(condition: Condition) -> Self {
        Self {
            type_: Some(condition.type_),
            status: Some(condition.status),
            reason: Some(condition.reason),
            message: Some(condition.message),
            last_transition_time: Some(condition.last_transition_time),
            observed_generation: condition.observed_generation,
        }
    }
}
