//! Deployments, StatefulSets and LeaderWorkerSets, which never finish.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    kueue::DEFAULT_POD_SET_NAME,
    workload::{
        error::WorkloadError,
        field::Field,
        kind::{Kind, ParametersOn, Slots, TemplateAt},
        progress::{Tally, reported, unsigned},
        slot::{Claim, Slot},
    },
};

pub(super) const DEPLOYMENT: Kind = Kind {
    short_names: &["deploy"],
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
    parameters: ParametersOn::Either,
    label_prefixes: &["leaderworkerset.sigs.k8s.io/"],
    slots: leaders_and_workers,
    ..Kind::new("leaderworkerset.x-k8s.io", "LeaderWorkerSet")
        .name_label("leaderworkerset.sigs.k8s.io/name")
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
    let is_exclusive =
        root.value["metadata"]["annotations"]["leaderworkerset.sigs.k8s.io/exclusive-topology"]
            .is_string();
    let hidden_rule = (is_exclusive && spec.get("replicas").times(1)? > 1)
        .then_some("leaderworkerset.sigs.k8s.io/group-key");
    let slot = |name, pods_in_each, key| -> Result<Slot, WorkloadError> {
        let slot = Slot::new(
            name,
            spec.get("replicas").times(pods_in_each)?,
            &group.get(key),
        );
        Ok(Slot {
            claims: claims[..].into(),
            running: running(root, pods_in_each),
            hidden_rule,
            ..slot
        })
    };
    if !group.get("leaderTemplate").is_set() {
        return Ok(vec![slot(DEFAULT_POD_SET_NAME, size, "workerTemplate")?]);
    }
    let leader =
        slot("leader", 1, "leaderTemplate")?.label("leaderworkerset.sigs.k8s.io/worker-index", "0");
    Ok(vec![leader, slot("worker", size - 1, "workerTemplate")?])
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
