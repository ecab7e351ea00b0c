//! Works out the state of a booking and of the pods that it is for. Each question is answered by one function.
//!
//! Nothing here does I/O. The flow, `explain` and the plugin gather the evidence and word the result.

mod autoscaler;
mod booking;
mod diagnosis;
mod excess;
pub(crate) mod kueue_objects;
pub(crate) mod limit_ranges;
mod nodes;
mod placement;
mod pod;
mod pod_inventory;
mod problem;
pub(crate) mod queue;
pub(crate) mod quota;
#[cfg(test)]
mod tests;
pub(crate) mod usage;

pub(crate) use autoscaler::Autoscaler;
pub use autoscaler::KARPENTER_POOL_LABEL;
pub use booking::{Booking, Ending, Requests, is_backing_off};
pub(crate) use booking::{last_processed, waiting_since};
pub(crate) use diagnosis::GKE_REQUEST_LABEL;
pub use diagnosis::{Diagnosis, State};
pub use excess::{Excess, Group, excess};
pub(crate) use nodes::MAX_SEARCHED_NODES;
pub use nodes::NodesAndPods;
pub use placement::NodeInfo;
pub(crate) use placement::Suitability;
pub use pod::PodInfo;
pub(crate) use pod::PodState;
pub use pod_inventory::{Expected, Ownership, PodInventory};
pub use problem::Problem;
