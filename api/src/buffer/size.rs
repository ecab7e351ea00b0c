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
    /// As [`Current`](Self::Current), but what gives no size is passed over: limits on nothing that the pod requests, and a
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
        let share = self.share(scalable_replicas, rule)?;
        let size = if rule == SizeRule::Karpenter {
            let wanted = self
                .spec
                .replicas
                .map(i128::from)
                .max(share.filter(|share| *share > 0));
            let cap = match self.cap(&without_limits(pod)) {
                Err(SizeError::UnrelatedLimits) => None,
                cap => cap?,
            };
            wanted.into_iter().chain(cap).min().unwrap_or(0)
        } else {
            let counts = self.spec.replicas.map(i128::from).into_iter().chain(share);
            let wanted = if rule == SizeRule::Autoscaler136 {
                counts.min()
            } else {
                counts.max()
            };
            wanted
                .into_iter()
                .chain(self.cap(pod)?)
                .min()
                .ok_or(SizeError::NotGiven)?
        };
        Ok(size.max(0).try_into().unwrap_or(i32::MAX))
    }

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
        let requested = requests.nanos().filter(|(_, amount)| *amount > 0);
        let caps = requested.filter_map(|(name, amount)| Some(limits.amount(name)? / amount));
        caps.filter(|cap| *cap >= 0)
            .min()
            .map(Some)
            .ok_or(SizeError::UnrelatedLimits)
    }
}

/// The pod as Karpenter counts it.
pub fn without_limits(pod: &PodSpec) -> PodSpec {
    let mut pod = pod.clone();
    for resources in all_requirements_mut(&mut pod) {
        resources.limits = None;
    }
    pod
}
