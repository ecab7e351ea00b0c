//! Field ownership: `managedFields`, and the merge behind server-side apply.

mod managers;
mod versions;

pub(super) use managers::{ApplyError, Writer, apply, track_update};
pub(super) use versions::Versions;

pub(super) use crate::fields::Shape;
use crate::fields::{merge, set};
