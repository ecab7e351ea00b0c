//! Answering from a few reads by name, when there is nothing to do.
//!
//! A list makes the API server scan the whole namespace, even from its cache. So the usual step makes none.

use kube::ResourceExt;
use provreq_workload::Plan;

use super::{action::Action, decider::Decider};
use crate::provision::{observed::ReadLevel, stored};

impl Decider<'_> {
    /// The fast path never writes, and never concludes that an object is missing or conflicts. It lists instead.
    pub(super) fn fast_path(&self, first: &Plan) -> Action {
        let attempts = self.attempts();
        if self.observed.read_level == ReadLevel::ByName {
            if let Some(read) = self.read_request(&first.request.name_any()) {
                return read;
            }
            // Unless the first attempt is live and was checked, there may be a later one.
            let is_only_attempt = attempts.iter().any(|request| {
                self.is_live(request) && stored::was_checked_for_duplicates(request)
            });
            if !is_only_attempt {
                return Action::ListCached;
            }
        }
        if attempts.len() != 1 {
            return Action::ListLatest;
        }
        match self.advance(first) {
            Ok(
                next @ (Action::ReadRequest(_)
                | Action::ReadTemplates(_)
                | Action::CompareByDryRun(_)
                | Action::Finish(_)),
            ) => next,
            _ => Action::ListLatest,
        }
    }
}
