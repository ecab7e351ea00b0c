//! The report on one object.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::hold::Hold;
use crate::{
    diagnose::Booking,
    finding::{Code, Finding, title},
    inventory::{self, text},
};

/// An object's state, with its causes. It displays as a summary, the chain, and a few short lines for each finding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The object that was asked about, as in `job/train`.
    pub subject: String,
    /// The kind of the object. For a workload or a pod that has a request, the object is that request.
    pub kind: String,
    /// Its namespace, if it has one.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// A request's [phase](provreq_api::conditions::Phase), a buffer's [state](provreq_api::buffer::State), a quota's `Enforced`
    /// or `NotEnforced`, and otherwise `Unknown`.
    pub phase: String,
    /// The reason of the condition that decides the phase.
    pub reason: String,
    /// The message of that condition.
    pub message: String,
    /// One line that names the subject and its state.
    pub summary: String,
    /// For a workload, each link from its queue to its pods that exists so far.
    pub chain: Vec<String>,
    /// The cause comes first. There is at least one.
    pub findings: Vec<Finding>,
    /// The newest warning Events of a workload and its pods, unless a finding quotes them.
    pub events: Vec<String>,
    /// What could not be read, and might have explained more.
    pub unread: Vec<String>,
    /// For a workload, why Kueue has not admitted it, unless it only waits for its request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// `None` unless the object is a request.
    #[serde(skip)]
    pub(crate) booking: Option<Booking>,
    #[serde(skip)]
    pub(crate) readiness: Readiness,
    /// `None` unless the object is a workload whose pods are known.
    #[serde(skip)]
    pub(crate) pods: Option<PodSummary>,
}

/// How far a workload's pods have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct PodSummary {
    pub wanted: usize,
    pub scheduled: usize,
    pub ready: usize,
}

/// How far a request or a workload has come, for somebody who waits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readiness {
    /// It has no capacity yet.
    #[default]
    Waiting,
    /// It has its booking or its nodes, or needs no request.
    Provisioned,
    /// All pods that it wants are ready.
    Running,
    /// It has done its work.
    Finished,
    /// It has no capacity, and nothing will ask for more.
    Failed,
}

impl Report {
    /// A report without findings, whose summary is the object's name and then `predicate`.
    pub(super) fn on(object: &Value, predicate: &str, unread: &[String]) -> Self {
        let namespace = inventory::namespace(object);
        let name = inventory::name(object);
        let place = namespace
            .map(|namespace| format!("{namespace}/"))
            .unwrap_or_default();
        Self {
            subject: title(object),
            kind: text(&object["kind"]).into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
            phase: "Unknown".into(),
            summary: format!("{place}{name} {predicate}"),
            unread: unread.to_vec(),
            ..Self::default()
        }
    }
}

/// Decodes the object, or returns a report that says why it cannot be decoded.
pub(super) fn decode<K: DeserializeOwned>(object: &Value) -> Result<K, Box<Report>> {
    serde_path_to_error::deserialize(object).map_err(|error| {
        let findings = vec![
            Finding::new(Code::Undecodable, error.to_string())
                .detail("one such object can stop the autoscaler from reading any")
                .needing_action()
                .advise("check that field, and make the object again"),
        ];
        Report {
            findings,
            readiness: Readiness::Failed,
            ..Report::on(object, "cannot be decoded", &[])
        }
        .into()
    })
}
