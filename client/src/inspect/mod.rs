//! Reading from a cluster what [`provreq_api::inspect`] needs. Nothing here writes.

mod any_kind;
mod events;
mod gather;
mod nodes;
mod queue;
mod raw;
mod read;
mod templates;
mod watch;
mod workload;

pub(crate) use any_kind::AnyKind;
pub(crate) use raw::Raw;
pub(crate) use read::on_node;
