//! The objects at hand.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

/// Objects of any kinds. Where there is none of a kind, nothing is concluded from that.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dump {
    /// The objects, each with its `apiVersion` and `kind`. They need not be valid.
    pub objects: Vec<Value>,
    /// Whether the requests' templates were looked for, so that one is missing even if there are no others.
    pub has_all_templates: bool,
    /// Whether the nodes were listed, so that there may really be none.
    pub has_all_nodes: bool,
    /// Whether the workload's pods were listed, so that there may really be none.
    pub has_all_pods: bool,
    /// Whether Kueue's Workloads were listed, so that there may really be none.
    pub has_all_workloads: bool,
    /// When the objects were saved, if they come from a file. Whether a controller is overdue is judged as of then.
    pub saved_at: Option<Timestamp>,
    /// The nodes of which all pods, of any namespace, are here.
    pub searched_nodes: Vec<String>,
    /// The uids of owners that were looked for, and do not exist.
    pub gone_owners: BTreeSet<String>,
    /// Whether a node of Karpenter's was seen, though it may not be here.
    pub has_karpenter: bool,
    /// What could not be read and why, as in `nodes (forbidden)`. Each report repeats it.
    pub unread: Vec<String>,
}

impl Dump {
    /// A dump of these objects.
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        Self {
            objects: objects.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Whether a request that is not here does not exist.
    pub(super) fn has_all_requests(&self) -> bool {
        !self
            .unread
            .iter()
            .any(|note| note.starts_with("provisioningrequests "))
    }
}
