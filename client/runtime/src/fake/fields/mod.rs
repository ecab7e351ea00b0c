//! Field ownership: `managedFields`, and the merge behind server-side apply.

mod managers;
mod merge;
mod set;
mod shape;
mod versions;

pub(super) use managers::{ApplyError, Writer, apply, track_update};
pub(super) use shape::Shape;
pub(super) use versions::Versions;
