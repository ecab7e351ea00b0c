//! Deleting requests and their templates.

use kube::{
    ResourceExt,
    api::{DeleteParams, Preconditions},
};
use provreq_api::v1::ProvisioningRequest;

use super::{Clients, Provision, marks, submit::is_owned_by};
use crate::{Error, Namespaced, Object};

impl Provision {
    /// Deletes every request and template of this provision, in whatever state. Use it to cancel, or to
    /// start over after giving up.
    ///
    /// Only the namespace, the name and the owner matter. With an owner, what another owns is spared.
    ///
    /// # Errors
    ///
    /// If a call fails. It is safe to call again.
    pub async fn release(&self) -> Result<(), Error> {
        let (Clients { requests, templates, .. }, selection) =
            (&self.clients, marks::selection(&self.workload.name));
        let leftovers = templates.list(&selection).await?;
        for request in requests.list(&selection).await?.iter().filter(|request| !self.is_anothers(*request)) {
            self.clients.release(request).await?;
        }
        for template in leftovers.iter().filter(|template| !self.is_anothers(*template)) {
            delete_exactly(templates, template).await?;
        }
        Ok(())
    }
}

impl Clients {
    /// Deletes the request first, so that the autoscaler does not fail it for a missing template.
    pub(super) async fn release(&self, request: &ProvisioningRequest) -> Result<(), Error> {
        delete_exactly(&self.requests, request).await?;
        self.delete_templates(request).await
    }

    /// Deletes the templates first, so that after a crash the request is still there to lead to them.
    pub(super) async fn retire(&self, request: &ProvisioningRequest) -> Result<(), Error> {
        let retire = async {
            self.delete_templates(request).await?;
            delete_exactly(&self.requests, request).await
        };
        match retire.await {
            // An ended request that cannot be deleted must not keep the next one from being used.
            Err(error) if !error.is_transient() => {
                tracing::warn!(error = &error as &dyn std::error::Error, "cannot delete an earlier attempt");
                Ok(())
            }
            result => result,
        }
    }

    async fn delete_templates(&self, request: &ProvisioningRequest) -> Result<(), Error> {
        let uid = request.uid().unwrap_or_default();
        for name in request.template_names() {
            if let Some(template) =
                self.templates.get_opt(name).await?.filter(|found| is_owned_by(found, &uid))
            {
                delete_exactly(&self.templates, &template).await?;
            }
        }
        Ok(())
    }
}

/// Deletes this very object, and not one that has since taken its name.
pub(super) async fn delete_exactly<K: Object>(client: &Namespaced<K>, object: &K) -> Result<(), Error> {
    let params =
        DeleteParams::default().preconditions(Preconditions { uid: object.uid(), resource_version: None });
    match client.delete(&object.name_any(), &params).await {
        Ok(_) | Err(Error::NotFound { .. } | Error::Conflict { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}
