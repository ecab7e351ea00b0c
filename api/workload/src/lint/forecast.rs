//! What will go wrong with a plan. The flow and the plugin give the same warnings.

use provreq_api::classes::GKE_QUEUED_PROVISIONING;
use serde_json::json;

use super::{objects, typed};
use crate::{
    finding::{Code, Finding},
    plan::{
        Plan, PlannedPodSet,
        forecast::{Forecast, SetForecast},
        labels,
    },
};

impl Forecast {
    /// The warnings about the planned objects. Their paths are in those.
    pub fn of_plan(plan: &Plan) -> Vec<Finding> {
        let spec = &plan.request.spec;
        let of_class = typed::check_class(&spec.provisioning_class_name, &spec.parameters);
        [of_class, Self::of_pod_sets(plan)].concat()
    }

    /// Those of them that are not about the class and its parameters.
    pub(super) fn of_pod_sets(plan: &Plan) -> Vec<Finding> {
        let templates: Vec<_> = plan.templates().map(|template| json!(template)).collect();
        objects::pod_sets(&templates, &json!(plan.request))
    }

    /// The warnings about the workload that a plan is for. Their paths are in that.
    pub fn of_workload(&self, plan: &Plan) -> Vec<Finding> {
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

fn unpredictable_label(planned: &PlannedPodSet, set: &SetForecast) -> Option<Finding> {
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
    Some(Finding::in_field(
        Code::UnpredictableLabel,
        path,
        message,
        "write the rule with a label of the template's own",
    ))
}

/// The warning for a StorageClass, or with `None` the default one, whose places are not known.
pub fn volumes_left_out(class: Option<String>) -> Finding {
    let class = match class {
        Some(name) => format!("the StorageClass {name:?}"),
        None => "the default StorageClass".into(),
    };
    let message = format!(
        "volumes of {class} are left out, and where they can be is not known, so the nodes may be elsewhere"
    );
    let fix = "let that class be read, or select the volumes' zone in the template";
    Finding::in_field(Code::VolumesLeftOut, "spec.podSets", message, fix)
}
