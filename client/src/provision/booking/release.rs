//! Deleting a provision's requests.

use std::collections::BTreeSet;

use futures::{TryStreamExt, future};
use kube::{ResourceExt, api::ListParams};
use provreq_api::{
    annotations, conditions::Phase, internal::is_autoscaler_class, v1::ProvisioningRequest,
};
use provreq_workload::internal::{Booking, PodInfo, marks::PARENT_LABEL};

use super::{
    booker::Booker,
    snapshot::{Snapshot, part_of},
};
use crate::{
    Error,
    provision::{
        PROVISION_LABEL, ProvisionError, clients::POD_PAGE_SIZE, decide::Goal, deletion::Deletion,
        description::Description, driver::Driver,
    },
};

impl Booker<'_> {
    /// Deletes the requests, templates and bookmark of all parts.
    pub(in crate::provision) async fn release(&self) -> Result<(), Error> {
        self.description.owner_reference().map_err(cannot_release)?;
        // The workload may have had other pod sets before, so the parts are also found by label.
        let selector = format!("{PARENT_LABEL}={}", self.description.label());
        let listed = self
            .clients
            .raw_requests()
            .list(&ListParams::default().labels(&selector))
            .await?;
        let mut labels: BTreeSet<_> = listed
            .iter()
            .filter_map(|request| request.labels().get(PROVISION_LABEL).cloned())
            .collect();
        // A part may have only templates as yet.
        labels.extend(self.parts(None).iter().map(Description::label));

        // The bookmark is deleted before the requests, because a wait that found it would create its request
        // again. It is deleted after them too, because another process may have written one meanwhile.
        self.release_bookmark().await?;
        for label in labels.into_iter().rev() {
            self.release_part(label).await?;
        }
        self.release_bookmark().await
    }

    /// Releases the provision, unless pods depend on it.
    pub(in crate::provision) async fn release_if_unused(&self) -> Result<(), Error> {
        let snapshot = Snapshot {
            requests: self.read_requests().await?,
            ..Snapshot::default()
        };
        if self.are_unused(&snapshot).await? {
            self.release().await?;
        }
        Ok(())
    }

    /// Deletes the requests of a provision whose last request has ended, unless another process has started
    /// again.
    pub(in crate::provision) async fn release_ended(
        &self,
        last: &ProvisioningRequest,
    ) -> Result<(), Error> {
        let snapshot = self.read().await?;
        if snapshot.has(last) {
            self.delete_if_unused(&snapshot).await?;
        }
        Ok(())
    }

    /// Deletes the snapshot's objects, so that the provision starts again. Returns false, and deletes nothing,
    /// if pods use them.
    pub(super) async fn delete_if_unused(&self, snapshot: &Snapshot) -> Result<bool, Error> {
        if !self.are_unused(snapshot).await? {
            return Ok(false);
        }
        if snapshot.requests.is_empty() {
            // Only templates are in the way.
            self.release().await?;
        }
        for request in &snapshot.requests {
            self.clients.release(request).await?;
        }
        self.delete_bookmark(snapshot).await?;
        Ok(true)
    }

    /// Whether no pod runs on nodes that belong to one of the requests, as those of GKE's queue do.
    pub(super) async fn are_unused(&self, snapshot: &Snapshot) -> Result<bool, Error> {
        let has_nodes = |request: &&ProvisioningRequest| {
            !is_autoscaler_class(&request.spec.provisioning_class_name)
                && matches!(
                    request.phase().phase,
                    Phase::Provisioned | Phase::BookingExpired
                )
        };
        let names: Vec<_> = snapshot
            .requests
            .iter()
            .filter(has_nodes)
            .map(ResourceExt::name_any)
            .collect();
        if names.is_empty() {
            return Ok(true);
        }
        let pods = self
            .clients
            .pods
            .list_stream(&ListParams::default().limit(POD_PAGE_SIZE));
        let is_in_use = pods.try_any(|pod| {
            let uses_one = annotations::request(&pod)
                .is_some_and(|name| names.iter().any(|ours| ours == name));
            future::ready(uses_one && PodInfo::of(&pod).is_live())
        });
        match is_in_use.await {
            Ok(is_in_use) => Ok(!is_in_use),
            Err(error) if error.is_transient() => Err(error),
            // The pods cannot be read, so only a workload that has not started proves that none runs.
            Err(_) => Ok(self.is_workload_waiting),
        }
    }

    /// Deletes the unanswered requests of the parts after one that has no booking, so that their nodes do not idle.
    pub(super) async fn cancel_later_parts(
        &self,
        later: &[Description],
        snapshot: &Snapshot,
    ) -> Result<(), Error> {
        let mut deletions = Vec::new();
        for request in &snapshot.requests {
            let is_later = later.iter().any(|part| part.label() == part_of(request));
            if is_later && Booking::of(request, self.now()) == Booking::Waiting {
                deletions.push(Deletion::of_unchanged_request(request));
            }
        }
        self.clients.delete_in_order(&deletions).await
    }

    async fn release_part(&self, label: String) -> Result<(), Error> {
        let part = self.description.part(label, &[]);
        let released = Driver::new(self.clients, &part).run(&Goal::Release).await;
        released.map(drop).map_err(cannot_release)
    }
}

fn cannot_release(error: ProvisionError) -> Error {
    match error {
        ProvisionError::Client(error) => error,
        error => Error::BadInput(format!("cannot release the provision: {error}")),
    }
}
