//! What a wait reports as it goes.

use std::{fmt, time::Duration};

use kube::ResourceExt;
use provreq_api::{
    conditions::{self, Phase},
    lint::Warning,
    v1::ProvisioningRequest,
};
use provreq_schema::text::Plain;

use super::{Capacity, place::Place};

/// An item of [`Provision::progress`](super::Provision::progress).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Progress {
    /// The current attempt has changed.
    Update(Update),
    /// The current attempt has ended, and another follows after this long.
    RetryIn(Duration),
    /// A call or the watch has failed for this reason, and is being tried again. The same reason is not repeated.
    Trouble(String),
    /// The capacity is booked, though its nodes may still be booting. This is the last item.
    Ready(Capacity),
    /// Something will go wrong with the request, as `kubectl provreq plan` would say. Each comes once.
    Warning(Warning),
}

/// The state of an attempt. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Update {
    /// The request's name.
    pub request: String,
    /// The attempt's number, from 1.
    pub attempt: u32,
    /// The name of the search's [alternative](super::Alternative) that the request is for.
    pub alternative: Option<String>,
    /// The request's phase.
    pub phase: Phase,
    /// The reason for the phase or, while the request waits, for what holds it up.
    pub reason: String,
    /// The message that goes with the reason.
    pub message: String,
    /// Why the pods were asked for as given, and not as a [dry run](super::DryRun) showed them. Only the
    /// first update after the templates were made has it. It is not part of the line.
    pub dry_run_failure: Option<String>,
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alternative = self
            .alternative
            .as_ref()
            .map(|name| format!(" ({})", Plain(name)));
        write!(
            f,
            "{}{}: {}",
            self.request,
            alternative.unwrap_or_default(),
            self.phase
        )?;
        for text in [&self.reason, &self.message] {
            if !text.is_empty() && text != self.phase.as_str() {
                write!(f, ": {}", Plain(text))?;
            }
        }
        Ok(())
    }
}

impl Update {
    pub(super) fn of(request: &ProvisioningRequest) -> Self {
        let detail = request.phase();
        let (reason, message) = match conditions::obstacle(request.conditions()) {
            Some(obstacle) => (obstacle.reason.as_str(), obstacle.message.as_str()),
            None => (detail.reason, detail.message),
        };
        let place = Place::of(request);
        Self {
            request: request.name_any(),
            attempt: place.attempt(),
            alternative: place.alternative,
            phase: detail.phase,
            reason: reason.into(),
            message: message.into(),
            dry_run_failure: None,
        }
    }
}
