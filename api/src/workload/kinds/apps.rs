//! Deployments and StatefulSets, which never finish.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    kueue::DEFAULT_POD_SET_NAME,
    workload::{
        field::Field,
        kind::{Kind, ParametersOn, Slots},
        progress::Stage,
        slot::Slot,
    },
};

pub(super) const DEPLOYMENT: Kind = Kind {
    group: "apps",
    name: "Deployment",
    plural: "deployments",
    versions: &["v1"],
    short_names: &["deploy"],
    parameters: ParametersOn::Pods,
    makes_through: &["ReplicaSet"],
    set_labels: &[],
    tally: Some(("replicas", "readyReplicas")),
    slots: |root| Ok(vec![Slot::replicated(DEFAULT_POD_SET_NAME, &root.spec()?)?]),
    selectors: own_selector,
    stage: |_| Stage::Active,
};

pub(super) const STATEFUL_SET: Kind = Kind {
    name: "StatefulSet",
    plural: "statefulsets",
    short_names: &["sts"],
    parameters: ParametersOn::Either,
    makes_through: &[],
    slots: stateful_set,
    ..DEPLOYMENT
};

fn stateful_set(root: &Field) -> Slots {
    let spec = root.spec()?;
    let mut slot = Slot::replicated(DEFAULT_POD_SET_NAME, &spec)?;
    for claim in spec.get("volumeClaimTemplates").items()? {
        slot.volumes_per_pod.push(claim.get("metadata").get("name").required()?);
    }
    Ok(vec![slot])
}

/// The selector in the object's spec.
pub(super) fn own_selector(object: &Value) -> Vec<Selector> {
    let written = LabelSelector::deserialize(&object["spec"]["selector"]).ok();
    Vec::from_iter(written.and_then(|written| Selector::try_from(written).ok()))
}
