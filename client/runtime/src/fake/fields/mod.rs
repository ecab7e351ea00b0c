//! Field ownership: `managedFields`, and the merge behind server-side apply.

mod managers;
mod versions;
mod writer;

pub(super) use managers::{ApplyError, apply, track_update};
pub(super) use versions::Versions;
pub(super) use writer::Writer;
