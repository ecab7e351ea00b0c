//! What is known about one workload.

use super::{
    evidence::Evidence, owners::RelatedObjects, request_case::RequestCase,
    workload_pods::WorkloadPods,
};
use crate::{
    diagnose::{Diagnosis, PodInfo},
    inventory::Entry,
};

/// A workload, with all that is known about it.
pub(super) struct WorkloadCase<'e, 'a> {
    pub evidence: &'e Evidence<'a>,
    pub related: &'e RelatedObjects<'a>,
    /// The user's own object, or Kueue's Workload if that object is not in the dump.
    pub subject: Entry<'a>,
    pub request: Option<RequestCase<'e, 'a>>,
    pub pods: Option<&'e WorkloadPods<'e>>,
    pub diagnosis: Option<Diagnosis<'e>>,
}

impl WorkloadCase<'_, '_> {
    pub fn own_pods(&self) -> &[&PodInfo] {
        self.pods.map_or(&[], |pods| &pods.pods)
    }
}
