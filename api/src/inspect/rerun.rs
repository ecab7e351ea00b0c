//! What becomes of a plan that is applied a second time under the same names.

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;

use super::evidence::Evidence;
use crate::{
    conditions,
    diagnose::Booking,
    explain::{Cause, Finding, finding},
    inventory::{self, items, text},
    marks,
    v1::ProvisioningRequest,
};

/// With a workload, this holds only if that was made after the booking.
pub(super) fn old_request(
    request: &ProvisioningRequest,
    booking: Booking,
    workload: Option<&Value>,
) -> Option<Finding> {
    let end = match booking {
        Booking::Waiting | Booking::Held { .. } => return None,
        Booking::Consumed => request.booking_end()?,
        Booking::Ended { at, .. } => at,
    };
    let description = match workload {
        None if booking.is_usable() => return None,
        None => "applying its plan again does not renew it".into(),
        Some(workload) => {
            text(&workload["metadata"]["creationTimestamp"])
                .parse::<Timestamp>()
                .ok()
                .filter(|made| *made >= end)?;
            format!("its request is left from an earlier run, and was over at {end}")
        }
    };
    is_from_a_plan(request).then(|| {
        finding(
            Cause::OldRequest,
            description,
            start_anew(request, workload),
        )
    })
}

pub(super) fn edited_template(
    evidence: &Evidence,
    request: &ProvisioningRequest,
    booking: Booking,
) -> Option<Finding> {
    let booked = conditions::find(request.conditions(), conditions::PROVISIONED)
        .filter(|_| booking.is_usable())?;
    let booked_at = booked.last_transition_time.0;
    let was_edited = |template: &&Value| {
        let metadata = &template["metadata"];
        let writes = items(&metadata["managedFields"])
            .iter()
            .filter(|entry| entry["fieldsV1"]["f:template"].is_object());
        let last_write = writes
            .filter_map(|entry| text(&entry["time"]).parse::<Timestamp>().ok())
            .max();
        // Times are in whole seconds, and kubectl leaves them out of a dump.
        let number = |version: &str| version.parse::<u64>().ok();
        let versions = number(text(&metadata["resourceVersion"]))
            .zip(request.resource_version().as_deref().and_then(number));
        let is_later = match last_write.filter(|time| *time != booked_at) {
            Some(time) => time > booked_at,
            None => versions.is_some_and(|(template, request)| template > request),
        };
        metadata["generation"].as_i64() > Some(1) && is_later
    };
    let mut templates = request
        .template_names()
        .filter_map(|name| Some(evidence.template(request, name)?.object));
    let name = inventory::name(
        templates
            .find(was_edited)
            .filter(|_| is_from_a_plan(request))?,
    );
    let description =
        format!("PodTemplate {name:?} was edited after the booking, and no node is added for that");
    Some(finding(
        Cause::TemplateEdited,
        description,
        start_anew(request, None),
    ))
}

/// Whether it has the names that `plan` gives, and no controller that would ask again.
fn is_from_a_plan(request: &ProvisioningRequest) -> bool {
    request.owner_references().is_empty()
        && !request.labels().contains_key(marks::PROVISION_LABEL)
        && request
            .template_names()
            .any(|name| name.starts_with("ppt-"))
}

fn start_anew(request: &ProvisioningRequest, workload: Option<&Value>) -> String {
    let namespace = request
        .namespace()
        .map(|namespace| format!(" -n {namespace}"))
        .unwrap_or_default();
    let mut objects = vec![format!("provreq/{}", request.name_any())];
    objects.extend(
        request
            .template_names()
            .map(|name| format!("podtemplate/{name}")),
    );
    objects.extend(workload.map(|it| {
        format!(
            "{}/{}",
            text(&it["kind"]).to_lowercase(),
            inventory::name(it)
        )
    }));
    format!(
        "to start anew, run `kubectl delete{namespace} {}`{}, and then \
         `kubectl provreq plan{namespace} --fresh --class {} -f FILE | kubectl apply -f -`",
        objects.join(" "),
        if workload.is_some() {
            ""
        } else {
            ", delete the workload"
        },
        request.spec.provisioning_class_name
    )
}
