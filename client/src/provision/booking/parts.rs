//! Splitting the pod sets into parts, one for each request. The driver treats each part as a provision of its own.

use provreq_api::v1::ProvisioningRequest;
use provreq_workload::internal::{Counting, requests_for};

use super::{
    booker::Booker,
    choice::{Policy, Selection},
    snapshot::Snapshot,
};
use crate::provision::{
    ProvisionError, checkpoint::Checkpoint, description::Description, marks, stored,
};

impl Booker<'_> {
    /// The parts in the order in which they are requested, before any alternative has changed them. `first` is
    /// the stored request of the first part, whose format decides how they are split.
    pub(super) fn parts(&self, first: Option<&ProvisioningRequest>) -> Vec<Description> {
        let whole = &self.description;
        if whole.workload.pod_sets.len() < 2 {
            return vec![whole.clone()];
        }
        if let Some(first) = first
            && let Some(parts) = stored::parts(whole, &self.as_asked_for(first), first)
        {
            return parts;
        }
        let mut parts = Vec::new();
        for sets in self.groups() {
            let name = if parts.is_empty() {
                whole.workload.name.clone()
            } else {
                marks::part_name(&whole.workload.name, &sets[0])
            };
            parts.push(whole.part(name, &sets));
        }
        if parts.is_empty() {
            parts.push(whole.clone());
        }
        parts
    }

    /// The labels that its parts have or may have had.
    pub(super) fn possible_labels(&self) -> Vec<String> {
        let workload = &self.description.workload;
        let mut names = vec![workload.name.clone()];
        if workload.pod_sets.len() > 1 {
            for set in &workload.pod_sets {
                names.push(marks::part_name(&workload.name, &set.name));
                names.push(stored::part_name(&workload.name, &set.name));
            }
        }
        names.iter().map(|name| marks::label_value(name)).collect()
    }

    /// The pod sets that share a request under every alternative. Those that the alternatives change come first.
    fn groups(&self) -> Vec<Vec<String>> {
        let mut groups = self.groups_under(0);
        for index in 1..self.alternatives.len() {
            groups = split_by(&groups, &self.groups_under(index));
        }
        groups.sort_by_key(|sets| !sets.iter().any(|set| self.is_moved_by_an_alternative(set)));
        groups
    }

    /// The pod sets that share a request under the alternative with this index.
    fn groups_under(&self, index: usize) -> Vec<Vec<String>> {
        let description = self.with_alternative(index, self.description.clone());
        requests_for(
            description.class_name(),
            &description.sets_with_pods(),
            |set: &str| self.is_moved_by_an_alternative(set),
        )
    }

    fn is_moved_by_an_alternative(&self, pod_set: &str) -> bool {
        self.alternatives
            .iter()
            .any(|alternative| alternative.changes_placement_of(pod_set))
    }

    /// The primary part, under the first alternative: the first part that has missing pods, or else the last
    /// part.
    pub(super) fn primary(&self, parts: &[Description]) -> Result<Description, ProvisionError> {
        for part in &parts[..parts.len() - 1] {
            let part = self.with_alternative(0, part.clone());
            if part.plan_counting(1, Counting::Missing)?.is_some() {
                return Ok(part);
            }
        }
        Ok(self.with_alternative(0, parts[parts.len() - 1].clone()))
    }

    /// The parts under the selected alternative, each with the retries and the checkpoint that its driver needs.
    pub(super) fn prepared(
        &self,
        parts: Vec<Description>,
        policy: &Policy,
        selection: &Selection,
        snapshot: &Snapshot,
    ) -> Vec<Description> {
        let mut prepared = Vec::new();
        for part in parts {
            let mut part = self.with_alternative(selection.index, part);
            let label = part.label();
            part.retry = Some(policy.retries(&label, &selection.checkpoint));
            part.checkpoint = selection.checkpoint.clone();
            if label == policy.primary {
                part.has_next_alternative = self.alternatives.len() > 1;
                // The pods that a quota has to hold are all counted before the first node is bought.
                if snapshot.latest(&label).is_none() {
                    part.all_parts = Some(
                        self.with_alternative(selection.index, self.description.clone())
                            .into(),
                    );
                }
            } else {
                part.checkpoint.uncounted = 0;
            }
            prepared.push(part);
        }
        if prepared.len() > 1 {
            let lacks_pods = |part: &&Description| {
                matches!(part.plan_counting(1, Counting::Missing), Ok(Some(_)))
            };
            let part_count = prepared.iter().filter(lacks_pods).count();
            for part in &mut prepared {
                part.part_count = part_count;
            }
        }
        prepared
    }

    pub(super) fn with_alternative(
        &self,
        index: usize,
        mut description: Description,
    ) -> Description {
        if let Some(alternative) = self.alternatives.get(index) {
            alternative.apply_to(&mut description);
        }
        description
    }

    /// All pod sets, under the request's alternative.
    fn as_asked_for(&self, request: &ProvisioningRequest) -> Description {
        let mut description = self.description.clone();
        description.checkpoint = Checkpoint::of(request);
        let name = description.checkpoint.alternative.as_ref();
        let index = self
            .alternatives
            .iter()
            .position(|alternative| Some(&alternative.name) == name);
        self.with_alternative(index.unwrap_or(0), description)
    }
}

/// Splits the groups, so that two pod sets stay together only if they are together in `others` too. A pod set
/// that is in none of `others` is dropped.
fn split_by(groups: &[Vec<String>], others: &[Vec<String>]) -> Vec<Vec<String>> {
    let mut pieces = Vec::new();
    for group in groups {
        for other in others {
            let shared: Vec<_> = group
                .iter()
                .filter(|set| other.contains(set))
                .cloned()
                .collect();
            if !shared.is_empty() {
                pieces.push(shared);
            }
        }
    }
    pieces
}
