//! For how many pods a buffer keeps room.

use k8s_openapi::api::core::v1::PodSpec;

use super::v1beta1::CapacityBuffer;
use crate::resources::{QuantityError, Resources, amounts::Amounts, pod::all_requirements_mut};

/// How an autoscaler combines `replicas` and `percentage`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SizeRule {
    /// The larger of the two, with the share rounded up.
    #[default]
    Current,
    /// As in Cluster Autoscaler 1.36: the smaller, with the share rounded down.
    Autoscaler136,
    /// As [`Current`](Self::Current), but what gives no size is ignored: limits on nothing that the pod requests, and a
    /// share of 0. With nothing left the size is 0. A container's limit does not stand in for its request.
    Karpenter,
}

/// Why a buffer has no size.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SizeError {
    /// Nothing in the spec gives one.
    #[error(
        "the buffer has no size; give it replicas, limits, or a percentage of a scalable object"
    )]
    NotGiven,
    /// It depends on the scalable object's replicas, which were not passed.
    #[error("the size is a percentage, so it needs the replicas of the scalable object")]
    ReplicasNeeded,
    /// The limits name nothing that the pod requests.
    #[error("the limits name none of the resources that the pod requests")]
    UnrelatedLimits,
    /// A limit, or one of the pod's requests, is malformed.
    #[error(transparent)]
    Quantity(#[from] QuantityError),
}

impl CapacityBuffer {
    /// For how many copies of `pod` the buffer asks for room. A ResourceQuota may lower that.
    ///
    /// `scalable_replicas` is the number of replicas of the object in `scalableRef`, if there is one.
    ///
    /// # Errors
    ///
    /// If the autoscaler would find no size either, or if it needs `scalable_replicas` and that is `None`.
    pub fn size(
        &self,
        pod: &PodSpec,
        scalable_replicas: Option<i32>,
        rule: SizeRule,
    ) -> Result<i32, SizeError> {
        let replicas = self.spec.replicas.map(i128::from);
        let share = self.share(scalable_replicas, rule)?;
        let size = match rule {
            SizeRule::Current => {
                let wanted = larger(replicas, share);
                smaller(wanted, self.cap(pod)?).ok_or(SizeError::NotGiven)?
            }
            SizeRule::Autoscaler136 => {
                let wanted = smaller(replicas, share);
                smaller(wanted, self.cap(pod)?).ok_or(SizeError::NotGiven)?
            }
            SizeRule::Karpenter => {
                let wanted = larger(replicas, share.filter(|share| *share > 0));
                let cap = match self.cap(&without_limits(pod)) {
                    Err(SizeError::UnrelatedLimits) => None,
                    cap => cap?,
                };
                smaller(wanted, cap).unwrap_or(0)
            }
        };
        Ok(size.max(0).try_into().unwrap_or(i32::MAX))
    }

    /// How many pods `percentage` comes to. `None` if the buffer has no percentage, or no scalable object.
    fn share(
        &self,
        scalable_replicas: Option<i32>,
        rule: SizeRule,
    ) -> Result<Option<i128>, SizeError> {
        let (Some(percentage), Some(_)) = (self.spec.percentage, &self.spec.scalable_ref) else {
            return Ok(None);
        };
        let hundredths = i128::from(percentage)
            * i128::from(scalable_replicas.ok_or(SizeError::ReplicasNeeded)?);
        Ok(Some(match rule {
            SizeRule::Current | SizeRule::Karpenter => (hundredths + 99) / 100,
            SizeRule::Autoscaler136 => hundredths / 100,
        }))
    }

    /// How many pods fit in the limits.
    fn cap(&self, pod: &PodSpec) -> Result<Option<i128>, SizeError> {
        let Some(limits) = &self.spec.limits else {
            return Ok(None);
        };
        let limits = Resources::parse(limits)?;
        let requests = Resources::of_pod(pod)?;
        let mut cap = None;
        for (name, request) in requests.nanos() {
            if request > 0
                && let Some(limit) = limits.amount(name)
            {
                let pods = limit / request;
                if pods >= 0 {
                    cap = smaller(cap, Some(pods));
                }
            }
        }
        if cap.is_none() {
            return Err(SizeError::UnrelatedLimits);
        }
        Ok(cap)
    }
}

/// The smaller of those that are set.
fn smaller(a: Option<i128>, b: Option<i128>) -> Option<i128> {
    [a, b].into_iter().flatten().min()
}

/// The larger of those that are set.
fn larger(a: Option<i128>, b: Option<i128>) -> Option<i128> {
    [a, b].into_iter().flatten().max()
}

/// The pod as Karpenter counts it.
pub fn without_limits(pod: &PodSpec) -> PodSpec {
    let mut pod = pod.clone();
    for resources in all_requirements_mut(&mut pod) {
        resources.limits = None;
    }
    pod
}
