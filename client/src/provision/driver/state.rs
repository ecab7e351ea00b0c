//! What the driver remembers during one call.

use std::collections::BTreeSet;

use provreq_api::v1::ProvisioningRequest;
use provreq_workload::lint::Finding;

use super::spans::Spans;
use crate::provision::{clients::Clients, description::Description, observed::Observed, stored};

/// How many calls that do not depend on each other are made at once.
pub(super) const MAX_CONCURRENT_CALLS: usize = 16;

/// Creates, checks and deletes the attempts of one part of a provision.
pub(in crate::provision) struct Driver<'a> {
    pub(super) clients: &'a Clients,
    pub(super) description: &'a Description,
    pub(super) observed: Observed,
    /// The resource versions that a failed delete has shown to be outdated. The server's cache may still list
    /// them.
    pub(super) outdated_versions: BTreeSet<String>,
    /// The warnings from creating templates.
    pub(super) warnings: Vec<Finding>,
    pub(super) spans: Spans,
}

impl<'a> Driver<'a> {
    pub fn new(clients: &'a Clients, description: &'a Description) -> Self {
        Self {
            clients,
            description,
            observed: Observed::default(),
            outdated_versions: BTreeSet::new(),
            warnings: Vec::new(),
            spans: Spans::new(description),
        }
    }

    /// All that is known to be wrong with a request.
    pub fn warnings(&self, request: &ProvisioningRequest) -> Vec<Finding> {
        [
            stored::warnings(self.description, request),
            self.warnings.clone(),
        ]
        .concat()
    }

    pub(super) fn warn(&mut self, warning: Finding) {
        if !self.warnings.contains(&warning) {
            tracing::warn!("{warning}");
            self.warnings.push(warning);
        }
    }
}
