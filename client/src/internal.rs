//! What generated code and the plugin use of this crate. It may change in any release.

pub use provreq_runtime::internal::*;

#[cfg(feature = "provision")]
pub use crate::{
    inspect::{Depth, add_gone_owners, gather, has_karpenter, list_and_follow},
    provision::calls::{check, withdraw},
};
