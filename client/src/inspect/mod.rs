//! Reading from a cluster what [`provreq_api::inspect`] needs. Nothing here writes.

mod gather;
mod raw;
mod watch;

pub(crate) use raw::Raw;
