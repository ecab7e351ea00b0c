//! What will go wrong with a plan. The flow and the plugin give the same warnings.

use provreq_api::classes::GKE_QUEUED_PROVISIONING;
use serde_json::json;

use super::{
    objects,
    truncate::{MAX_LABEL_KEY, truncate},
    typed,
};
use crate::{
    finding::{Code, Finding},
    plan::{
        Plan, PlannedPodSet,
        forecast::{Forecast, SetForecast},
        labels,
    },
};

impl Forecast {
    /// The warnings about the planned objects. Their paths refer to those objects.
    pub fn of_plan(plan: &Plan) -> Vec<Finding> {
        let spec = &plan.request.spec;
        let of_class = typed::check_class(&spec.provisioning_class_name, &spec.parameters);
        [of_class, Self::of_pod_sets(plan)].concat()
    }

    /// As [`of_plan`](Self::of_plan), without the warnings about the class and its parameters.
    pub(super) fn of_pod_sets(plan: &Plan) -> Vec<Finding> {
        let templates: Vec<_> = plan.templates().map(|template| json!(template)).collect();
        objects::pod_sets(&templates, &json!(plan.request))
    }

    /// The warnings about the workload that a plan is for. Their paths refer to the workload.
    pub fn of_workload(&self, plan: &Plan) -> Vec<Finding> {
        let mut sets = Vec::new();
        for planned in &plan.pod_sets {
            if let Some(set) = self.0.get(&planned.sources[0]) {
                sets.push((planned, set));
            }
        }
        let mut warnings = Vec::new();
        if let Some((_, set)) = sets.iter().find(|(_, set)| set.outlives_booking) {
            warnings.push(outlives_booking(plan, set));
        }
        for (planned, set) in &sets {
            if set.starts_late {
                warnings.push(starts_late(planned, set));
            }
        }
        for (planned, set) in &sets {
            warnings.extend(unpredictable_label(planned, set));
        }
        warnings
    }
}

fn outlives_booking(plan: &Plan, set: &SetForecast) -> Finding {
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
    Finding::in_field(Code::OutlivesBooking, "kind", message, fix)
}

fn starts_late(planned: &PlannedPodSet, set: &SetForecast) -> Finding {
    let message = format!(
        "the pods of {:?} are made only once others have finished, so their nodes idle until then, and the booking may be over",
        planned.sources[0]
    );
    Finding::in_field(
        Code::OutlivesBooking,
        &set.path,
        message,
        "unless the earlier ones take only minutes, make each stage a workload of its own",
    )
}

fn is_added_by_controller(set: &SetForecast, key: &str) -> bool {
    let prefixes = set.kind.label_prefixes;
    prefixes.iter().any(|prefix| key.starts_with(prefix))
        || set.kind.name_label == Some(key)
        || set.labels.contains_key(key)
}

fn unpredictable_label(planned: &PlannedPodSet, set: &SetForecast) -> Option<Finding> {
    let template = planned.template.template.as_ref()?;
    let known = template
        .metadata
        .as_ref()
        .and_then(|metadata| metadata.labels.as_ref());
    let key = labels::in_required_rules(template.spec.as_ref()?)
        .into_iter()
        .find(|&key| {
            let is_known = known.is_some_and(|known| known.contains_key(key));
            is_added_by_controller(set, key) && !is_known
        })?;
    let key = truncate(key, MAX_LABEL_KEY);
    let message = format!(
        "a required rule between pods goes by the label {key}, whose value is not known before they exist, so \
         the wrong number of nodes may be bought"
    );
    let path = format!("{}.spec", set.path)
        .trim_start_matches('.')
        .to_owned();
    Some(Finding::in_field(
        Code::UnpredictableLabel,
        path,
        message,
        "write the rule with a label of the template's own",
    ))
}

/// The warning for a StorageClass, or with `None` the default one, whose allowed topologies are not known.
pub fn volumes_left_out(class: Option<String>) -> Finding {
    let class = match class {
        Some(name) => format!("the StorageClass {name:?}"),
        None => "the default StorageClass".into(),
    };
    let message = format!(
        "volumes of {class} are left out, and their zones are not known, so the nodes may be elsewhere"
    );
    let fix = "let that class be read, or select the volumes' zone in the template";
    Finding::in_field(Code::VolumesLeftOut, "spec.podSets", message, fix)
}
