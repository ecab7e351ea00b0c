//! One line for each object.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use provreq_api::{
    buffer::v1beta1::CapacityBuffer,
    classes::{GKE_QUEUED_PROVISIONING, parameters::VALID_UNTIL_SECONDS},
    conditions,
    internal::{is_upstreams, spell},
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
    query::Kind,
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
    pub titles: &'static [&'static str],
    /// The rows, with control characters escaped.
    pub rows: Vec<Vec<String>>,
    /// A line for each request of provreq's that may serve nobody, with the command that deletes it.
    pub notes: Vec<String>,
}

const TPU: &str = "/tpu";

type Cells = fn(&Evidence, &Value) -> Option<Vec<String>>;

pub(super) fn of(evidence: &Evidence, kind: Kind, objects: &[&Value]) -> Table {
    let (titles, cells): (&[_], Cells) = match kind {
        Kind::Buffer => (
            &["NAMESPACE", "NAME", "STATE", "REASON", "PODS", "AGE"],
            of_buffer,
        ),
        Kind::Quota => (
            &["NAMESPACE", "NAME", "STATE", "LIMITS", "LEFT", "AGE"],
            of_quota,
        ),
        Kind::Request | Kind::Workload(_) | Kind::KueueWorkload => {
            const TITLES: &[&str] = &[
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
            let has_tpus = |object: &&Value| {
                ProvisioningRequest::deserialize(*object)
                    .is_ok_and(|it| devices(&evidence.pod_sets(&it), TPU) > 0)
            };
            (
                if objects.iter().any(has_tpus) {
                    TITLES
                } else {
                    &TITLES[..TITLES.len() - 1]
                },
                of_request,
            )
        }
    };
    let row = |object: &&Value| {
        let metadata = &object["metadata"];
        let mut row = vec![
            text(&metadata["namespace"]).into(),
            inventory::name(object).into(),
        ];
        row.extend(cells(evidence, object).unwrap_or_else(|| vec!["Undecodable".into()]));
        row.resize(titles.len(), "?".into());
        if metadata["deletionTimestamp"].is_string() {
            row[2] = if items(&metadata["finalizers"]).is_empty() {
                "Deleted"
            } else {
                "Terminating"
            }
            .into();
        }
        row.iter()
            .map(|cell| {
                if cell.is_empty() {
                    "-".into()
                } else {
                    Plain(cell).to_string()
                }
            })
            .collect()
    };
    Table {
        titles,
        rows: objects.iter().map(row).collect(),
        notes: objects
            .iter()
            .filter_map(|object| note(evidence, object))
            .collect(),
    }
}

/// Why a request of provreq's may serve nobody.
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
            } if is_upstreams(&request.spec.provisioning_class_name) => Some(Self::Unused),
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
    names::check_object_name(&name)
        .and(names::check_object_name(&namespace))
        .ok()?;
    Some(format!(
        "{name} {why}: kubectl delete provreq {name} -n {namespace}"
    ))
}

fn age(evidence: &Evidence, object: &Value) -> String {
    inventory::created(object).map_or("?".into(), |created| {
        short_duration(evidence.now.duration_since(created))
    })
}

fn of_request(evidence: &Evidence, object: &Value) -> Option<Vec<String>> {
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
    let count = |end| {
        if sets.len() == request.spec.pod_sets.len() {
            spell(devices(&sets, end))
        } else {
            "?".into()
        }
    };
    let left = next_deadline(&request, evidence.now)
        .map(|end| short_duration(end.duration_since(evidence.now)));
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

/// The sum of the resources whose names end so.
fn devices(sets: &[PodSet], end: &str) -> i128 {
    let of_set = |set: &PodSet| {
        let each = set
            .needs
            .resources
            .nanos()
            .filter(|(resource, _)| resource.ends_with(end));
        each.map(|(_, each)| each.saturating_mul(set.count))
            .fold(0, i128::saturating_add)
    };
    sets.iter().map(of_set).fold(0, i128::saturating_add)
}

/// When the wait runs out, or else the booking, or else the nodes' run duration.
fn next_deadline(request: &ProvisioningRequest, now: Timestamp) -> Option<Timestamp> {
    let deadline = match Booking::of(request, now) {
        Booking::Waiting if request.spec.provisioning_class_name == GKE_QUEUED_PROVISIONING => {
            let wait =
                SignedDuration::from_secs(request.parameter(VALID_UNTIL_SECONDS)?.parse().ok()?);
            request
                .metadata
                .creation_timestamp
                .as_ref()?
                .0
                .checked_add(wait)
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

fn of_buffer(evidence: &Evidence, object: &Value) -> Option<Vec<String>> {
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

fn of_quota(evidence: &Evidence, object: &Value) -> Option<Vec<String>> {
    let quota = CapacityQuota::deserialize(object).ok()?;
    let amounts = [
        Resources::parse(&quota.spec.limits.resources).ok(),
        quota.remaining().ok().flatten(),
    ];
    let [limits, left] =
        amounts.map(|amounts| amounts.map_or("?".into(), |it| it.to_string().replace(' ', "")));
    Some(vec![
        capacity::enforcement(&quota).into(),
        limits,
        left,
        age(evidence, object),
    ])
}
