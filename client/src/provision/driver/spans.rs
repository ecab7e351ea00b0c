//! The tracing spans of one call: one for the provision, and within it one for each attempt.

use kube::ResourceExt;
use tracing::Span;

use crate::provision::{
    Attempt,
    decide::{Action, Verdict},
    description::Description,
    marks,
};

pub(super) struct Spans {
    provision: Span,
    /// The attempt that was last worked on, by number. Its span lasts until another takes its place.
    attempt: Option<(u32, Span)>,
}

impl Spans {
    pub fn new(description: &Description) -> Self {
        let provision = tracing::info_span!(
            "provision",
            namespace = description.namespace(),
            name = description.workload.name
        );
        Self {
            provision,
            attempt: None,
        }
    }

    pub fn provision(&self) -> Span {
        self.provision.clone()
    }

    pub fn for_action(&mut self, next: &Action) -> Span {
        let Some(request) = next.request() else {
            return Span::none();
        };
        let attempt = marks::attempt_or_first(request);
        if let Some((last, span)) = &self.attempt
            && *last == attempt
        {
            return span.clone();
        }
        // The previous attempt's span closes before the next one opens.
        self.attempt = None;
        let span = tracing::info_span!(parent: &self.provision, "attempt", attempt, request = request.name_any());
        self.attempt = Some((attempt, span.clone()));
        span
    }
}

pub(super) fn log(verdict: &Verdict) {
    match verdict {
        Verdict::NothingToDo | Verdict::Gone => {}
        Verdict::Submitted(request) | Verdict::Ready(request) => {
            tracing::debug!("{}", Attempt::of(request))
        }
        Verdict::Retrying(request, left) => {
            tracing::debug!(retry_in = ?left, "{}", Attempt::of(request))
        }
        Verdict::GaveUp(outcome, _) => tracing::debug!("{outcome}"),
    }
}
