//! A provision's state as standard Conditions, for the status of the caller's own object.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use provreq_api::conditions;

use super::{Outcome, Stage, Status};

/// The server's limit on a Condition's message, in bytes.
const MAX_MESSAGE_BYTES: usize = 32768;

impl Status {
    /// The Conditions for your own object, whose `metadata.generation` is `generation`.
    ///
    /// There is one, `CapacityReady`, which stays True from the booking on:
    ///
    /// | Status | Reasons |
    /// |---|---|
    /// | True | `Booked`, `Started`, `NotNeeded` |
    /// | False | `Waiting`, `Failed`, `BookingExpired`, `Revoked`, `RequestDeleted`, `GaveUp` |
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
        let (is_ready, reason) = match &self.stage {
            Stage::Waiting => (false, "Waiting"),
            Stage::GaveUp(outcome) => (false, reason_of(outcome)),
            Stage::Booked(_) if self.current.is_none() => (true, "NotNeeded"),
            Stage::Booked(_) | Stage::Starting => (true, "Booked"),
            Stage::Started | Stage::Running | Stage::Suspended => (true, "Started"),
            Stage::Finished | Stage::Failed(_) | Stage::Deleted | Stage::ManagedBy(_) => {
                (true, "NotNeeded")
            }
        };
        let mut message = self.to_string();
        if let Stage::Waiting = self.stage {
            for warning in &self.warnings {
                message += &format!("; {warning}");
            }
        }
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let condition = conditions::new("CapacityReady", is_ready, reason, &message);
        vec![Condition {
            observed_generation: generation,
            ..condition
        }]
    }
}

fn reason_of(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Failed(_) => "Failed",
        Outcome::BookingExpired(_) => "BookingExpired",
        Outcome::Revoked(_) => "Revoked",
        Outcome::Deleted { .. } => "RequestDeleted",
        Outcome::Recorded(_) => "GaveUp",
    }
}
