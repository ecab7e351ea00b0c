//! Checking that an object which has a planned name is the planned object. If it is not, the error is `Occupied`.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::{Resource, ResourceExt};
use provreq_api::v1::{PodSet, ProvisioningRequest};
use provreq_workload::{Plan, PlannedPodSet, internal::Counting};

use super::{
    action::Action,
    decider::{Decider, TemplateOwner},
};
use crate::provision::{
    OccupiedReason, ProvisionError,
    deletion::{Deletion, ObjectKind},
    marks::{self, Digest},
    stored,
};

const BEING_DELETED: &str = "is being deleted";
const OTHER_OWNER: &str = "has another owner";
const OTHER_PODS: &str = "has other pods";

/// Whether the digest on the request shows that its templates were sent as they would be sent now.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RequestDigest {
    Matches,
    Unconfirmed,
}

impl<'a> Decider<'a> {
    /// Checks that the request has no other owner, and can be decoded.
    pub(super) fn check_readable(&self, live: &ProvisioningRequest) -> Result<(), ProvisionError> {
        if self.description.has_other_owner(live) {
            return Err(self.occupied(
                ObjectKind::Request,
                live,
                OccupiedReason::OtherOwner,
                OTHER_OWNER,
            ));
        }
        if live
            .uid()
            .is_some_and(|uid| self.observed.undecodable.contains(&uid))
        {
            let reason = self.ours_or_foreign(live, OccupiedReason::Altered);
            return Err(self.occupied(ObjectKind::Request, live, reason, "cannot be decoded"));
        }
        Ok(())
    }

    pub(super) fn check_request(
        &self,
        plan: &Plan,
        live: &ProvisioningRequest,
    ) -> Result<(), ProvisionError> {
        self.check_available(ObjectKind::Request, live, None)?;
        self.check_readable(live)?;
        let wanted = &plan.request;
        // It was sent as we would send it, so any difference is the work of admission.
        if Digest::Spec.matches(wanted, live) {
            return Ok(());
        }
        let wanted_parameters = wanted.spec.parameters.clone().unwrap_or_default();
        let live_parameters = live.spec.parameters.clone().unwrap_or_default();
        let difference = if wanted.spec.provisioning_class_name != live.spec.provisioning_class_name
        {
            "has another class"
        } else if wanted.spec.pod_sets != live.spec.pod_sets
            && !self.differs_only_by_progress(live)?
        {
            "has other pod sets"
        } else if wanted_parameters != live_parameters {
            "has other parameters"
        } else {
            return Ok(());
        };
        Err(self.occupied(
            ObjectKind::Request,
            live,
            self.ours_or_foreign(live, OccupiedReason::Outdated),
            difference,
        ))
    }

    /// Whether the request covers all pods that are missing now, and asks for no more than the workload's spec has.
    fn differs_only_by_progress(&self, live: &ProvisioningRequest) -> Result<bool, ProvisionError> {
        let attempt = marks::attempt_or_first(live);
        let booked = &live.spec.pod_sets;
        Ok(stored::counts_remaining_work(live)
            && is_subset(&self.planned_pod_sets(attempt, Counting::Missing)?, booked)
            && is_subset(booked, &self.planned_pod_sets(attempt, Counting::All)?))
    }

    fn planned_pod_sets(
        &self,
        attempt: u32,
        counting: Counting,
    ) -> Result<Vec<PodSet>, ProvisionError> {
        match self.description.plan_counting(attempt, counting)? {
            Some(plan) => Ok(plan.request.spec.pod_sets),
            None => Ok(Vec::new()),
        }
    }

    /// Checks that a missing template would be made again with the pods that the request was made for.
    pub(super) fn check_replaceable_pods(
        &self,
        plan: &Plan,
        live: &ProvisioningRequest,
    ) -> Result<(), ProvisionError> {
        if stored::is_for_other_pods(plan, live) {
            return Err(self.occupied(
                ObjectKind::Request,
                live,
                OccupiedReason::Outdated,
                "is for other pods",
            ));
        }
        Ok(())
    }

