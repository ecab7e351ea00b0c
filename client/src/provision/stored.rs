//! Reading objects that were stored in older formats. Only this file and the parser in `checkpoint` know how the
//! formats differ.
//!
//! | Format | Its requests are for | They have |
//! |---|---|---|
//! | 1 | The pod sets as written | Only the provision's label and the attempt's number |
//! | 2 | The pod sets as written | Also digests of their spec, their pods and those pods' needs |
//! | 3 | The pods that will exist | Also `provreq/format`. Only those of a search have parts, which are named after their first pod set |
//! | 4 | The pods that will exist and need a booking, with their exclusive placement | Parts for any provision, named with a hash and counted in `provreq/parts`, and checkpoints that count turns |
//!
//! A request keeps its format for life, and the next attempt is created in the current one.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::ResourceExt;
use provreq_api::{
    classes::BEST_EFFORT_ATOMIC_SCALE_UP, internal::is_autoscaler_class, v1::ProvisioningRequest,
};
use provreq_workload::{
    Plan,
    internal::{Counting, Forecast, marks::PARENT_LABEL, requests_for},
    lint::Finding,
};

use super::{
    ProvisionError,
    description::Description,
    marks::{self, Digest, FORMAT_ANNOTATION},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    One,
    Two,
    Three,
    Four,
}

impl Format {
    fn of(request: &ProvisioningRequest) -> Self {
        match request
            .annotations()
            .get(FORMAT_ANNOTATION)
            .map(String::as_str)
        {
            None if Digest::Spec.of(request).is_none() => Self::One,
            None => Self::Two,
            Some("3") => Self::Three,
            Some(_) => Self::Four,
        }
    }
}

/// Whether the request is in format 1, 2 or 3. Such a request is left to the autoscaler's own retries, and is
/// not created again.
pub(super) fn has_older_format(request: &ProvisioningRequest) -> bool {
    Format::of(request) < Format::Four
}

/// The plan to compare a stored request with.
pub(super) fn plan_of(
    description: &Description,
    request: &ProvisioningRequest,
) -> Result<Option<Plan>, ProvisionError> {
    let attempt = marks::attempt_or_first(request);
    if Format::of(request) < Format::Three
        && let Some(plan) = description.plan_as_written(attempt)?
    {
        return Ok(Some(plan));
    }
    if Format::of(request) < Format::Four {
        return as_in_format_three(description).plan(attempt);
    }
    description.plan(attempt)
}

fn as_in_format_three(description: &Description) -> Description {
    let mut older = description.clone();
    older.forecast.ignore_exclusive_placement();
    older
}

/// Whether the request's counts leave out the work that was done when it was made.
pub(super) fn counts_remaining_work(request: &ProvisioningRequest) -> bool {
    Format::of(request) >= Format::Three
}

/// The plan that finishes an attempt whose templates an older format made, and whose request is
/// missing. `None` if today's `plan` does.
pub(super) fn plan_of_templates(
    description: &Description,
    plan: &Plan,
    templates: &[&PodTemplate],
) -> Result<Option<Plan>, ProvisionError> {
    if templates.is_empty() {
        return Ok(None);
    }
    let Some(as_written) = description.plan_as_written(marks::attempt_or_first(&plan.request))?
    else {
        return Ok(None);
    };
    let is_older = templates
        .iter()
        .any(|live| is_planned(&as_written, live) && !is_planned(plan, live));
    Ok(if is_older { Some(as_written) } else { None })
}

fn is_planned(plan: &Plan, live: &PodTemplate) -> bool {
    plan.templates()
        .any(|wanted| wanted.name_any() == live.name_any() && Digest::Pods.matches(wanted, live))
}

/// Whether the process that created the request made sure that it was the only live attempt. Format 1 did not.
pub(super) fn was_checked_for_duplicates(request: &ProvisioningRequest) -> bool {
    Digest::Spec.of(request).is_some()
}

/// Whether the request is known to be for other pods than the plan. Format 1 does not show that.
pub(super) fn is_for_other_pods(plan: &Plan, request: &ProvisioningRequest) -> bool {
    Digest::AllPods.of(request).is_some() && !Digest::AllPods.matches(&plan.request, request)
}

/// The digest of what the pods of the set at this position need. Format 1 has none.
pub(super) fn needs(request: &ProvisioningRequest, position: usize) -> Option<&str> {
    let digests = request.annotations().get(marks::NEEDS_ANNOTATION)?;
    digests.split(',').nth(position)
}

/// The request's templates that a list by label has missed. Format 1 did not label those it adopted.
pub(super) fn unlabelled_templates<'r>(
    request: &'r ProvisioningRequest,
    labelled: &[PodTemplate],
) -> Vec<&'r str> {
    request
        .template_names()
        .filter(|name| labelled.iter().all(|listed| listed.name_any() != *name))
        .collect()
}

/// The name that format 3 gave the part which begins with this pod set.
pub(super) fn part_name(provision: &str, pod_set: &str) -> String {
    format!("{provision}-{pod_set}")
}

/// Whether there may be parts beside this first one, which today's format would not ask for.
pub(super) fn may_have_other_parts(first: &ProvisioningRequest) -> bool {
    Format::of(first) == Format::Three && first.labels().contains_key(PARENT_LABEL)
}

/// The parts of a provision whose first request is of an older format, which is never split. `asked` has all pod sets
/// under that request's alternative.
pub(super) fn parts(
    whole: &Description,
    asked: &Description,
    first: &ProvisioningRequest,
) -> Option<Vec<Description>> {
    if Format::of(first) >= Format::Four {
        return None;
    }
    if !may_have_other_parts(first) {
        return Some(vec![whole.clone()]);
    }
    let attempt = marks::attempt_or_first(first);
    let Ok(Some(plan)) = as_in_format_three(asked).plan_counting(attempt, Counting::All) else {
        return None;
    };
    let mut in_first = Vec::new();
    for set in &plan.pod_sets {
        if marks::refers_to(first, &set.template) {
            in_first.extend(set.sources.clone());
        }
    }
    let mut others = asked.sets_with_pods();
    others.retain(|set| !in_first.contains(&set.name));

    let name = &whole.workload.name;
    let mut parts = vec![whole.part(name.clone(), &in_first)];
    // Format 3 split by node group under any class, and left no set out.
    for sets in requests_for(BEST_EFFORT_ATOMIC_SCALE_UP, &others, |_| true) {
        parts.push(whole.part(part_name(name, &sets[0]), &sets));
    }
    if in_first.is_empty() {
        None
    } else {
        Some(parts)
    }
}

/// What will go wrong with a stored request, as far as the description shows.
pub(super) fn warnings(description: &Description, request: &ProvisioningRequest) -> Vec<Finding> {
    let Ok(Some(plan)) = plan_of(description, request) else {
        return Vec::new();
    };
    let mut forecast = description.forecast.clone();
    if is_autoscaler_class(description.class_name()) {
        forecast.unattached();
    }
    [Forecast::of_plan(&plan), forecast.of_workload(&plan)].concat()
}
