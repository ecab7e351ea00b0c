//! kubectl commands that unblock a workload. Each function returns `None` if it cannot build the command, or if the
//! command would do harm.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;
use provreq_api::{internal::format_quantity, kueue::QUEUE_LABEL};
use serde_json::{Value, json};

use crate::{
    diagnose::{
        kueue_objects::{ClusterQueue, ResourceGroup},
        quota::AdmissionUnit,
        usage::needed_groups,
    },
    finding::Kubectl,
    inventory::{self, Inventory, items, members, text},
};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Deletes a Workload so that Kueue creates a new one. That is unsafe if the Workload stands for pods, because Kueue
/// would delete those for good.
pub(super) fn delete_workload(workload: &Value) -> Option<Kubectl> {
    let owners = items(&workload["metadata"]["ownerReferences"]);
    let stands_for_pods = |owner: &Value| {
        matches!(
            text(&owner["kind"]),
            "Pod" | "StatefulSet" | "LeaderWorkerSet"
        )
    };
    let is_safe = !owners.is_empty() && !owners.iter().any(stands_for_pods);
    is_safe.then(|| Kubectl::on("delete", workload))
}

pub(super) fn change_queue(subject: &Value, queue: &str) -> Option<Kubectl> {
    let label = format!("{QUEUE_LABEL}={queue}");
    is_job(subject).then(|| {
        Kubectl::on("label", subject)
            .word(label)
            .word("--overwrite")
    })
}

pub(super) fn admit_namespace(queue: ClusterQueue, namespace: &str) -> Option<Kubectl> {
    let selector = &queue.0["spec"]["namespaceSelector"];
    if selector.is_null() {
        let only_this = json!({ "matchLabels": { NAME_LABEL: namespace } });
        return Some(Kubectl::merge_patch(
            queue.0,
            &json!({ "spec": { "namespaceSelector": only_this } }),
        ));
    }
    if !items(&selector["matchExpressions"]).is_empty()
        || !selector["matchLabels"][NAME_LABEL].is_null()
    {
        return None;
    }
    let labels =
        members(&selector["matchLabels"]).map(|(key, value)| format!("{key}={}", text(value)));
    // Without --overwrite, kubectl refuses to take the namespace from another queue.
    Some(
        Kubectl::new("label")
            .named("namespace", [namespace])
            .word("--")
            .words(labels),
    )
}

/// Gives the queue just enough for the Workload, in the first flavor of each group that suits it.
pub(super) fn raise_quota<'a>(
    all: &Inventory<'a>,
    queue: ClusterQueue<'a>,
    workload: &'a Value,
) -> Option<Kubectl> {
    let unit = AdmissionUnit::of(all, workload);
    let totals = unit.totals(all);
    let mut operations = Vec::new();
    for group in needed_groups(queue, &totals) {
        let flavor = *unit.flavors_in(all, group).first()?;
        for (resource, needed) in totals.iter().filter(|(resource, _)| group.covers(resource)) {
            if flavor.nominal(resource)? < *needed {
                let path = format!("{}/nominalQuota", flavor.pointer_to(resource)?);
                operations.push(
                    json!({ "op": "replace", "path": path, "value": format_quantity(*needed) }),
                );
            }
        }
    }
    (!operations.is_empty()).then(|| Kubectl::json_patch(queue.0, operations))
}

/// Adds each resource that the queue lacks to the first group that the Workload needs, with just enough for it.
pub(super) fn cover_resources<'a>(
    all: &Inventory<'a>,
    queue: ClusterQueue<'a>,
    workload: &'a Value,
) -> Option<Kubectl> {
    let unit = AdmissionUnit::of(all, workload);
    let mut totals = unit.totals(all);
    let group = needed_groups(queue, &totals)
        .first()
        .copied()
        .or(queue.groups().next())?;
    totals.retain(|resource, _| !queue.groups().any(|group| group.covers(resource)));
    (!totals.is_empty()).then(|| Kubectl::json_patch(queue.0, additions(group, &totals)))
}

fn additions(group: ResourceGroup, totals: &BTreeMap<&str, i128>) -> Vec<Value> {
    let mut operations = Vec::new();
    for (resource, needed) in totals {
        let path = format!("{}/coveredResources/-", group.pointer());
        operations.push(json!({ "op": "add", "path": path, "value": resource }));
        for flavor in group.flavors() {
            let path = format!("{}/resources/-", flavor.pointer());
            let quota = json!({ "name": resource, "nominalQuota": format_quantity(*needed) });
            operations.push(json!({ "op": "add", "path": path, "value": quota }));
        }
    }
    operations
}

/// Adds a toleration to a Job. The server allows this only while the Job is suspended and has no start time.
pub(super) fn tolerate(subject: &Value, taint: &Taint) -> Option<Kubectl> {
    if !is_job(subject) || !subject["status"]["startTime"].is_null() {
        return None;
    }
    let mut tolerations = items(&subject["spec"]["template"]["spec"]["tolerations"]).to_vec();
    tolerations.push(json!({ "key": taint.key, "operator": "Exists", "effect": taint.effect }));
    let template = json!({ "spec": { "tolerations": tolerations } });
    Some(Kubectl::merge_patch(
        subject,
        &json!({ "spec": { "template": template } }),
    ))
}

fn is_job(subject: &Value) -> bool {
    inventory::type_of(subject) == ("batch", "Job")
}