    /// Checks the sets' templates that are known to exist. Returns an action if one is needed before it can
    /// tell.
    pub(super) fn check_templates<'p>(
        &self,
        sets: impl IntoIterator<Item = &'p PlannedPodSet>,
        request: &str,
        request_digest: RequestDigest,
    ) -> Result<Option<Action>, ProvisionError> {
        for set in sets {
            let Some(live) = self.observed.template(&set.template.name_any()) else {
                continue;
            };
            self.check_available(ObjectKind::Template, live, set.sources.first())?;
            if let Some(next) = self.check_owner(live, request)? {
                return Ok(Some(next));
            }
            if let Some(next) = self.check_pods(&set.template, live, request_digest)? {
                return Ok(Some(next));
            }
        }
        Ok(None)
    }

    fn check_owner(
        &self,
        live: &'a PodTemplate,
        request: &str,
    ) -> Result<Option<Action>, ProvisionError> {
        let occupied =
            |reason, difference| Err(self.occupied(ObjectKind::Template, live, reason, difference));
        match self.owner_of(live) {
            TemplateOwner::NoRequest => Ok(None),
            TemplateOwner::Request(owner)
                if owner.name_any() == request || self.description.is_ours(owner) =>
            {
                Ok(None)
            }
            TemplateOwner::Request(_) | TemplateOwner::Other => {
                occupied(OccupiedReason::OtherOwner, OTHER_OWNER)
            }
            TemplateOwner::NotRead(reference) => Ok(Some(Action::ReadOwner(reference.clone()))),
            // The garbage collector is about to delete it, so it cannot be used again.
            TemplateOwner::Gone if self.description.has_our_labels(live) => {
                Ok(Some(Action::Delete(vec![Deletion::of_template(live)])))
            }
            TemplateOwner::Gone => occupied(OccupiedReason::BeingDeleted, BEING_DELETED),
        }
    }

    /// The server adds defaults, so a stored template seldom equals the one that was sent.
    fn check_pods(
        &self,
        wanted: &PodTemplate,
        live: &PodTemplate,
        request_digest: RequestDigest,
    ) -> Result<Option<Action>, ProvisionError> {
        // If admission has removed our digest there is nothing to compare, so a template that is known to be
        // ours passes.
        let is_unedited = live.metadata.generation == Some(1);
        let is_known = (request_digest == RequestDigest::Matches && is_unedited)
            || self.observed.created.templates.contains(&live.name_any());
        if is_known && Digest::Pods.of(live).is_none() {
            return Ok(None);
        }
        let has_same_digest = Digest::Pods.matches(wanted, live);
        if wanted.template == live.template || (has_same_digest && is_unedited) {
            return Ok(None);
        }
        match self.observed.has_same_pods.get(&live.name_any()) {
            None => Ok(Some(Action::CompareByDryRun(wanted.clone().into()))),
            Some(true) => Ok(None),
            Some(false) => {
                let reason = if has_same_digest {
                    OccupiedReason::Altered
                } else {
                    OccupiedReason::Outdated
                };
                Err(self.occupied(
                    ObjectKind::Template,
                    live,
                    self.ours_or_foreign(live, reason),
                    OTHER_PODS,
                ))
            }
        }
    }

    /// Checks that the object is not terminating, and belongs to no other provision. `pod_set` is given for a
    /// template.
    fn check_available(
        &self,
        kind: ObjectKind,
        live: &impl Resource,
        pod_set: Option<&String>,
    ) -> Result<(), ProvisionError> {
        if live.meta().deletion_timestamp.is_some() {
            return Err(self.occupied(kind, live, OccupiedReason::BeingDeleted, BEING_DELETED));
        }
        let Some(other) = marks::parent_label_of(live) else {
            return Ok(());
        };
        if self.description.has_our_labels(live) {
            return Ok(());
        }
        let ours = &self.description.workload.name;
        let or_the_set = pod_set
            .map(|name| format!(" or its pod set {name:?}"))
            .unwrap_or_default();
        Err(ProvisionError::Occupied {
            kind: kind.name(),
            name: self.description.qualified(&live.name_any()),
            reason: OccupiedReason::OtherProvision,
            difference: "belongs to another provision",
            advice: format!(
                "{other:?} comes to the same name, so rename the provision {ours:?}{or_the_set}"
            ),
        })
    }

    fn ours_or_foreign(&self, live: &impl Resource, if_ours: OccupiedReason) -> OccupiedReason {
        if self.description.has_our_labels(live) {
            if_ours
        } else {
            OccupiedReason::Foreign
        }
    }

    fn occupied(
        &self,
        kind: ObjectKind,
        live: &impl Resource,
        reason: OccupiedReason,
        difference: &'static str,
    ) -> ProvisionError {
        let advice = match reason {
            OccupiedReason::Outdated | OccupiedReason::Altered => {
                "release the provision to start over"
            }
            OccupiedReason::BeingDeleted => "try again once it is gone",
            OccupiedReason::OtherOwner => {
                "wait until that owner is done with it, or use another name"
            }
            OccupiedReason::OtherProvision | OccupiedReason::Foreign => {
                "delete it, or use another name"
            }
        };
        let name = self.description.qualified(&live.name_any());
        ProvisionError::Occupied {
            kind: kind.name(),
            name,
            reason,
            difference,
            advice: advice.into(),
        }
    }
}

/// Whether `larger` has each pod set of `smaller`, with at least as many pods.
fn is_subset(smaller: &[PodSet], larger: &[PodSet]) -> bool {
    smaller.iter().all(|set| {
        larger
            .iter()
            .any(|other| other.pod_template_ref == set.pod_template_ref && other.count >= set.count)
    })
}
