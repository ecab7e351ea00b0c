//! Detects which autoscaler a cluster runs.

use provreq_api::buffer::reasons;
use serde_json::Value;

use crate::inventory::{Inventory, NODE, items, text};

/// The label that Karpenter puts on its nodes. The value is the name of the NodePool.
pub const KARPENTER_POOL_LABEL: &str = "karpenter.sh/nodepool";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Autoscaler {
    Cluster,
    Karpenter,
    Unknown,
}

impl Autoscaler {
    /// Detects Karpenter by its NodePools or node labels. Cluster Autoscaler leaves no such traces, so it is
    /// `Unknown`.
    pub fn detect(all: &Inventory) -> Self {
        let is_karpenters =
            |node: &Value| node["metadata"]["labels"][KARPENTER_POOL_LABEL].is_string();
        let has_traces = all.has_any(("karpenter.sh", "NodePool"))
            || all.all(NODE).iter().any(|node| is_karpenters(node.object));
        if has_traces {
            Self::Karpenter
        } else {
            Self::Unknown
        }
    }

    /// Returns the autoscaler that last wrote the buffer's status, or `self` if the status does not show it.
    pub fn of_buffer(self, buffer: &Value) -> Self {
        for condition in items(&buffer["status"]["conditions"]).iter().rev() {
            match text(&condition["reason"]) {
                reasons::ATTRIBUTES_SET_SUCCESSFULLY
                | reasons::FAKE_PODS_INJECTED
                | reasons::BUFFER_IS_EMPTY => return Self::Cluster,
                reasons::RESOLVED
                | reasons::FITS_EXISTING_CAPACITY
                | reasons::REQUIRES_NEW_CAPACITY
                | reasons::BUFFER_EMPTY => return Self::Karpenter,
                _ => {}
            }
        }
        self
    }
}
