//! What provreq's other crates use of this one. It may change in any release.

mod amounts;

pub use amounts::{Amounts, ONE, is_device, spell};

use crate::{
    annotations::{CLASS_NAME, CONSUME_REQUEST},
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY},
};
pub use crate::{
    buffer::size::without_limits,
    kinds::{find as crd_of, storage_version},
    quota::selector::parse as parse_selector,
    request::booking_due,
    types::schema::MAX_POD_SETS,
};

/// Each annotation's key with its older spelling, the only one that autoscalers 1.30.0 and 1.30.1 read.
pub const KEYS: [(&str, &str); 2] = [
    (
        CONSUME_REQUEST,
        "cluster-autoscaler.kubernetes.io/consume-provisioning-request",
    ),
    (
        CLASS_NAME,
        "cluster-autoscaler.kubernetes.io/provisioning-class-name",
    ),
];

/// Whether it is one of Cluster Autoscaler's own two classes, whose nodes do not belong to their request.
pub fn is_upstreams(class: &str) -> bool {
    matches!(class, CHECK_CAPACITY | BEST_EFFORT_ATOMIC_SCALE_UP)
}
