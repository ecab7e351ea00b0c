//! What will go wrong with a plan. The flow and the plugin give the same warnings.

use provreq_api::{classes::GKE_QUEUED_PROVISIONING, internal::Amounts, resources::Resources};
use serde_json::{Value, json};

use crate::{
    finding::{Code, Warning},
    lint,
    plan::{
        Plan, PlannedPodSet,
        forecast::{Forecast, SetForecast},
        labels,
    },
};

impl Forecast {
    /// The warnings about the planned objects. Their paths are in those.
    pub fn of_plan(plan: &Plan) -> Vec<Warning> {
        let objects: Vec<Value> = plan
            .templates()
            .map(|template| json!(template))
            .chain([json!(plan.request)])
            .collect();
        let mut warnings: Vec<_> = lint::objects(&objects).into_iter().flatten().collect();
        let Some(resource) = accelerator_of_some(plan) else {
            return warnings;
        };
        let is_about_sets = |warning: &&mut Warning| {
            matches!(
                warning.code,
                Code::MultiplePodSets | Code::SeveralNodeGroups
            )
        };
        for warning in warnings.iter_mut().filter(is_about_sets) {
            warning.fix = format!(
                "ask only for the sets that use {resource}, with `--managed-resource {resource}`, `managed_resource` or a \
                 config's managedResources, or else {}",
                warning.fix
            );
        }
        warnings
    }

    /// The warnings about the workload that a plan is for. Their paths are in that.
    pub fn of_workload(&self, plan: &Plan) -> Vec<Warning> {
        let sets = || {
            plan.pod_sets
                .iter()
                .filter_map(|planned| Some((planned, self.0.get(&planned.sources[0])?)))
        };
        let outliving = sets().find(|(_, set)| set.outlives_booking);
        let mut warnings = Vec::from_iter(outliving.map(|(_, set)| outlives_booking(plan, set)));
        warnings.extend(
            sets()
                .filter(|(_, set)| set.starts_late)
                .map(|(planned, set)| starts_late(planned, set)),
        );
        warnings.extend(sets().filter_map(|(planned, set)| unpredictable_label(planned, set)));
        warnings
    }
}

/// A device that some of the pod sets use, and not all.
fn accelerator_of_some(plan: &Plan) -> Option<String> {
    let pods = plan
        .templates()
        .filter_map(|template| template.template.as_ref()?.spec.as_ref());
    let needs: Vec<_> = pods.flat_map(Resources::of_pod).collect();
    let mut devices = needs
        .iter()
        .flat_map(Resources::devices)
        .map(|(name, _)| name);
    devices
        .find(|device| needs.iter().any(|each| each.amount(device).is_none()))
        .map(Into::into)
}

fn outlives_booking(plan: &Plan, set: &SetForecast) -> Warning {
    let message = format!(
        "this {} goes on making pods after the booking, and those that name the request get no nodes, so a rollout \
         or a scale-up would hang",
        set.kind.name
    );
    let fix = if plan.request.spec.provisioning_class_name == GKE_QUEUED_PROVISIONING {
        "GKE's queued nodes come only with a request, so let Kueue make one for each new pod, or use a node pool without the queue"
    } else {
        "use the atomic class, under which its pods name no request"
    };
    Warning::new(Code::OutlivesBooking, "kind", message, fix)
}

fn starts_late(planned: &PlannedPodSet, set: &SetForecast) -> Warning {
    let message = format!(
        "the pods of {:?} are made only once others have finished, so their nodes idle until then, and the booking may be over",
        planned.sources[0]
    );
    Warning::new(
        Code::OutlivesBooking,
        &set.path,
        message,
        "unless the earlier ones take only minutes, make each stage a workload of its own",
    )
}

fn unpredictable_label(planned: &PlannedPodSet, set: &SetForecast) -> Option<Warning> {
    let template = planned.template.template.as_ref()?;
    let known = template
        .metadata
        .as_ref()
        .and_then(|metadata| metadata.labels.as_ref());
    let is_added = |key: &str| {
        set.kind
            .label_prefixes
            .iter()
            .any(|start| key.starts_with(start))
            || set.kind.name_label == Some(key)
            || set.labels.contains_key(key)
    };
    let mut keys = labels::in_required_rules(template.spec.as_ref()?)
        .into_iter()
        .map(String::as_str);
    let key =
        keys.find(|key| is_added(key) && known.is_none_or(|known| !known.contains_key(*key)))?;
    let message = format!(
        "a required rule between pods goes by the label {key:.317}, whose value is not known before they exist, so \
         the wrong number of nodes may be bought"
    );
    let path = format!("{}.spec", set.path)
        .trim_start_matches('.')
        .to_owned();
    Some(Warning::new(
        Code::UnpredictableLabel,
        path,
        message,
        "write the rule with a label of the template's own",
    ))
}

/// The warning for a StorageClass, or with `None` the default one, whose places are not known.
pub fn volumes_left_out(class: Option<String>) -> Warning {
    let class = match class {
        Some(name) => format!("the StorageClass {name:?}"),
        None => "the default StorageClass".into(),
    };
    let message = format!(
        "volumes of {class} are left out, and where they can be is not known, so the nodes may be elsewhere"
    );
    let fix = "let that class be read, or select the volumes' zone in the template";
    Warning::new(Code::VolumesLeftOut, "spec.podSets", message, fix)
}
