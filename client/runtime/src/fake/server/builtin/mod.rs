//! What the fake knows of built-in kinds beyond how their lists merge. Other defaults and checks are absent.

mod decode;
mod events;
mod jobs;
mod pods;
mod secrets;
mod selectable;
mod strategies;
mod types;

pub(super) use decode::decode;
pub(super) use events::{EVENTS_GROUP, as_core_event, as_newer_event};
pub(super) use pods::grace_period;
pub(super) use selectable::{Selectable, selectable};
pub(super) use strategies::{CUSTOM, Generation, Strategy};
pub(super) use types::{Prune, prune};
