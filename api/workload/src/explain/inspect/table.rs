//! One line for each object.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use provreq_api::{
    buffer::v1beta1::CapacityBuffer,
    classes::{GKE_QUEUED_PROVISIONING, parameters::VALID_UNTIL_SECONDS},
    conditions,
    internal::{format_quantity, is_autoscaler_class},
    names,
    quota::v1beta1::CapacityQuota,
    resources::Resources,
    v1::ProvisioningRequest,
};
use provreq_schema::internal::text::Plain;
use serde::Deserialize;
use serde_json::Value;

use super::{
    capacity,
    evidence::{Evidence, PodSet},
    format::short_duration,
    query::{Kind, Query},
};
use crate::{
    diagnose::{Booking, Ending},
    inventory::{self, items, text},
    marks::PROVISION_LABEL,
};

/// Text in columns. A cell is `-` where there is nothing, and `?` where it is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// The columns' titles. The first three are the namespace, the name and the state.
    pub headers: &'static [&'static str],
    /// The rows, with control characters escaped.
    pub rows: Vec<Vec<String>>,
    /// A line for each request that provreq created and that may be unused, with the command that deletes it.
    pub notes: Vec<String>,
}

const TPU: &str = "/tpu";

const BUFFER_TITLES: &[&str] = &["NAMESPACE", "NAME", "STATE", "REASON", "PODS", "AGE"];
const QUOTA_TITLES: &[&str] = &["NAMESPACE", "NAME", "STATE", "LIMITS", "LEFT", "AGE"];
/// The last column is shown only if a request asks for TPUs.
const REQUEST_TITLES: &[&str] = &[
    "NAMESPACE",
    "NAME",
    "PHASE",
    "REASON",
    "PODS",
    "GPUS",
    "AGE",
    "LEFT",
    "TPUS",
];
const STATE_COLUMN: usize = 2;

pub(super) fn of(evidence: &Evidence, query: &Query) -> Table {
    let objects = evidence.select(query);
    let headers = match query.kind {
        Kind::Buffer => BUFFER_TITLES,
        Kind::Quota => QUOTA_TITLES,
        Kind::Request | Kind::Workload(_) | Kind::KueueWorkload => {
            if objects.iter().any(|object| asks_for_tpus(evidence, object)) {
                REQUEST_TITLES
            } else {
                &REQUEST_TITLES[..REQUEST_TITLES.len() - 1]
            }
        }
    };
    let mut rows = Vec::new();
    let mut notes = Vec::new();
    for object in objects {
        rows.push(row(evidence, query.kind, object, headers.len()));
        notes.extend(note(evidence, object));
    }
    Table {
        headers,
        rows,
        notes,
    }
}

fn asks_for_tpus(evidence: &Evidence, request: &Value) -> bool {
    let Ok(request) = ProvisioningRequest::deserialize(request) else {
        return false;
    };
    device_count(&evidence.pod_sets(&request), TPU) > 0
}

fn row(evidence: &Evidence, kind: Kind, object: &Value, columns: usize) -> Vec<String> {
    let metadata = &object["metadata"];
    let mut row = vec![
        text(&metadata["namespace"]).into(),
        inventory::name(object).into(),
    ];
    let cells = match kind {
        Kind::Buffer => buffer_cells(evidence, object),
        Kind::Quota => quota_cells(evidence, object),
        Kind::Request | Kind::Workload(_) | Kind::KueueWorkload => request_cells(evidence, object),
    };
    match cells {
        Some(cells) => row.extend(cells),
        None => row.push("Undecodable".into()),
    }
    // This pads the row of an undecodable object, and drops the TPUS cell if that column is hidden.
    row.resize(columns, "?".into());

    if metadata["deletionTimestamp"].is_string() {
        let has_finalizers = !items(&metadata["finalizers"]).is_empty();
        let state = if has_finalizers {
            "Terminating"
        } else {
            "Deleted"
        };
        row[STATE_COLUMN] = state.into();
    }
    for cell in &mut row {
        *cell = if cell.is_empty() {
            "-".into()
        } else {
            Plain(&*cell).to_string()
        };
    }
    row
}

/// Why a request that provreq created may be unused.
#[derive(Clone, Copy, PartialEq)]
enum Leftover {
    /// Its booking is over, and no pod names it.
    Unused,
    /// It waits or holds room, and no workload owns it.
    WithoutWorkload,
    /// The workload that owns it has been deleted.
    WorkloadGone,
}

impl Leftover {
    fn of(request: &ProvisioningRequest, evidence: &Evidence) -> Option<Self> {
        if !request.labels().contains_key(PROVISION_LABEL)
            || request.metadata.deletion_timestamp.is_some()
        {
            return None;
        }
        let mut owners = request.owner_references().iter();
        if owners.any(|owner| evidence.dump.gone_owners.contains(&owner.uid)) {
            return Some(Self::WorkloadGone);
        }
        match Booking::of(request, evidence.now) {
            // Under another class, the request has to stay for as long as its pods run.
            Booking::Ended {
                how: Ending::Expired,
                ..
            } if is_autoscaler_class(&request.spec.provisioning_class_name) => Some(Self::Unused),
            Booking::Waiting | Booking::Held { .. } if request.owner_references().is_empty() => {
                Some(Self::WithoutWorkload)
            }
            _ => None,
        }
    }
}

