//! CapacityBuffer: spare room that an autoscaler keeps, so that new pods need not wait for nodes.
//!
//! ```
//! use provreq_api::buffer::{SizeRule, State, v1beta1::CapacityBuffer};
//!
//! let buffer = CapacityBuffer::builder("spare").scalable("apps", "Deployment", "web").percentage(25).build();
//! assert_eq!(buffer.size(&Default::default(), Some(10), SizeRule::Current)?, 3);
//! assert_eq!(buffer.state().state, State::Unnoticed);
//! # Ok::<(), provreq_api::buffer::SizeError>(())
//! ```

mod builder;
pub(crate) mod size;
mod state;

pub use builder::BufferBuilder;
pub use size::{SizeError, SizeRule};
pub use state::{State, StateDetail};

pub use crate::types::buffer::{ACTIVE_CAPACITY, v1alpha1, v1beta1};

/// GKE's strategy that keeps the spare nodes suspended.
pub const GKE_STANDBY_CAPACITY: &str = "buffer.gke.io/standby-capacity";

/// The condition for whether the buffer's pod and size could be worked out.
pub const READY_FOR_PROVISIONING: &str = "ReadyForProvisioning";
/// The condition for whether the autoscaler counts the buffer's pods. True does not mean that they fit.
pub const PROVISIONING: &str = "Provisioning";
/// The condition for whether a ResourceQuota has made the buffer smaller.
pub const LIMITED_BY_QUOTAS: &str = "LimitedByQuotas";

/// Reasons that Cluster Autoscaler and Karpenter are known to give. There are others.
pub mod reasons {
    /// With ReadyForProvisioning=True.
    pub const ATTRIBUTES_SET_SUCCESSFULLY: &str = "AttributesSetSuccessfully";
    /// With Provisioning=True.
    pub const FAKE_PODS_INJECTED: &str = "FakePodsInjected";
    /// With Provisioning=False: the size is 0.
    pub const BUFFER_IS_EMPTY: &str = "BufferIsEmpty";
    /// With LimitedByQuotas, whatever its status.
    pub const RESOURCE_QUOTAS_ALLOCATED: &str = "ResourceQuotasAllocated";
    /// From Karpenter, with ReadyForProvisioning=True.
    pub const RESOLVED: &str = "Resolved";
    /// From Karpenter, with Provisioning=True. It counts nodes that are only launching.
    pub const FITS_EXISTING_CAPACITY: &str = "FitsExistingCapacity";
    /// From Karpenter, with Provisioning=False. The message says for how many pods it has found no place.
    pub const REQUIRES_NEW_CAPACITY: &str = "RequiresNewCapacity";
    /// From Karpenter, with Provisioning=False: the size is 0.
    pub const BUFFER_EMPTY: &str = "BufferEmpty";
    /// From Karpenter, with Provisioning=False. It follows ReadyForProvisioning, a little later.
    pub const NOT_READY_FOR_PROVISIONING: &str = "NotReadyForProvisioning";
}
