//! What a buffer's conditions add up to.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Serialize;

use super::{
    LIMITED_BY_QUOTAS, PROVISIONING, READY_FOR_PROVISIONING, reasons, v1beta1::CapacityBuffer,
};
use crate::conditions;

/// How far an autoscaler has got with a buffer. **No state means that the room exists**, since no status says so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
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
    /// The autoscaler counts its pods, and adds nodes for them if it can. If Cluster Autoscaler cannot, only Events say so.
    Requested,
    /// Karpenter has found no place for some of its pods.
    NoRoom,
    /// Its status is for an earlier version of its spec.
    OutOfDate,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A state, with the reason and message of the condition that decided it.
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
            // Karpenter updates Provisioning a little after ReadyForProvisioning, so this reason is stale.
            (Some(ready), Some(provisioning))
                if provisioning.reason == reasons::NOT_READY_FOR_PROVISIONING =>
            {
                (State::Resolved, ready)
            }
            (_, Some(provisioning)) => (by_provisioning(provisioning), provisioning),
            (Some(ready), None) => (State::Resolved, ready),
            (None, None) => return StateDetail::default(),
        };
        let state = match (deciding.observed_generation, self.metadata.generation) {
            (Some(observed), Some(current)) if observed < current => State::OutOfDate,
            _ => state,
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
        self.status
            .as_ref()
            .and_then(|status| status.conditions.as_deref())
            .unwrap_or_default()
    }
}

fn by_provisioning(condition: &Condition) -> State {
    if condition.status == "True" {
        return State::Requested;
    }
    match condition.reason.as_str() {
        reasons::BUFFER_IS_EMPTY | reasons::BUFFER_EMPTY => State::Empty,
        reasons::REQUIRES_NEW_CAPACITY if failed_pods(&condition.message) > Some(0) => {
            State::NoRoom
        }
        reasons::REQUIRES_NEW_CAPACITY => State::Requested,
        _ => State::NotReady,
    }
}

/// The number in a message of Karpenter's that ends in, say, `3 failed`.
fn failed_pods(message: &str) -> Option<u64> {
    let rest = message.strip_suffix(" failed")?;
    let last_word = rest.rsplit(' ').next()?;
    last_word.parse().ok()
}
