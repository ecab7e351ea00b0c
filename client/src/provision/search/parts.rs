//! The provisions that a search is made of.

use provreq_api::forecast::{Counting, node_groups};

use super::{
    Search,
    choice::{Course, Position, Sight},
};
use crate::provision::{Pods, Provision, ProvisionError, description::Searching, place::Place};

impl Search {
    /// The workload's pods, as [`Provision::pods`] gives them. The cures see to the requests of all parts.
    pub fn pods(&self, selector: &str) -> Pods {
        let other_parts = self
            .parts()
            .into_iter()
            .skip(1)
            .map(|part| part.description.workload.name);
        let classes = self
            .alternatives
            .iter()
            .filter_map(|alternative| alternative.class.clone());
        self.provision
            .pods(selector)
            .of_search(other_parts.collect(), classes.collect())
    }

    /// In the order of asking, before any alternative has changed them.
    pub(super) fn parts(&self) -> Vec<Provision> {
        let whole = &self.provision.description;
        if !self.is_in_parts || whole.workload.pod_sets.is_empty() {
            return vec![self.provision.clone()];
        }
        let part = |(position, sets): (usize, Vec<String>)| {
            let mut part = self.provision.clone();
            if position > 0 {
                part.description.workload.name = format!("{}-{}", whole.workload.name, sets[0]);
            }
            for other in part
                .description
                .workload
                .pod_sets
                .iter_mut()
                .filter(|set| !sets.contains(&set.name))
            {
                part.description.forecast.leave_out(other);
            }
            part
        };
        self.groups().into_iter().enumerate().map(part).collect()
    }

    /// The pod sets that need the same nodes under every alternative, in the order that the first gives.
    fn groups(&self) -> Vec<Vec<String>> {
        let under = |rank| {
            node_groups(
                &self
                    .under(rank, self.provision.clone())
                    .description
                    .workload
                    .pod_sets,
            )
        };
        let split = |groups: Vec<Vec<String>>, others: Vec<Vec<String>>| {
            let shared = |group: &Vec<String>, other: &Vec<String>| {
                group
                    .iter()
                    .filter(|set| other.contains(set))
                    .cloned()
                    .collect::<Vec<_>>()
            };
            let pieces = groups
                .iter()
                .flat_map(|group| others.iter().map(move |other| shared(group, other)));
            pieces.filter(|piece| !piece.is_empty()).collect()
        };
        (1..self.alternatives.len())
            .map(under)
            .fold(under(0), split)
    }

    /// Checks the description under every alternative, so that a mistake does not wait for its turn. Returns the first
    /// part that needs capacity, or else the first, under the first alternative.
    pub(super) fn checked_lead(&self) -> Result<Provision, ProvisionError> {
        let sets = &self.provision.description.workload.pod_sets;
        for (rank, alternative) in self.alternatives.iter().enumerate() {
            let bad = |problem| {
                Err(ProvisionError::BadAlternative {
                    name: alternative.name.clone(),
                    problem,
                })
            };
            if self.alternatives[..rank]
                .iter()
                .any(|earlier| earlier.name == alternative.name)
            {
                return bad("is given twice".into());
            }
            let is_unknown =
                |name: &&String| !sets.is_empty() && sets.iter().all(|set| set.name != **name);
            if let Some(unknown) = alternative.pod_sets.iter().find(is_unknown) {
                return bad(format!(
                    "is for the pod set {unknown:?}, which the workload lacks"
                ));
            }
        }
        let mut with_pods = Vec::new();
        for part in self.parts() {
            for rank in 0..self.alternatives.len().max(1) {
                let part = self.under(rank, part.clone());
                if part
                    .description
                    .plan_counting(1, Counting::Lacking)?
                    .is_some()
                    && with_pods.is_empty()
                {
                    with_pods.push(part);
                }
            }
        }
        Ok(with_pods
            .pop()
            .unwrap_or_else(|| self.under(0, self.provision.clone())))
    }

    /// The parts as they are to be stepped.
    pub(super) fn parts_at(
        &self,
        course: &Course,
        position: &Position,
        sight: &Sight,
    ) -> Vec<Provision> {
        let bookmarked = sight.bookmark.as_ref().map(Place::of_bookmark);
        let bookmarked = bookmarked.filter(|place| place.alternative == position.place.alternative);
        let placed = |part: Provision| {
            let mut part = self.under(position.rank, part);
            let label = part.description.label();
            let shared = position.place.clone();
            let place = match sight
                .of_part(&label)
                .first()
                .map(|request| Place::of(request))
            {
                Some(own) => Place {
                    alternative: shared.alternative,
                    ..own
                },
                None if label == course.lead => shared,
                None if let Some(own) = bookmarked
                    .as_ref()
                    .filter(|it| it.part.as_ref() == Some(&label)) =>
                {
                    own.clone()
                }
                None => Place {
                    repeats: 0,
                    uncounted: 0,
                    read_from: 0,
                    ..shared
                },
            };
            part.description.retry = Some(course.retries(&place));
            part.description.searching = Some(Searching {
                label: self.provision.description.label(),
                place,
                has_next_alternative: position.rank + 1 < self.alternatives.len(),
            });
            part
        };
        self.parts().into_iter().map(placed).collect()
    }

    fn under(&self, rank: usize, mut part: Provision) -> Provision {
        if let Some(alternative) = self.alternatives.get(rank) {
            alternative.apply_to(&mut part.description);
        }
        part
    }
}
