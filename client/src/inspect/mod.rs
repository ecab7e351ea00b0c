//! Reading from a cluster what [`provreq_workload::explain::inspect`] needs. Nothing here writes.

mod any_kind;
mod events;
mod gather;
mod nodes;
mod owners;
mod queue;
mod raw;
mod read;
mod templates;
mod watch;
mod workload;

pub(crate) use any_kind::AnyKind;
pub use gather::{Depth, gather};
pub use nodes::has_karpenter;
pub use owners::add_gone_owners;
pub(crate) use queue::local_queues;
pub(crate) use raw::Raw;
pub use watch::list_and_follow;
