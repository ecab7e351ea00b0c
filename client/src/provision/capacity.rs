//! Capacity that is ready for use.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::{AttachError, PodUpdates, WorkloadError};
use serde::{Serialize, de::DeserializeOwned};

use super::{checkpoint::Checkpoint, clients::Clients};
use crate::Error;

/// A booking of the room that a workload asked for. Dropping it releases nothing.
///
/// New nodes are usually still booting, and the scheduler may give them to other pods.
#[derive(Clone)]
pub struct Capacity(Vec<BookedRequest>);

#[derive(Clone)]
struct BookedRequest {
    clients: Clients,
    request: ProvisioningRequest,
    updates: PodUpdates,
    alternative: Option<String>,
}

impl Capacity {
    pub(super) const NOT_NEEDED: Self = Self(Vec::new());

    pub(super) fn new(
        clients: &Clients,
        request: ProvisioningRequest,
        updates: PodUpdates,
    ) -> Self {
        let alternative = Checkpoint::of(&request).alternative;
        Self(vec![BookedRequest {
            clients: clients.clone(),
            request,
            updates,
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

    /// The request for each node group.
    pub fn requests(&self) -> impl Iterator<Item = &ProvisioningRequest> {
        self.0.iter().map(|booked| &booked.request)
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

    /// What the class reports about the capacity, such as its node pool, with the name of each request.
    pub fn details(&self) -> impl Iterator<Item = (&str, &BTreeMap<String, String>)> {
        self.requests().filter_map(|request| {
            let details = request
                .status
                .as_ref()?
                .provisioning_class_details
                .as_ref()?;
            Some((request.metadata.name.as_deref()?, details))
        })
    }

    /// The details that the config wants for node selectors and any of the requests lacks.
    pub fn missing_details(&self) -> BTreeSet<&str> {
        let missing = self
            .0
            .iter()
            .flat_map(|booked| &booked.updates.missing_details);
        missing.map(String::as_str).collect()
    }

    /// Readies the template of the named pod set for this capacity.
    ///
    /// It gets the alternative's change and the config's node selectors. Under GKE's and vendors' classes it also names the
    /// request. Under the autoscaler's own it does not, and the pods take the booked room as ordinary pods.
    ///
    /// # Errors
    ///
    /// If there is no such pod set, or the template already selects other nodes.
    pub fn attach(&self, pod_set: &str, template: &mut PodTemplateSpec) -> Result<(), AttachError> {
        self.0
            .iter()
            .try_for_each(|booked| booked.updates.attach(pod_set, template))
    }

    /// Attaches every pod template of a Job or [another workload](provreq_workload) that needed
    /// capacity. [`workload::detach`](provreq_workload::detach) undoes it.
    ///
    /// # Errors
    ///
    /// As [`workload::attach`](provreq_workload::attach). The object is then unchanged.
    pub fn attach_workload<T: Serialize + DeserializeOwned>(
        &self,
        object: &mut T,
    ) -> Result<(), WorkloadError> {
        if self.0.is_empty() {
            return Ok(());
        }
        let parts: Vec<_> = self.0.iter().map(|booked| booked.updates.clone()).collect();
        provreq_workload::attach(object, &parts)
    }

    /// Deletes the requests and their templates, unless others have taken their names since.
    ///
    /// # Errors
    ///
    /// If a call fails. It is safe to call again.
    pub async fn release(&self) -> Result<(), Error> {
        for booked in &self.0 {
            booked.clients.release(&booked.request).await?;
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
