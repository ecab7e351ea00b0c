//! Whether a request is still one for the workload as it is now.

use std::fmt;

use provreq_api::{diagnose::Excess, kueue::Plan, v1::ProvisioningRequest};

use super::marks;

/// Whether the current request has room for the pod sets as they are now. It displays as one line.
///
/// A request cannot be edited, so a workload that changes after it has started may outgrow it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// It is for these pods, or for more of them. This is also the answer when none needs capacity.
    Covered,
    /// A pod set has grown, or is new.
    #[non_exhaustive]
    MorePods {
        /// The set's name. Of merged sets, the first.
        pod_set: String,
        /// How many pods it has now.
        wanted: i32,
        /// How many the request is for.
        booked: i32,
    },
    /// A set's pods now have other requests, node selectors, affinities, tolerations, resource claims or
    /// another runtime class. A request that the first release made does not show this.
    #[non_exhaustive]
    OtherPods {
        /// The set's name. Of merged sets, the first.
        pod_set: String,
    },
    /// There is no request to compare with.
    NoRequest,
}

impl Coverage {
    /// The plan must be that of the request's attempt.
    pub(super) fn of(plan: &Plan, request: &ProvisioningRequest) -> Self {
        let booked_sets = &request.spec.pod_sets;
        for (position, (wanted, planned)) in plan
            .request
            .spec
            .pod_sets
            .iter()
            .zip(&plan.pod_sets)
            .enumerate()
        {
            let pod_set = planned.sources.first().cloned().unwrap_or_default();
            let found = booked_sets
                .iter()
                .position(|booked| booked.pod_template_ref == wanted.pod_template_ref);
            let booked = found.map_or(0, |found| booked_sets[found].count);
            let [needed, held] =
                [wanted.count, booked].map(|count| usize::try_from(count).unwrap_or_default());
            if Excess::in_pods(needed, held) > 0 {
                return Self::MorePods {
                    pod_set,
                    wanted: wanted.count,
                    booked,
                };
            }
            let booked_needs = found.and_then(|found| marks::needs(request, found));
            if booked_needs.is_some() && booked_needs != marks::needs(&plan.request, position) {
                return Self::OtherPods { pod_set };
            }
        }
        Self::Covered
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Covered => f.write_str("the request covers the pod sets"),
            Self::MorePods {
                pod_set,
                wanted,
                booked,
            } => {
                write!(
                    f,
                    "pod set {pod_set:?} has grown to {wanted}, and the request is for {booked}"
                )
            }
            Self::OtherPods { pod_set } => {
                write!(
                    f,
                    "pod set {pod_set:?} now needs other nodes than the request is for"
                )
            }
            Self::NoRequest => f.write_str("there is no request"),
        }
    }
}
