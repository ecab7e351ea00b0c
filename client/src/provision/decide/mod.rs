//! Decides the driver's next API call from what it has read and the time. Nothing here does I/O.
//!
//! Several processes may work on one provision. Any API call may be slow or fail, and a process may crash after
//! any of them. No write covers two objects, so these rules keep the objects consistent:
//!
//! 1. An attempt is created in four steps: create its templates, create its request, list the provision's
//!    requests, and make the request the owner of the templates, in order. So a request that owns its last
//!    template is *complete*, and had no competing attempt after it was created. The fast path relies on that.
//! 2. Of competing attempts, one that owns a template and has not ended wins. Otherwise the highest number wins.
//! 3. A template is deleted with its `resourceVersion` as a precondition. Setting its owner changes that version,
//!    so of a delete and an owner change one fails, and the process that lost reads again.
//! 4. A request is deleted only once the next one is complete, so that the attempt count survives a crash.
//!    Until then it owns the next one's templates, so deleting it also deletes those.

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

pub(super) use action::{Action, Goal, TemplateFix, Verdict};
use decider::Decider;
use jiff::Timestamp;

use super::{
    ProvisionError,
    description::Description,
    observed::{Observed, ReadLevel},
};

pub(super) fn next_action(
    description: &Description,
    goal: &Goal,
    observed: &Observed,
    now: Timestamp,
) -> Result<Action, ProvisionError> {
    let decider = Decider {
        description,
        goal,
        observed,
        now,
    };
    match goal {
        Goal::Undo => return Ok(decider.undo()),
        Goal::Release => return decider.release(),
        Goal::Submit | Goal::Advance | Goal::Resume => {}
    }
    let Some(first) = description.plan(1)? else {
        return Ok(Action::Finish(Verdict::NothingToDo));
    };
    match (observed.read_level, goal) {
        (ReadLevel::LatestList, _) => decider.advance(&first),
        (ReadLevel::Stale, _) | (_, Goal::Submit) => Ok(Action::ListLatest),
        (ReadLevel::ByName | ReadLevel::CachedList, _) => Ok(decider.fast_path(&first)),
    }
}
