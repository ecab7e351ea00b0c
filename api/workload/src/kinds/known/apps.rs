//! Deployments, StatefulSets and LeaderWorkerSets, which never finish.

use std::ops::Range;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use provreq_api::kueue::DEFAULT_POD_SET_NAME;
use serde::Deserialize;
use serde_json::Value;

use crate::kinds::{
    error::WorkloadError,
    exclusive::{Exclusive, last_groups},
    field::Field,
    kind::{Kind, ParametersOn, Slots, TemplateAt},
    progress::{Tally, reported, unsigned},
    slot::{Claim, Slot},
};

/// LeaderWorkerSet's webhook refuses a pod with this label unless one of its StatefulSets has made it.
pub const LEADER_WORKER_SET_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";

pub(super) const DEPLOYMENT: Kind = Kind {
    short_names: &["deploy"],
    can_be_held: |_| false,
    parameters: ParametersOn::Pods,
    label_prefixes: &["pod-template-hash"],
    tally: Some(("replicas", "readyReplicas")),
    slots: replicas,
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
    can_be_held: |_| false,
    parameters: ParametersOn::Either,
    label_prefixes: &["leaderworkerset.sigs.k8s.io/"],
    slots: leaders_and_workers,
    ..Kind::new("leaderworkerset.x-k8s.io", "LeaderWorkerSet")
        .name_label(LEADER_WORKER_SET_LABEL)
        .makes_through(&[STATEFUL_SET.name])
        .outlives_booking()
};

fn replicas(kind: &Kind, root: &Field) -> Slots {
    let claims = Claim::of_templates(&root.descend("spec.volumeClaimTemplates"))?;
    let complete = |slot| Slot {
        claims: claims[..].into(),
        running: running(root, 1),
        ..slot
    };
    Ok(kind.listed_slots(root)?.into_iter().map(complete).collect())
}

fn leaders_and_workers(_: &Kind, root: &Field) -> Slots {
    let spec = root.spec()?;
    let group = spec.get("leaderWorkerTemplate").object()?;
    let size = group.get("size").count()?.unwrap_or(1).max(1);
    let claims = Claim::of_templates(&group.get("volumeClaimTemplates"))?;
    let slot = |name, members: Range<i32>, key| -> Result<Slot, WorkloadError> {
        let pods_in_each = members.end - members.start;
        let slot = Slot::new(
            name,
            spec.get("replicas").times(pods_in_each)?,
            &group.get(key),
        );
        Ok(Slot {
            claims: claims[..].into(),
            running: running(root, pods_in_each),
            exclusive: exclusive_rules(root, size, &members)?,
            ..slot
        })
    };
    if !group.get("leaderTemplate").is_set() {
        return Ok(vec![slot(DEFAULT_POD_SET_NAME, 0..size, "workerTemplate")?]);
    }
    let leader = slot("leader", 0..1, "leaderTemplate")?
        .label("leaderworkerset.sigs.k8s.io/worker-index", "0");
    Ok(vec![leader, slot("worker", 1..size, "workerTemplate")?])
}

/// The rules for the pods at these positions in each group of `size`. The leader is at 0.
fn exclusive_rules(
    root: &Field,
    size: i32,
    members: &Range<i32>,
) -> Result<Vec<Exclusive>, WorkloadError> {
    let replicas = 0..root.descend("spec.replicas").times(1)?;
    let topology = |key: &str| {
        let annotations = &root.value["metadata"]["annotations"];
        annotations[format!("leaderworkerset.sigs.k8s.io/{key}")].as_str()
    };
    let mut rules = Vec::new();
    if let Some(topology) = topology("exclusive-topology") {
        let pods = members.end - members.start;
        rules.push(Exclusive {
            topology: topology.into(),
            label: "leaderworkerset.sigs.k8s.io/group-key",
            is_across_namespaces: false,
            labels_all_pods: false,
            are_pods_alone: size == 1,
            groups: last_groups(replicas.clone().map(|index| (index.to_string(), pods))),
        });
    }

    let policy = root.descend("spec.leaderWorkerTemplate.subGroupPolicy");
    let length = policy.get("subGroupSize").count()?.filter(|pods| *pods > 0);
    let Some((topology, length)) = topology("subgroup-exclusive-topology").zip(length) else {
        return Ok(rules);
    };
    // Where the workers alone fill the subgroups, the leader is one more in the first.
    let extra = i32::from((size - 1) % length == 0);
    let subgroup_of = |position: i32| (position - extra).max(0) / length;
    let start_of = |subgroup: i32| match subgroup {
        0 => 0,
        _ => subgroup.saturating_mul(length).saturating_add(extra),
    };
    let is_leader_apart = policy.value["subGroupPolicyType"] == "LeaderExcluded";
    let members = members.start.max(i32::from(is_leader_apart))..members.end;
    if members.is_empty() {
        return Ok(rules);
    }
    let of_replica = |replica| {
        let members = members.clone();
        (subgroup_of(members.start)..=subgroup_of(members.end - 1)).map(move |subgroup| {
            let start = start_of(subgroup).max(members.start);
            let end = start_of(subgroup + 1).min(members.end);
            (format!("{replica}-{subgroup}"), end - start)
        })
    };
    rules.push(Exclusive {
        topology: topology.into(),
        label: "leaderworkerset.sigs.k8s.io/subgroup-key",
        is_across_namespaces: false,
        labels_all_pods: false,
        are_pods_alone: false,
        groups: last_groups(replicas.flat_map(of_replica)),
    });
    Ok(rules)
}

fn running(root: &Field, pods_in_each: i32) -> Tally {
    let pods =
        |key: &str| reported(&root.value["status"][key]).saturating_mul(unsigned(pods_in_each));
    Tally {
        live: pods("replicas"),
        ready: pods("readyReplicas"),
    }
}

/// The selector in the object's spec.
pub(super) fn own_selector(_: &Kind, object: &Value) -> Vec<Selector> {
    let written = LabelSelector::deserialize(&object["spec"]["selector"]).ok();
    Vec::from_iter(written.and_then(|written| Selector::try_from(written).ok()))
}
