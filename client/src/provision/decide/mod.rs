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
