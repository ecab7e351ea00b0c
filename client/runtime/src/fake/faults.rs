//! Making calls go wrong on purpose.

use std::time::Duration;

use kube::Resource;

use crate::{Call, Verb};

/// Something that goes wrong with the next call, or with those chosen by the other methods.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    action: Action,
    /// The group and the plural.
    kind: Option<(String, String)>,
    verb: Option<Verb>,
    skip: usize,
    times: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Fail(u16),
    Delay(Duration),
    Disconnect,
    LoseReply,
}

impl Fault {
    /// The call does nothing, and gets a `Status` with this HTTP code.
    pub fn fail(code: u16) -> Self {
        Self::new(Action::Fail(code))
    }

    /// The call takes effect only after this long.
    pub fn delay(delay: Duration) -> Self {
        Self::new(Action::Delay(delay))
    }

    /// The connection breaks before the call takes effect.
    pub fn disconnect() -> Self {
        Self::new(Action::Disconnect)
    }

    /// The call takes effect, and the connection breaks before the answer.
    pub fn lose_reply() -> Self {
        Self::new(Action::LoseReply)
    }

    /// Only calls about the kind `K`, in any version.
    pub fn on<K: Resource<DynamicType = ()>>(self) -> Self {
        Self {
            kind: Some((K::group(&()).into(), K::plural(&()).into())),
            ..self
        }
    }

    /// Only calls with this verb.
    pub fn verb(self, verb: Verb) -> Self {
        Self {
            verb: Some(verb),
            ..self
        }
    }

    /// Lets this many matching calls through first.
    pub fn after(self, calls: usize) -> Self {
        Self {
            skip: calls,
            ..self
        }
    }

    /// Affects this many calls. The default is one.
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    fn new(action: Action) -> Self {
        Self {
            action,
            kind: None,
            verb: None,
            skip: 0,
            times: 1,
        }
    }

    fn matches(&self, call: &Call) -> bool {
        self.verb.is_none_or(|verb| verb == call.verb)
            && self
                .kind
                .as_ref()
                .is_none_or(|(group, plural)| *group == call.group && *plural == call.resource)
    }
}

#[derive(Default)]
pub(super) struct Faults(Vec<Fault>);

impl Faults {
    pub fn add(&mut self, fault: Fault) {
        self.0.push(fault);
    }

    pub fn take(&mut self, call: &Call) -> Option<Action> {
        self.0.retain(|fault| fault.times > 0);
        let mut action = None;
        for fault in self.0.iter_mut().filter(|fault| fault.matches(call)) {
            if fault.skip > 0 {
                fault.skip -= 1;
            } else if action.is_none() {
                fault.times -= 1;
                action = Some(fault.action);
            }
        }
        action
    }
}
