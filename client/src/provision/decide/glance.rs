//! Answering from a few reads by name, when there is nothing to do.
//!
//! A list makes the server go through the whole namespace, even from its cache. So the usual step makes none.

use kube::ResourceExt;
use provreq_api::kueue::Plan;

use super::{
    moves::{Aim, Move, Verdict},
    situation::Situation,
};
use crate::provision::{marks::Digest, seen::Extent};

impl Situation<'_> {
    /// Never writes, and never concludes that an object is missing or in the way.
    pub(super) fn glance(&self, first: &Plan) -> Move {
        let attempts = self.attempts();
        if self.seen.extent == Extent::Named {
            let expected = match self.aim {
                Aim::Wait(followed) => &*followed.request,
                _ => &first.request,
            };
            if let Some(read) = self.read_request(&expected.name_any()) {
                return read;
            }
            // There may be a later attempt. The first release, which wrote no digest, never made sure.
            if !attempts
                .iter()
                .any(|request| self.is_live(request) && Digest::Spec.of(*request).is_some())
            {
                return Move::Skim;
            }
        }
        if attempts.len() != 1 {
            return Move::Survey;
        }
        match self.advance(first) {
            Ok(Move::Finish(Verdict::GaveUp(_, None))) => Move::Survey,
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
