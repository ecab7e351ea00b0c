//! What is known about a workload that Kueue has not admitted.

use serde_json::Value;

use super::evidence::Evidence;
use crate::{
    diagnose::{
        PodInfo,
        kueue_objects::{ClusterQueue, Queues},
        queue::Blocker,
    },
    finding::{Code, Finding},
};

/// A workload that Kueue holds back.
pub(super) struct BlockedWorkload<'e, 'a> {
    pub evidence: &'e Evidence<'a>,
    /// The user's own object, or the Workload if that object is not in the dump.
    pub subject: &'a Value,
    pub workload: &'a Value,
    pub pods: &'e [&'e PodInfo],
    pub blocker: &'e Blocker<'a>,
}

impl<'a> BlockedWorkload<'_, 'a> {
    /// Creates a finding that quotes Kueue's messages.
    pub fn finding_with_messages(&self, code: Code, message: impl Into<String>) -> Finding {
        let mut finding = Finding::new(code, message);
        for quoted in &self.blocker.messages {
            finding = finding.quote("Kueue", quoted);
        }
        finding
    }

    pub fn queue(&self) -> Option<ClusterQueue<'a>> {
        Queues::of(&self.evidence.all, self.workload)?.cluster
    }
}
