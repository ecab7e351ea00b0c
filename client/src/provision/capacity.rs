//! Capacity that is ready for use.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use provreq_api::{
    kueue::{AttachError, Plan, PodUpdates},
    v1::ProvisioningRequest,
    workload::{self, Kind, WorkloadError},
};
use serde::{Serialize, de::DeserializeOwned};

use super::clients::Clients;
use crate::Error;

/// A booking of the room that a workload asked for. Dropping it releases nothing.
///
/// New nodes are usually still booting, and the scheduler may give them to other pods.
/// [`Provision::pods`](super::Provision::pods) tells whether yours came to run.
#[derive(Clone)]
pub struct Capacity(Option<Box<Booking>>);

#[derive(Clone)]
struct Booking {
    clients: Clients,
    request: ProvisioningRequest,
    updates: PodUpdates,
    own_kind: Option<&'static Kind>,
}

impl Capacity {
    pub(super) const NOT_NEEDED: Self = Self(None);

    pub(super) fn new(
        clients: &Clients,
        plan: &Plan,
        request: ProvisioningRequest,
        own_kind: Option<&'static Kind>,
    ) -> Self {
        Self(Some(
            Booking { clients: clients.clone(), updates: plan.pod_updates(&request), request, own_kind }
                .into(),
        ))
    }

    /// The provisioned request. `None` if no pod set needed one, in which case the other methods do nothing.
    pub fn request(&self) -> Option<&ProvisioningRequest> {
        self.0.as_ref().map(|booking| &booking.request)
    }

    /// When the booking ends. The pods have to be created before then.
    pub fn booking_end(&self) -> Option<Timestamp> {
        self.request()?.booking_end()
    }

    /// When GKE takes the nodes back. `None` for other classes.
    pub fn revocation_time(&self) -> Option<Timestamp> {
        self.request()?.revocation_time()
    }

    /// What the class reports about the capacity, such as its node pool.
    pub fn details(&self) -> &BTreeMap<String, String> {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        self.request()
            .and_then(|request| request.status.as_ref()?.provisioning_class_details.as_ref())
            .unwrap_or(&NONE)
    }

    /// The details that the config wants for node selectors and the request lacks.
    pub fn missing_details(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |booking| &booking.updates.missing_details)
    }

    /// Adds the annotations and node selectors to the template of the named pod set.
    ///
    /// # Errors
    ///
    /// If there is no such pod set, or the template already selects other nodes.
    pub fn attach(&self, pod_set: &str, template: &mut PodTemplateSpec) -> Result<(), AttachError> {
        self.0.as_ref().map_or(Ok(()), |booking| booking.updates.attach(pod_set, template))
    }

    /// Attaches every pod template of a Job or [another workload](provreq_api::workload) that needed
    /// capacity. [`workload::detach`] undoes it.
    ///
    /// # Errors
    ///
    /// As [`workload::attach`]. The object is then unchanged.
    pub fn attach_workload<T: Serialize + DeserializeOwned>(
        &self,
        object: &mut T,
    ) -> Result<(), WorkloadError> {
        let Some(booking) = &self.0 else { return Ok(()) };
        match booking.own_kind {
            Some(kind) => kind.attach(object, &booking.updates),
            None => workload::attach(object, &booking.updates),
        }
    }

    /// Deletes the request and its templates, unless others have taken their names since.
    ///
    /// # Errors
    ///
    /// If a call fails. It is safe to call again.
    pub async fn release(&self) -> Result<(), Error> {
        let Some(booking) = &self.0 else { return Ok(()) };
        booking.clients.release(&booking.request).await
    }
}

impl fmt::Debug for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Capacity")
            .field(&self.request().and_then(|request| request.metadata.name.as_ref()))
            .finish()
    }
}
