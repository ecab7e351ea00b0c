//! What is true of a booking, and of the pods that it is for. Each question has one answer here.
//!
//! Nothing here does I/O. The flow, `explain` and the plugin gather the evidence and word the result.

mod autoscaler;
mod booking;
mod census;
mod excess;
pub(crate) mod limit_ranges;
mod placement;
mod pod;
mod problem;
pub(crate) mod queue;
pub(crate) mod quota;
mod site;
#[cfg(test)]
mod tests;
pub(crate) mod usage;
mod verdict;
pub(crate) mod views;

pub(crate) use autoscaler::Autoscaler;
pub use autoscaler::KARPENTER_POOL_LABEL;
pub(crate) use booking::last_try;
pub use booking::{Booking, Ending, Requests, is_backing_off};
pub use census::{Census, Expected, Ownership};
pub use excess::{Excess, Group, excess};
pub use placement::Room;
pub(crate) use placement::Suitability;
pub use pod::Member;
pub(crate) use pod::PodState;
pub use problem::Problem;
pub(crate) use site::SEARCHED_NODES;
pub use site::Site;
pub(crate) use verdict::GKE_REQUEST_LABEL;
pub use verdict::{Diagnosis, State};
