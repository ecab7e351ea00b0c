//! Deployments, StatefulSets and LeaderWorkerSets, which never finish.

use std::ops::Range;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use provreq_api::kueue::DEFAULT_POD_SET_NAME;
use serde::Deserialize;
use serde_json::Value;

use crate::kinds::{
    error::WorkloadError,
    exclusive::{ExclusivePlacement, last_groups},
    field::Field,
    kind::{Kind, ParametersOn, PodSetInfos, TemplateAt},
    pod_set_info::{Claim, PodSetInfo},
    progress::{StatusCounts, reported, unsigned},
};

/// LeaderWorkerSet's webhook refuses a pod with this label unless one of its StatefulSets has made it.
pub const LEADER_WORKER_SET_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";

const EXCLUSIVE_ANNOTATION: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";
const SUBGROUP_EXCLUSIVE_ANNOTATION: &str =
    "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology";

pub(super) const DEPLOYMENT: Kind = Kind {
    short_names: &["deploy"],
    can_be_suspended: |_| false,
    parameters: ParametersOn::Pods,
    label_prefixes: &["pod-template-hash"],
    status_counts: Some(("replicas", "readyReplicas")),
    read_pod_sets: replicas,
    selectors: own_selector,
    ..Kind::new("apps", "Deployment")
        .templates(&[
            TemplateAt::new(DEFAULT_POD_SET_NAME, "spec.template").replicas("spec.replicas")
        ])
        .makes_through(&["ReplicaSet"])
        .outlives_booking()
};

pub(super) const STATEFUL_SET: Kind = Kind {
    name: "StatefulSet",
    short_names: &["sts"],
    parameters: ParametersOn::Either,
    makes_through: &[],
    label_prefixes: &[
        "controller-revision-hash",
        "statefulset.kubernetes.io/",
        "apps.kubernetes.io/pod-index",
    ],
    ..DEPLOYMENT
};

pub(super) const LEADER_WORKER_SET: Kind = Kind {
    short_names: &["lws"],
    can_be_suspended: |_| false,
    parameters: ParametersOn::Either,
    label_prefixes: &["leaderworkerset.sigs.k8s.io/"],
    read_pod_sets: leaders_and_workers,
    ..Kind::new("leaderworkerset.x-k8s.io", "LeaderWorkerSet")
        .name_label(LEADER_WORKER_SET_LABEL)
        .makes_through(&[STATEFUL_SET.name])
        .outlives_booking()
};

fn replicas(kind: &Kind, root: &Field) -> PodSetInfos {
    let claims = Claim::of_templates(&root.descend("spec.volumeClaimTemplates"))?;
    let mut infos = kind.listed_pod_sets(root)?;
    for info in &mut infos {
        info.claims = claims.as_slice().into();
        info.running = running(root, 1);
    }
    Ok(infos)
}

fn leaders_and_workers(_: &Kind, root: &Field) -> PodSetInfos {
    let group = root.spec()?.get("leaderWorkerTemplate").object()?;
    let size = group.get("size").count()?.unwrap_or(1).max(1);
    let claims = Claim::of_templates(&group.get("volumeClaimTemplates"))?;
    let leader_template = group.get("leaderTemplate");
    let worker_template = group.get("workerTemplate");
    let mut infos = if leader_template.is_set() {
        let leader = group_members(root, "leader", &leader_template, size, 0..1)?
            .label("leaderworkerset.sigs.k8s.io/worker-index", "0");
        let workers = group_members(root, "worker", &worker_template, size, 1..size)?;
        vec![leader, workers]
    } else {
        // Without a template of its own, the leader uses the workers'.
        vec![group_members(
            root,
            DEFAULT_POD_SET_NAME,
            &worker_template,
            size,
            0..size,
        )?]
    };
    for info in &mut infos {
        info.claims = claims.as_slice().into();
    }
    Ok(infos)
}

