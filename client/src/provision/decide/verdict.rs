//! What follows from the state of a complete attempt: waiting, capacity, a retry, or giving up.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::{
    Plan,
    explain::explain,
    internal::{Booking, Ending},
};

use super::{
    action::{Action, Verdict},
    decider::Decider,
};
use crate::provision::{Outcome, ProvisionError, marks};

/// A backoff without a cap can be longer than a timer accepts.
const MAX_RETRY_DELAY: Duration = Duration::from_hours(24);

/// The attempt that follows one that has ended.
pub(super) struct Retry {
    pub plan: Plan,
    /// The backoff, counted from the end of the previous attempt.
    delay: Duration,
}

impl Decider<'_> {
    pub(super) fn verdict(&self, current: &ProvisioningRequest) -> Result<Action, ProvisionError> {
        let request = Box::new(current.clone());
        let (ending, ended_at) = match Booking::of(current, self.now) {
            Booking::Waiting => return Ok(Action::Finish(Verdict::Submitted(request))),
            Booking::Held { .. } | Booking::Consumed => {
                return Ok(Action::Finish(Verdict::Ready(request)));
            }
            Booking::Ended { how, at } => (how, at),
        };
        let Some(Retry { plan, delay }) = self.next_attempt(current)? else {
            return Ok(Action::Finish(Verdict::GaveUp(
                outcome(ending, current, self.now),
                request,
            )));
        };
        let elapsed = self
            .now
            .duration_since(ended_at)
            .try_into()
            .unwrap_or_default();
        let left = delay.saturating_sub(elapsed);
        // One call makes one attempt at most, however quickly they fail.
        if !left.is_zero() || self.observed.created.includes_request(&current.name_any()) {
            return Ok(Action::Finish(Verdict::Retrying(
                request,
                left.min(MAX_RETRY_DELAY),
            )));
        }
        // The old templates go first, so that a quota for one attempt's templates is enough.
        let old_templates = self.deletable_templates(current);
        if !old_templates.is_empty() {
            return Ok(Action::TryDelete(old_templates));
        }
        self.create_attempt(&plan, Some(current))
    }

    /// `None` if the nodes were revoked, or no retry is left.
    pub(super) fn next_attempt(
        &self,
        ended: &ProvisioningRequest,
    ) -> Result<Option<Retry>, ProvisionError> {
        let is_revoked = matches!(
            Booking::of(ended, self.now),
            Booking::Ended {
                how: Ending::Revoked,
                ..
            }
        );
        if is_revoked {
            return Ok(None);
        }
        let Some(next) = marks::attempt(ended).and_then(|attempt| attempt.checked_add(1)) else {
            return Ok(None);
        };
        let Some(delay) = self.description.strategy().delay_before(next) else {
            return Ok(None);
        };
        Ok(self
            .description
            .plan(next)?
            .map(|plan| Retry { plan, delay }))
    }
}

fn outcome(ending: Ending, request: &ProvisioningRequest, now: Timestamp) -> Outcome {
    let explanation = Box::new(explain(request, &[], now));
    match ending {
        Ending::Failed => Outcome::Failed(explanation),
        Ending::Revoked => Outcome::Revoked(explanation),
        Ending::Expired | Ending::Used => Outcome::BookingExpired(explanation),
    }
}
