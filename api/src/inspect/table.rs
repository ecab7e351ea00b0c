//! One line for each object.

use jiff::{SignedDuration, Timestamp};
use provreq_schema::text::Plain;
use serde::Deserialize;
use serde_json::Value;

use super::{
    capacity,
    evidence::{Evidence, PodSet},
    query::Kind,
};
use crate::{
    buffer::v1beta1::CapacityBuffer,
    classes::{GKE_QUEUED_PROVISIONING, parameters::VALID_UNTIL_SECONDS},
    conditions,
    diagnose::{Booking, Ending},
    explain::rounded,
    inventory::{self, items, text},
    quota::v1beta1::CapacityQuota,
    resources::{Resources, spell},
    v1::ProvisioningRequest,
};

/// Text in columns. A cell is `-` where there is nothing, and `?` where it is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// The columns' titles. The first three are the namespace, the name and the state.
    pub titles: &'static [&'static str],
    /// The rows, with control characters escaped.
    pub rows: Vec<Vec<String>>,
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
        Kind::Request | Kind::Job | Kind::Pod | Kind::Workload(_) | Kind::KueueWorkload => {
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
    }
}

fn age(evidence: &Evidence, object: &Value) -> String {
    let created = text(&object["metadata"]["creationTimestamp"]).parse();
    created.map_or("?".into(), |created| {
        rounded(evidence.now.duration_since(created))
    })
}

fn of_request(evidence: &Evidence, object: &Value) -> Option<Vec<String>> {
    let request = ProvisioningRequest::deserialize(object).ok()?;
    let detail = request.phase();
    let reason =
        conditions::obstacle(request.conditions()).map_or(detail.reason, |found| &found.reason);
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
    let left =
        next_deadline(&request, evidence.now).map(|end| rounded(end.duration_since(evidence.now)));
    Some(vec![
        detail.phase.to_string(),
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
