//! The two rules for cures, judged from the cluster itself as each write arrives.
//!
//! No write spans a pod and a request. So a booking counts against a rescue only if it was already there when
//! the rescuer listed the pods.

use std::{collections::HashMap, sync::Mutex};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use provreq_api::{annotations, conditions::Phase, v1::ProvisioningRequest};

use crate::support::{
    Cluster,
    intercept::{Call, REQUESTS},
};

/// How many pods the provision has.
pub const BOOKED: usize = 9;

/// Watches one process.
#[derive(Default)]
pub struct Witness {
    /// By each request's uid, how many more pods it had than it was for, at the process's last list.
    surplus: Mutex<HashMap<String, usize>>,
}

/// A write that is about to arrive.
pub enum Deed {
    /// With the uid of the live request that the pod names.
    Rescue(Option<String>),
    Release {
        is_used: bool,
    },
}

impl Witness {
    pub async fn foresee(&self, cluster: &Cluster, call: &Call) -> Option<Deed> {
        let is_list = call.is("GET", "/pods") && call.has_option("limit=250");
        if !(is_list || call.is("PATCH", "/pods/") || call.is("DELETE", REQUESTS)) {
            return None;
        }
        let requests = cluster
            .requests()
            .list(&Default::default())
            .await
            .unwrap()
            .items;
        let pods = cluster
            .pods()
            .list(&Default::default())
            .await
            .unwrap()
            .items;
        if is_list {
            let surplus = |request: &ProvisioningRequest| {
                let is_active = |pod: &&Pod| {
                    pod.status.as_ref().and_then(|it| it.phase.as_deref()) != Some("Succeeded")
                };
                let count = pods_of(request, &pods).filter(is_active).count();
                (
                    request.uid().unwrap(),
                    if request.name_any() == "train-2024" {
                        0
                    } else {
                        count.saturating_sub(BOOKED)
                    },
                )
            };
            *self.surplus.lock().unwrap() = requests.iter().map(surplus).collect();
            return None;
        }

        let name = call.head.uri.path().rsplit('/').next()?;
        let request = |name: &str| requests.iter().find(|request| request.name_any() == name);
        if call.head.method == "PATCH" {
            let named = request(annotations::request(
                pods.iter().find(|pod| pod.name_any() == name)?,
            )?);
            return Some(Deed::Rescue(
                named
                    .filter(|request| is_live(request))
                    .and_then(ResourceExt::uid),
            ));
        }
        let request = request(name)?;
        let bound = pods_of(request, &pods).filter(|pod| is_bound(pod)).count();
        let is_booked = request.phase().phase == Phase::Provisioned;
        Some(Deed::Release {
            is_used: !is_live(request) || (is_booked && bound >= BOOKED),
        })
    }

    /// What the write was, now that it has been made. An error is harm.
    pub fn judge(&self, deed: Deed) -> Result<&'static str, &'static str> {
        let mut surplus = self.surplus.lock().unwrap();
        match deed {
            Deed::Release { is_used: true } => Ok("released a used booking"),
            Deed::Release { is_used: false } => {
                Err("a booking was released before its own pods were bound")
            }
            Deed::Rescue(uid) => match uid.and_then(|uid| surplus.get_mut(&uid)) {
                None => Ok("rescued after the booking"),
                Some(0) => Err("a pod lost its annotation while a live booking covered it"),
                Some(left) => {
                    *left -= 1;
                    Ok("rescued beyond the booking")
                }
            },
        }
    }
}

fn is_live(request: &ProvisioningRequest) -> bool {
    request.phase().phase != Phase::BookingExpired
}

/// Pods are bound as they are made here. Those that were bound before the request was made are an earlier one's.
fn pods_of<'a>(request: &'a ProvisioningRequest, pods: &'a [Pod]) -> impl Iterator<Item = &'a Pod> {
    let names_it = |pod: &&Pod| annotations::request(*pod) == request.metadata.name.as_deref();
    pods.iter()
        .filter(names_it)
        .filter(|pod| !is_bound(pod) || pod.creation_timestamp() >= request.creation_timestamp())
}

fn is_bound(pod: &Pod) -> bool {
    pod.spec
        .as_ref()
        .is_some_and(|spec| spec.node_name.is_some())
}
