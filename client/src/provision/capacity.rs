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

use super::{clients::Clients, description::Description, place::Place};
use crate::Error;

/// A booking of the room that a workload asked for. Dropping it releases nothing.
///
/// New nodes are usually still booting, and the scheduler may give them to other pods.
/// [`Provision::pods`](super::Provision::pods) tells whether yours came to run.
#[derive(Clone)]
pub struct Capacity(Vec<Booking>);

#[derive(Clone)]
struct Booking {
    clients: Clients,
    request: ProvisioningRequest,
    updates: PodUpdates,
    own_kind: Option<&'static Kind>,
    alternative: Option<String>,
}

impl Capacity {
    pub(super) const NOT_NEEDED: Self = Self(Vec::new());

    pub(super) fn new(
        clients: &Clients,
        description: &Description,
        plan: &Plan,
        request: ProvisioningRequest,
    ) -> Self {
        let mut updates = plan.pod_updates(&request);
        updates.placements.clone_from(&description.placements);
        let alternative = Place::of(&request).alternative;
        Self(vec![Booking {
            clients: clients.clone(),
            updates,
            request,
            own_kind: description.own_kind,
            alternative,
        }])
    }

    pub(super) fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }

    /// The provisioned request or, of [several](Self::requests), the first. `None` if no pod set needed one, in which
    /// case the other methods do nothing.
    pub fn request(&self) -> Option<&ProvisioningRequest> {
        self.requests().next()
    }

    /// The request of each [part](super::Search::in_parts).
    pub fn requests(&self) -> impl Iterator<Item = &ProvisioningRequest> {
        self.0.iter().map(|booking| &booking.request)
    }

    /// The name of the [alternative](super::Alternative) that won. Attaching makes its changes too.
    pub fn alternative(&self) -> Option<&str> {
        self.0.first()?.alternative.as_deref()
    }

    /// When the booking ends or, of several, the first to end. The pods have to be created before then.
    pub fn booking_end(&self) -> Option<Timestamp> {
        self.requests()
            .filter_map(ProvisioningRequest::booking_end)
            .min()
    }

    /// When GKE takes the nodes back. `None` for other classes.
    pub fn revocation_time(&self) -> Option<Timestamp> {
        self.requests()
            .filter_map(ProvisioningRequest::revocation_time)
            .min()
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
        self.0
            .first()
            .map_or(&[], |booking| &booking.updates.missing_details)
    }

    /// Adds the annotations and node selectors to the template of the named pod set.
    ///
    /// # Errors
    ///
    /// If there is no such pod set, or the template already selects other nodes.
    pub fn attach(&self, pod_set: &str, template: &mut PodTemplateSpec) -> Result<(), AttachError> {
        self.0
            .iter()
            .try_for_each(|booking| booking.updates.attach(pod_set, template))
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
        let Some(first) = self.0.first() else {
            return Ok(());
        };
        let parts: Vec<_> = self.0.iter().map(|booking| &booking.updates).collect();
        workload::attach_parts(first.own_kind, object, &parts)
    }

    /// Deletes the requests and their templates, unless others have taken their names since.
    ///
    /// # Errors
    ///
    /// If a call fails. It is safe to call again.
    pub async fn release(&self) -> Result<(), Error> {
        for booking in &self.0 {
            booking.clients.release(&booking.request).await?;
        }
        Ok(())
    }
}

impl fmt::Debug for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Capacity")
            .field(
                &self
                    .request()
                    .and_then(|request| request.metadata.name.as_ref()),
            )
            .finish()
    }
}
