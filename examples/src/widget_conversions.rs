//! The conversions of [`widgets`](crate::widgets) that the generator cannot work out.

use crate::widgets::{v1, v1alpha1};

pub(crate) fn seconds_to_timeout(seconds: i32) -> v1::Timeout {
    v1::Timeout { seconds }
}

pub(crate) fn timeout_to_seconds(timeout: v1::Timeout) -> i32 {
    timeout.seconds
}

impl From<v1alpha1::Part> for v1::Part {
    fn from(part: v1alpha1::Part) -> Self {
        Self {
            name: part.path.join("/"),
        }
    }
}

impl From<v1::Part> for v1alpha1::Part {
    fn from(part: v1::Part) -> Self {
        Self {
            path: part.name.split('/').map(Into::into).collect(),
        }
    }
}
