//! The rules of the lifecycle, judged from the cluster itself as each write arrives.

use provreq_api::conditions::Phase;

use crate::support::{
    Cluster,
    intercept::{Call, REQUESTS},
    workloads::is_suspended,
};

/// The label by which the test's user marks the Job that they have suspended.
pub const PAUSED: &str = "paused";

#[derive(Clone, Copy)]
pub struct Witness;

/// A write that is about to arrive.
pub enum Deed {
    DeleteBooking { is_gkes: bool },
    Suspend { is_revoked: bool },
    Resume { is_booked: bool, is_paused: bool },
    TouchPod,
}

impl Witness {
    pub async fn foresee(self, cluster: &Cluster, call: &Call) -> Option<Deed> {
        if call.head.method == "GET" || call.has_option("dryRun=All") {
            return None;
        }
        let requests = cluster
            .requests()
            .list(&Default::default())
            .await
            .unwrap()
            .items;
        let has = |phase| {
            requests
                .iter()
                .any(|request| request.phase().phase == phase)
        };
        if call.is("DELETE", REQUESTS) {
            let name = call.head.uri.path().rsplit('/').next();
            let request = requests
                .iter()
                .find(|request| request.metadata.name.as_deref() == name)?;
            let is_gkes = request.revocation_time().is_some();
            return (request.phase().phase == Phase::Provisioned)
                .then_some(Deed::DeleteBooking { is_gkes });
        }
        if call.head.uri.path().contains("/pods") {
            return Some(Deed::TouchPod);
        }
        if !call.head.uri.path().contains("/jobs") {
            return None;
        }
        let body = call.json();
        let sets_suspend = body
            .as_array()
            .into_iter()
            .flatten()
            .find(|change| change["path"] == "/spec/suspend");
        if sets_suspend.is_some_and(|change| change["value"] == true) {
            return Some(Deed::Suspend {
                is_revoked: has(Phase::CapacityRevoked),
            });
        }
        let job = cluster.jobs().get_opt("train").await.unwrap();
        let is_paused = job.is_some_and(|job| {
            job.metadata
                .labels
                .is_some_and(|labels| labels.contains_key(PAUSED))
        });
        // A revocation may overtake the write.
        let is_booked = has(Phase::Provisioned) || has(Phase::CapacityRevoked);
        (sets_suspend.is_some() || call.head.method == "POST").then_some(Deed::Resume {
            is_booked,
            is_paused,
        })
    }

    /// What the write was, now that it has been made. An error is harm.
    pub async fn judge(self, cluster: &Cluster, deed: Deed) -> Result<&'static str, &'static str> {
        match deed {
            Deed::TouchPod => Err("a pod was written"),
            Deed::Suspend { is_revoked: true } => Ok("held a revoked Job"),
            Deed::Suspend { is_revoked: false } => Err("running pods were stopped"),
            Deed::Resume {
                is_paused: true, ..
            } => Err("a Job that its user had suspended was resumed"),
            Deed::Resume {
                is_booked: false, ..
            } => Err("a Job was started without a booking"),
            Deed::Resume { .. } => Ok("started the Job"),
            Deed::DeleteBooking { is_gkes } => {
                let Some(job) = cluster.jobs().get_opt("train").await.unwrap() else {
                    return Err("a booking was lost before its Job existed");
                };
                let has_ended = job
                    .status
                    .as_ref()
                    .is_some_and(|status| status.conditions.is_some());
                let is_paused = job
                    .metadata
                    .labels
                    .as_ref()
                    .is_some_and(|labels| labels.contains_key(PAUSED));
                let pods = cluster.pods().list(&Default::default()).await.unwrap();
                let seen = pods.iter().filter(|pod| {
                    pod.status
                        .as_ref()
                        .is_some_and(|it| it.conditions.is_some())
                });
                if has_ended || is_paused {
                    Ok("released a Job that makes no pods")
                } else if !is_gkes && !is_suspended(&job) && seen.count() == 2 {
                    Ok("handed over")
                } else {
                    Err("a booking was lost before its pods were seen")
                }
            }
        }
    }
}
