//! Ownership among versions that a webhook converts, in which one field can have two paths.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::fields::{Shape, merge::Changes};

pub(in crate::fake) trait Versions {
    /// `None` for a version whose paths are those of the one that is written.
    fn other_shape(&self, api_version: &str) -> Option<Shape<'_>>;

    fn convert(&self, object: &Value, api_version: &str) -> Result<Value, String>;
}

/// What one write changes, in the paths of each version.
pub(super) struct Effects {
    pub own: Changes,
    pub others: BTreeMap<String, Changes>,
}

impl Effects {
    pub fn in_version(&self, api_version: &str) -> &Changes {
        self.others.get(api_version).unwrap_or(&self.own)
    }
}