/// The pod set of the pods at these `indexes` in each group of `size` pods. The leader has index 0.
fn group_members(
    root: &Field,
    name: &str,
    template: &Field,
    size: i32,
    indexes: Range<i32>,
) -> Result<PodSetInfo, WorkloadError> {
    let pods_in_each = indexes.end - indexes.start;
    let count = root.descend("spec.replicas").times(pods_in_each)?;
    let mut info = PodSetInfo::new(name, count, template);
    info.running = running(root, pods_in_each);

    let replicas = root.descend("spec.replicas").times(1)?;
    let annotations = &root.value["metadata"]["annotations"];
    if let Some(topology) = annotations[EXCLUSIVE_ANNOTATION].as_str() {
        let groups = (0..replicas).map(|replica| (replica.to_string(), pods_in_each));
        info.exclusive.push(ExclusivePlacement {
            topology: topology.into(),
            label: "leaderworkerset.sigs.k8s.io/group-key",
            is_across_namespaces: false,
            labels_all_pods: false,
            are_pods_alone: size == 1,
            groups: last_groups(groups),
        });
    }
    info.exclusive
        .extend(subgroup_rule(root, replicas, size, indexes)?);
    Ok(info)
}

/// The rule that gives each subgroup a topology domain of its own, if it applies to any pod at these `indexes`.
fn subgroup_rule(
    root: &Field,
    replicas: i32,
    size: i32,
    mut indexes: Range<i32>,
) -> Result<Option<ExclusivePlacement>, WorkloadError> {
    let policy = root.descend("spec.leaderWorkerTemplate.subGroupPolicy");
    let Some(subgroup_size @ 1..) = policy.get("subGroupSize").count()? else {
        return Ok(None);
    };
    let annotations = &root.value["metadata"]["annotations"];
    let Some(topology) = annotations[SUBGROUP_EXCLUSIVE_ANNOTATION].as_str() else {
        return Ok(None);
    };
    if policy.value["subGroupPolicyType"] == "LeaderExcluded" {
        indexes.start = indexes.start.max(1);
    }
    if indexes.is_empty() {
        return Ok(None);
    }

    let subgroups = Subgroups::new(size, subgroup_size);
    // This stays lazy, because both counts can be huge and only the last few groups are kept.
    let groups = (0..replicas).flat_map(|replica| {
        subgroups
            .split(indexes.clone())
            .map(move |(subgroup, pods)| (format!("{replica}-{subgroup}"), pods))
    });
    Ok(Some(ExclusivePlacement {
        topology: topology.into(),
        label: "leaderworkerset.sigs.k8s.io/subgroup-key",
        is_across_namespaces: false,
        labels_all_pods: false,
        are_pods_alone: false,
        groups: last_groups(groups),
    }))
}

/// How LeaderWorkerSet divides the pods of one group into subgroups.
#[derive(Clone, Copy)]
struct Subgroups {
    size: i32,
    /// 1 if the workers alone fill the subgroups, so that the leader is an extra pod in the first. Otherwise 0.
    extra_in_first: i32,
}

impl Subgroups {
    fn new(group_size: i32, size: i32) -> Self {
        let workers = group_size - 1;
        Self {
            size,
            extra_in_first: i32::from(workers % size == 0),
        }
    }

    fn subgroup_of(self, index: i32) -> i32 {
        (index - self.extra_in_first).max(0) / self.size
    }

    fn first_index_of(self, subgroup: i32) -> i32 {
        if subgroup == 0 {
            return 0;
        }
        subgroup
            .saturating_mul(self.size)
            .saturating_add(self.extra_in_first)
    }

    /// Each subgroup that has some of the pods at these indexes, and how many it has.
    fn split(self, indexes: Range<i32>) -> impl DoubleEndedIterator<Item = (i32, i32)> {
        let first = self.subgroup_of(indexes.start);
        let last = self.subgroup_of(indexes.end - 1);
        (first..=last).map(move |subgroup| {
            let start = self.first_index_of(subgroup).max(indexes.start);
            let end = self.first_index_of(subgroup + 1).min(indexes.end);
            (subgroup, end - start)
        })
    }
}

fn running(root: &Field, pods_in_each: i32) -> StatusCounts {
    let status = &root.value["status"];
    let pods_in_each = unsigned(pods_in_each);
    StatusCounts {
        live: reported(&status["replicas"]).saturating_mul(pods_in_each),
        ready: reported(&status["readyReplicas"]).saturating_mul(pods_in_each),
    }
}

/// The selector in the object's spec.
pub(super) fn own_selector(_: &Kind, object: &Value) -> Vec<Selector> {
    let written = LabelSelector::deserialize(&object["spec"]["selector"]).ok();
    Vec::from_iter(written.and_then(|written| Selector::try_from(written).ok()))
}
