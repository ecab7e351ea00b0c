//! Answering from a few reads by name, when there is nothing to do.
//!
//! A list makes the server go through the whole namespace, even from its cache. So the usual step makes none.

use kube::ResourceExt;
use provreq_workload::Plan;

use super::{action::Move, decider::Situation};
use crate::provision::{observed::Extent, stored};

impl Situation<'_> {
    /// Never writes, and never concludes that an object is missing or in the way.
    pub(super) fn glance(&self, first: &Plan) -> Move {
        let attempts = self.attempts();
        if self.seen.extent == Extent::Named {
            if let Some(read) = self.read_request(&first.request.name_any()) {
                return read;
            }
            // There may be a later attempt.
            if !attempts
                .iter()
                .any(|request| self.is_live(request) && stored::was_checked_for_rivals(request))
            {
                return Move::Skim;
            }
        }
        if attempts.len() != 1 {
            return Move::Survey;
        }
        match self.advance(first) {
            Ok(
                next @ (Move::ReadRequest(_)
                | Move::ReadTemplates(_)
                | Move::Probe(_)
                | Move::Finish(_)),
            ) => next,
            _ => Move::Survey,
        }
    }
}
