//! Warnings for a sequence of objects that will be applied together.

use provreq_api::internal;
use serde_json::Value;

use super::{
    Code, Warning, capacity, class,
    consumers::{Consumers, Mentions},
    kueue, pods, queues,
    templates::Templates,
};
use crate::{
    diagnose::views::ClusterQueue,
    inventory::{self, Entry, Inventory, items, text},
    kinds::templates::{Holder, holders},
};

/// All warnings for objects of any kinds, in the order in which they will be applied. The result has one
/// list for each object. The objects need not be valid.
pub fn objects<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Vec<Vec<Warning>> {
    let objects: Vec<_> = objects.into_iter().collect();
    let all = Inventory::new(objects.iter().copied());
    let holders: Vec<_> = objects.iter().map(|object| holders(object)).collect();
    let mut mentions = Mentions::default();
    let mut templates = Templates::new(&all);
    for (object, holders) in objects.iter().zip(&holders) {
        mentions.add(&all, object, holders);
        templates.note_labels(object, holders);
    }

    let mut buffers = capacity::Buffers::new(&all);
    let mut consumers = Consumers::new(&all);
    let mut lists = Vec::new();
    for (position, (object, holders)) in objects.into_iter().zip(&holders).enumerate() {
        let mut warnings = Vec::from_iter(check_version(object));
        match inventory::type_of(object) {
            inventory::REQUEST => {
                warnings.extend(check_class(object));
                warnings.extend(templates.check(Entry { position, object }));
                warnings.extend(mentions.check_request(object));
            }
            inventory::CONFIG => warnings.extend(check_class(object)),
            inventory::ADMISSION_CHECK => {
                warnings.extend(kueue::check_admission_check(&all, object))
            }
            inventory::LOCAL_QUEUE => warnings.extend(queues::check_local_queue(&all, object)),
            inventory::CLUSTER_QUEUE => {
                warnings.extend(queues::check_cluster_queue(&all, ClusterQueue(object)))
            }
            inventory::BUFFER => warnings.extend(buffers.check(object)),
            inventory::QUOTA => warnings.extend(capacity::check_quota(object)),
            _ => {
                warnings.extend(check_annotations(&all, object, holders));
                warnings.extend(consumers.check(object, holders));
                warnings.extend(queues::check_workload(&all, object, holders));
            }
        }
        lists.push(warnings);
    }
    lists
}

fn check_annotations<'a>(
    all: &Inventory<'a>,
    object: &'a Value,
    holders: &[Holder<'a>],
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for holder in holders {
        warnings.extend(pods::check(holder));
        warnings.extend(kueue::check_parameters(all, object, holder));
    }
    let mut pods = holders
        .iter()
        .filter(|holder| holder.is_pod() && pods::runs_its_pods(object));
    warnings.extend(pods.find_map(|pod| kueue::check_run_duration(all, object, pod)));
    warnings
}

fn check_version(object: &Value) -> Option<Warning> {
    let (crd, version) = internal::crd_of(object)?;
    crd.spec
        .versions
        .iter()
        .find(|known| known.name == version && known.deprecated == Some(true))?;
    let mut fix = format!("use {}/{}", crd.spec.group, internal::storage_version(crd));
    if inventory::type_of(object) == inventory::QUOTA {
        fix += ", unless you run autoscaler 1.36";
    }
    Some(Warning::new(
        Code::DeprecatedVersion,
        "apiVersion",
        format!("{version} is deprecated"),
        fix,
    ))
}

fn check_class(object: &Value) -> Vec<Warning> {
    let spec = &object["spec"];
    let parameters = spec["parameters"].as_object().into_iter().flatten();
    let parameters = parameters.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    class::check(
        text(&spec["provisioningClassName"]),
        parameters,
        items(&spec["podSets"]).len(),
    )
}
