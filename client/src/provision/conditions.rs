//! A provision's state as standard Conditions, for the status of the caller's own object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use provreq_api::conditions;

use super::{
    coverage::Coverage,
    outcome::Outcome,
    pods::PodReport,
    step::{Status, Step},
};

/// The schema of a Condition allows no longer a message.
const LONGEST_MESSAGE: usize = 32_768;

impl Status {
    /// Two Conditions for your own object, whose `metadata.generation` is `generation`. Never put them on a request.
    ///
    /// | Type | Reasons when True | Reasons when False |
    /// |---|---|---|
    /// | `CapacityReady` | `Booked`, `NotNeeded` | `Waiting`, `Failed`, `BookingExpired`, `Revoked`, `RequestDeleted`, `RequestReplaced`, `GaveUp`, `OutOfAlternatives` |
    /// | `CapacityCoversPods` | `Covered` | `MorePods`, `OtherPods`, `NoRequest` |
    ///
    /// No message holds a time, so [`conditions::set`] reports a change only when there is one.
    ///
    /// ```
    /// use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
    /// use provreq_client::{api::conditions, provision::Status};
    ///
    /// /// Says whether the status has to be written.
    /// fn update(stored: &mut Vec<Condition>, status: &Status, generation: Option<i64>) -> bool {
    ///     let mut has_changed = false;
    ///     for condition in status.conditions(generation) {
    ///         has_changed |= conditions::set(stored, condition);
    ///     }
    ///     has_changed
    /// }
    /// ```
    pub fn conditions(&self, generation: Option<i64>) -> Vec<Condition> {
        let current = self.current.as_ref().map(ToString::to_string);
        let (reason, message) = match (&self.step, current) {
            (Step::Ready(_), Some(current)) => ("Booked", current),
            (Step::Ready(_), None) => ("NotNeeded", "no pod needs capacity".into()),
            (Step::LookAgain(_), current) => {
                let warnings = self
                    .warnings
                    .iter()
                    .map(|warning| format!("; warning[{}]: {warning}", warning.code));
                ("Waiting", current.into_iter().chain(warnings).collect())
            }
            (Step::GaveUp(outcome), _) => (reason_of(outcome), outcome.to_string()),
        };
        let is_ready = matches!(self.step, Step::Ready(_));
        let coverage = match self.coverage {
            Coverage::Covered => "Covered",
            Coverage::MorePods { .. } => "MorePods",
            Coverage::OtherPods { .. } => "OtherPods",
            Coverage::NoRequest => "NoRequest",
        };
        let covers = self.coverage == Coverage::Covered;
        vec![
            condition("CapacityReady", is_ready, reason, &message, generation),
            condition(
                "CapacityCoversPods",
                covers,
                coverage,
                &self.coverage.to_string(),
                generation,
            ),
        ]
    }
}

impl PodReport {
    /// The Condition `PodsReady` for your own object, as with [`Status::conditions`].
    ///
    /// It is True with the reason `Running` or `Finished`. Otherwise its reason is the name of the [`Obstacle`](super::Obstacle).
    pub fn conditions(&self, generation: Option<i64>) -> Vec<Condition> {
        let reason = match &self.obstacle {
            None if self.has_finished => "Finished",
            None => "Running",
            Some(obstacle) => obstacle.name(),
        };
        vec![condition(
            "PodsReady",
            self.is_running(),
            reason,
            &self.state(),
            generation,
        )]
    }
}

fn reason_of(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Failed(_) => "Failed",
        Outcome::BookingExpired(_) => "BookingExpired",
        Outcome::Revoked(_) => "Revoked",
        Outcome::Deleted { .. } => "RequestDeleted",
        Outcome::Replaced { .. } => "RequestReplaced",
        Outcome::Recorded(_) => "GaveUp",
        Outcome::OutOfAlternatives { .. } => "OutOfAlternatives",
    }
}

fn condition(
    type_: &str,
    holds: bool,
    reason: &str,
    message: &str,
    generation: Option<i64>,
) -> Condition {
    let message = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
    Condition {
        observed_generation: generation,
        ..conditions::new(type_, holds, reason, message)
    }
}
