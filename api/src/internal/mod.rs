//! What provreq's other crates use of this one. It may change in any release.

use crate::classes::{BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY};
pub use crate::{
    annotations::keys::{ANNOTATION_KEYS, CLASS_KEYS, REQUEST_KEYS},
    buffer::size::without_limits,
    kinds::{find as crd_of, storage_version},
    quota::selector::parse as parse_selector,
    request::booking_due,
    resources::{
        amounts::Amounts,
        pod::{all_containers, all_containers_mut, all_requirements_mut},
        units::{ONE, format_quantity, is_device},
    },
    types::schema::MAX_POD_SETS,
};

/// Whether it is one of Cluster Autoscaler's own two classes, whose nodes do not belong to their request.
pub fn is_autoscaler_class(class: &str) -> bool {
    matches!(class, CHECK_CAPACITY | BEST_EFFORT_ATOMIC_SCALE_UP)
}
