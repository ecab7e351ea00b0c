//! What a buffer's conditions add up to.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{LIMITED_BY_QUOTAS, PROVISIONING, READY_FOR_PROVISIONING, reasons, v1beta1::CapacityBuffer};
use crate::conditions;

/// How far an autoscaler has got with a buffer. **No state means that the room exists**, since no status says so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// No autoscaler has acted on it.
    #[default]
    Unnoticed,
    /// The autoscaler cannot use it. The message says why.
    NotReady,
    /// Its pod and size are worked out, and the autoscaler does not count its pods yet.
    Resolved,
    /// Its size is 0.
    Empty,
    /// The autoscaler counts its pods, and adds nodes for them if it can. If it cannot, only Events say so.
    Requested,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unnoticed => "Unnoticed",
            Self::NotReady => "NotReady",
            Self::Resolved => "Resolved",
            Self::Empty => "Empty",
            Self::Requested => "Requested",
        })
    }
}

/// A state, with the words of the condition that decided it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateDetail<'a> {
    /// The state.
    pub state: State,
    /// The deciding condition's reason. Empty while unnoticed.
    pub reason: &'a str,
    /// The deciding condition's message.
    pub message: &'a str,
    /// The autoscaler's message, if a ResourceQuota has made the buffer smaller.
    pub limited_by_quotas: Option<&'a str>,
}

impl CapacityBuffer {
    /// Where the buffer stands.
    pub fn state(&self) -> StateDetail<'_> {
        let find = |type_| conditions::find(self.conditions(), type_);
        let (state, deciding) = match (find(READY_FOR_PROVISIONING), find(PROVISIONING)) {
            (Some(ready), _) if ready.status != "True" => (State::NotReady, ready),
            (_, Some(provisioning)) if provisioning.status == "True" => (State::Requested, provisioning),
            (_, Some(provisioning)) if provisioning.reason == reasons::BUFFER_IS_EMPTY => {
                (State::Empty, provisioning)
            }
            (_, Some(provisioning)) => (State::NotReady, provisioning),
            (Some(ready), None) => (State::Resolved, ready),
            (None, None) => return StateDetail::default(),
        };
        let limited = find(LIMITED_BY_QUOTAS).filter(|limited| limited.status == "True");
        StateDetail {
            state,
            reason: &deciding.reason,
            message: &deciding.message,
            limited_by_quotas: limited.map(|limited| limited.message.as_str()),
        }
    }

    /// The conditions. Empty until an autoscaler picks the buffer up.
    pub fn conditions(&self) -> &[Condition] {
        self.status.as_ref().and_then(|status| status.conditions.as_deref()).unwrap_or_default()
    }
}
