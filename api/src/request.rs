//! Reading a request without unwrapping its optional parts.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::{
    classes::{self, parameters},
    conditions::{self, ForeignCondition, PhaseDetail},
    v1::ProvisioningRequest,
};

impl ProvisioningRequest {
    /// Where the request stands. See [`conditions::phase`].
    pub fn phase(&self) -> PhaseDetail<'_> {
        conditions::phase(self.conditions())
    }

    /// The conditions. Empty until an autoscaler picks the request up.
    pub fn conditions(&self) -> &[Condition] {
        self.status
            .as_ref()
            .and_then(|status| status.conditions.as_deref())
            .unwrap_or_default()
    }

    /// Sets a condition as [`conditions::set`] does, and says whether anything changed.
    ///
    /// # Errors
    ///
    /// If the type is none of the autoscaler's, or the status is `Unknown`. GKE stops working on a request that has such
    /// a condition. A request of a vendor's own class takes any.
    pub fn set_condition(&mut self, condition: Condition) -> Result<bool, ForeignCondition> {
        let is_known =
            conditions::TYPES.contains(&condition.type_.as_str()) && condition.status != "Unknown";
        if !is_known && classes::WORKING.contains(&self.spec.provisioning_class_name.as_str()) {
            return Err(ForeignCondition {
                type_: condition.type_,
                status: condition.status,
            });
        }
        let all = self
            .status
            .get_or_insert_default()
            .conditions
            .get_or_insert_default();
        Ok(conditions::set(all, condition))
    }

    /// One of `spec.parameters`.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.spec.parameters.as_ref()?.get(key).map(String::as_str)
    }

    /// One of `status.provisioningClassDetails`.
    pub fn detail(&self, key: &str) -> Option<&str> {
        self.status
            .as_ref()?
            .provisioning_class_details
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }

    /// The PodTemplate that each pod set names.
    pub fn template_names(&self) -> impl Iterator<Item = &str> {
        self.spec
            .pod_sets
            .iter()
            .map(|set| set.pod_template_ref.name.as_str())
    }

    /// When the booking ends or ended. `None` if the request was never provisioned.
    pub fn booking_end(&self) -> Option<Timestamp> {
        // A booking that has run out ended then, however much later the autoscaler says so.
        let due = booking_due(self)?;
        let marked = self.true_since(conditions::BOOKING_EXPIRED);
        Some(marked.map_or(due, |marked| marked.min(due)))
    }

    /// When GKE takes the nodes back. `None` for other classes, before the request is provisioned, and
    /// when its run duration is not a number.
    pub fn revocation_time(&self) -> Option<Timestamp> {
        if self.spec.provisioning_class_name != classes::GKE_QUEUED_PROVISIONING {
            return None;
        }
        let seconds = match self.parameter(parameters::MAX_RUN_DURATION_SECONDS) {
            Some(text) => text.parse().ok()?,
            None => parameters::DEFAULT_MAX_RUN_DURATION_SECONDS.into(),
        };
        self.true_since(conditions::PROVISIONED)?
            .checked_add(SignedDuration::from_secs(seconds))
            .ok()
    }

    fn true_since(&self, type_: &str) -> Option<Timestamp> {
        let condition = conditions::find(self.conditions(), type_)?;
        (condition.status == "True").then_some(condition.last_transition_time.0)
    }
}

/// When the booking's ten minutes are over. `None` if there never was one.
pub fn booking_due(request: &ProvisioningRequest) -> Option<Timestamp> {
    let types = [conditions::PROVISIONED, conditions::BOOKING_EXPIRED];
    let start = types
        .into_iter()
        .filter_map(|type_| request.true_since(type_))
        .min()?;
    start.checked_add(conditions::BOOKING_DURATION).ok()
}
