//! From what was read and the time to the next move. Nothing here does I/O.
//!
//! Several processes may work on one provision, and any call may be slow, fail or be their last. No
//! write spans two objects, so these rules keep the objects in order:
//!
//! 1. An attempt is made in four stages: its templates, its request, a list of the provision's
//!    requests, and handing the templates over to the request, in order. So a request that holds its
//!    last template is whole, and had no rival after it was created. That is why a glance can trust it.
//! 2. Among rivals, one that holds a template and has not ended wins. Otherwise the highest attempt does.
//! 3. A template is deleted only as it was read. Handing it over changes it, so of a deletion and a
//!    hand-over one fails, and whoever lost reads again.
//! 4. A request is deleted only once the next is whole, so that the count of attempts survives a crash.
//!    Until then it holds the next one's templates, which a release therefore takes along.

mod action;
mod advance;
mod cleanup;
mod conflicts;
mod create;
mod decider;
mod fast_path;

#[cfg(test)]
mod tests;
mod verdict;

pub(super) use action::{Aim, Mend, Move, Verdict};
use decider::Situation;
use jiff::Timestamp;

use super::{
    ProvisionError,
    description::Description,
    observed::{Extent, Seen},
};

pub(super) fn next_move(
    description: &Description,
    aim: &Aim,
    seen: &Seen,
    now: Timestamp,
) -> Result<Move, ProvisionError> {
    let situation = Situation {
        description,
        aim,
        seen,
        now,
    };
    match aim {
        Aim::Undo => return Ok(situation.undo()),
        Aim::Release => return situation.release(),
        Aim::Submit | Aim::Step | Aim::Resume => {}
    }
    let Some(first) = description.plan(1)? else {
        return Ok(Move::Finish(Verdict::NothingToDo));
    };
    match (seen.extent, aim) {
        (Extent::Whole, _) => situation.advance(&first),
        (Extent::Stale, _) | (_, Aim::Submit) => Ok(Move::Survey),
        (Extent::Named | Extent::Cached, _) => Ok(situation.glance(&first)),
    }
}
