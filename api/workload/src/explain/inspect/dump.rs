//! The objects that a report is made from.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

/// A set of objects of any kinds. If it has no object of some kind, we do not conclude that the cluster has none.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dump {
    /// The objects, each with its `apiVersion` and `kind`. They need not be valid.
    pub objects: Vec<Value>,
    /// Whether the requests' PodTemplates were read. If so, a template that is not here is reported as missing, even
    /// if the dump has no templates at all.
    pub has_all_templates: bool,
    /// Whether the nodes were listed. If so, a dump without nodes means that the cluster has none.
    pub has_all_nodes: bool,
    /// Whether the workload's pods were listed. If so, a dump without pods means that it has none.
    pub has_all_pods: bool,
    /// Whether Kueue's Workloads were listed. If so, a dump without Workloads means that there are none.
    pub has_all_workloads: bool,
    /// When the objects were saved, if they come from a file. Whether a controller is overdue is judged as of then.
    pub saved_at: Option<Timestamp>,
    /// The nodes whose pods were listed in all namespaces.
    pub searched_nodes: Vec<String>,
    /// The uids of owners that were looked for, and do not exist.
    pub gone_owners: BTreeSet<String>,
    /// Whether a node created by Karpenter was seen. That node need not be in the dump.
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

    /// Whether requests could be listed. If so, a request that is not in the dump does not exist.
    pub(super) fn has_all_requests(&self) -> bool {
        !self
            .unread
            .iter()
            .any(|note| note.starts_with("provisioningrequests "))
    }
}
