//! What is checked before the first request is made.

use kube::api::PostParams;
use provreq_workload::internal::{Counting, plan_error};

use super::booker::Booker;
use crate::{Error, provision::ProvisionError};

impl Booker<'_> {
    /// Checks the description under every alternative, so that a mistake in a later one is reported at once.
    pub(in crate::provision) fn check_description(&self) -> Result<(), ProvisionError> {
        self.description.check_unqueued()?;
        let sets = &self.description.workload.pod_sets;
        for (index, alternative) in self.alternatives.iter().enumerate() {
            let bad = |problem| ProvisionError::BadAlternative {
                name: alternative.name.clone(),
                problem,
            };
            if self.alternatives[..index]
                .iter()
                .any(|earlier| earlier.name == alternative.name)
            {
                return Err(bad("is given twice".into()));
            }
            let is_unknown =
                |name: &&String| !sets.is_empty() && sets.iter().all(|set| set.name != **name);
            if let Some(unknown) = alternative.pod_sets.iter().find(is_unknown) {
                return Err(bad(format!(
                    "is for the pod set {unknown:?}, which the workload lacks"
                )));
            }
        }
        for index in 0..self.alternatives.len().max(1) {
            self.with_alternative(index, self.description.clone())
                .plan_counting(1, Counting::Missing)?;
        }
        Ok(())
    }

    /// Checks that each part's request can say what its pods need.
    pub(in crate::provision) fn check_plans(&self) -> Result<(), ProvisionError> {
        for part in self.parts(None) {
            for index in 0..self.alternatives.len().max(1) {
                let plan = self
                    .with_alternative(index, part.clone())
                    .plan_counting(1, Counting::Missing)?;
                if let Some(plan_error) = plan.and_then(plan_error) {
                    return Err(plan_error.into());
                }
            }
        }
        Ok(())
    }

    /// Has the server check the request of each later alternative in a dry run.
    pub(super) async fn check_later_requests(&self) -> Result<(), ProvisionError> {
        let dry_run = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        for (index, alternative) in self.alternatives.iter().enumerate().skip(1) {
            if !alternative.changes_the_request() {
                continue;
            }
            let Some(plan) = self
                .with_alternative(index, self.description.clone())
                .plan(1)?
            else {
                continue;
            };
            // Any other refusal, such as a quota's, may no longer apply when that alternative is tried.
            if let Err(error @ Error::Invalid { .. }) =
                self.clients.requests.create(&dry_run, &plan.request).await
            {
                return Err(error.into());
            }
        }
        Ok(())
    }
}