fn note(evidence: &Evidence, object: &Value) -> Option<String> {
    let request = ProvisioningRequest::deserialize(object).ok()?;
    let why = match Leftover::of(&request, evidence)? {
        Leftover::Unused => "was not used before its booking ended; delete it with",
        Leftover::WorkloadGone => "belongs to a workload that is gone; delete it with",
        Leftover::WithoutWorkload => {
            "has no workload; unless a `run` or a program still waits for it, delete it with"
        }
    };
    let (name, namespace) = (request.name_any(), request.namespace()?);
    // A file may hold any name, and a valid one needs no quotes.
    if names::check_object_name(&name).is_err() || names::check_object_name(&namespace).is_err() {
        return None;
    }
    Some(format!(
        "{name} {why}: kubectl delete provreq {name} -n {namespace}"
    ))
}

fn age(evidence: &Evidence, object: &Value) -> String {
    inventory::created(object).map_or("?".into(), |created| {
        short_duration(evidence.now.duration_since(created))
    })
}

fn request_cells(evidence: &Evidence, object: &Value) -> Option<Vec<String>> {
    let request = ProvisioningRequest::deserialize(object).ok()?;
    let (phase, reason, _) = Booking::of(&request, evidence.now).phase(&request);
    let reason = conditions::obstacle(request.conditions()).map_or(reason, |found| &found.reason);
    let pods: i64 = request
        .spec
        .pod_sets
        .iter()
        .map(|set| i64::from(set.count))
        .sum();

    let sets = evidence.pod_sets(&request);
    let count = |suffix| {
        if sets.len() == request.spec.pod_sets.len() {
            format_quantity(device_count(&sets, suffix))
        } else {
            "?".into()
        }
    };
    let left = next_deadline(&request, evidence.now)
        .map(|deadline| short_duration(deadline.duration_since(evidence.now)));
    let reason = match Leftover::of(&request, evidence) {
        Some(Leftover::Unused) => "Unused",
        Some(Leftover::WorkloadGone) => "WorkloadGone",
        _ => reason,
    };
    Some(vec![
        phase.to_string(),
        reason.into(),
        pods.to_string(),
        count("/gpu"),
        age(evidence, object),
        left.unwrap_or_default(),
        count(TPU),
    ])
}

/// Returns the total of the resources whose names end in `suffix`.
fn device_count(sets: &[PodSet], suffix: &str) -> i128 {
    let mut total = 0_i128;
    for set in sets {
        let mut of_set = 0_i128;
        for (resource, each) in set.needs.resources.nanos() {
            if resource.ends_with(suffix) {
                of_set = of_set.saturating_add(each.saturating_mul(set.count));
            }
        }
        total = total.saturating_add(of_set);
    }
    total
}

/// Returns when the wait times out, or else the booking expires, or else the nodes' run duration ends.
fn next_deadline(request: &ProvisioningRequest, now: Timestamp) -> Option<Timestamp> {
    let deadline = match Booking::of(request, now) {
        Booking::Waiting if request.spec.provisioning_class_name == GKE_QUEUED_PROVISIONING => {
            let seconds = request.parameter(VALID_UNTIL_SECONDS)?.parse().ok()?;
            let created = request.creation_timestamp()?.0;
            created
                .checked_add(SignedDuration::from_secs(seconds))
                .ok()?
        }
        Booking::Held { until } => until,
        Booking::Consumed
        | Booking::Ended {
            how: Ending::Expired | Ending::Used,
            ..
        } => request.revocation_time()?,
        Booking::Waiting
        | Booking::Ended {
            how: Ending::Failed | Ending::Revoked,
            ..
        } => return None,
    };
    (deadline > now).then_some(deadline)
}

fn buffer_cells(evidence: &Evidence, object: &Value) -> Option<Vec<String>> {
    let buffer = CapacityBuffer::deserialize(object).ok()?;
    let detail = buffer.state();
    let pods = buffer
        .status
        .as_ref()
        .and_then(|status| status.replicas)
        .map_or("?".into(), |pods| pods.to_string());
    Some(vec![
        detail.state.to_string(),
        detail.reason.into(),
        pods,
        age(evidence, object),
    ])
}

fn quota_cells(evidence: &Evidence, object: &Value) -> Option<Vec<String>> {
    let quota = CapacityQuota::deserialize(object).ok()?;
    let limits = resources_cell(Resources::parse(&quota.spec.limits.resources).ok());
    let left = resources_cell(quota.remaining().ok().flatten());
    Some(vec![
        capacity::enforcement(&quota).into(),
        limits,
        left,
        age(evidence, object),
    ])
}

fn resources_cell(resources: Option<Resources>) -> String {
    match resources {
        Some(resources) => resources.to_string().replace(' ', ""),
        None => "?".into(),
    }
}
