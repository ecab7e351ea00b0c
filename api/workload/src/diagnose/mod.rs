//! What is true of a booking, and of the pods that it is for. Each question has one answer here.
//!
//! Nothing here does I/O. The flow, `explain` and the plugin gather the evidence and word the result.

mod autoscaler;
mod booking;
mod census;
mod excess;
mod obstacle;
mod placement;
mod pod;
pub(crate) mod queue;
pub(crate) mod quota;
mod site;
#[cfg(test)]
mod tests;
mod verdict;
pub(crate) mod views;

pub(crate) use autoscaler::Autoscaler;
pub use autoscaler::KARPENTER_POOL_LABEL;
pub use booking::{Booking, Ending, Requests, is_backing_off};
pub use census::{Census, Expected, Ownership};
pub use excess::{Excess, Group, excess};
pub use obstacle::{Names, Obstacle};
pub use placement::Room;
pub(crate) use placement::Suitability;
pub use pod::Member;
pub(crate) use pod::PodState;
pub(crate) use site::SEARCHED_NODES;
pub use site::{Inquiry, Site};
pub use verdict::{Diagnosis, State};
