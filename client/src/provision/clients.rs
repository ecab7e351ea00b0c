//! The kinds that a provision works with, in its namespace.

use k8s_openapi::api::core::v1::{Pod, PodTemplate};
use kube::api::{DeleteParams, Preconditions};
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::{
    explain::{Finding, Report},
    internal::explain_planned,
};

use super::{
    deletion::{Deletion, ObjectKind},
    marks,
};
use crate::{
    Clientset, Connection, Error, Namespaced,
    informer::{Informer, InformerConfig},
    inspect::Raw,
};

#[derive(Clone, Debug)]
pub(super) struct Clients {
    pub connection: Connection,
    pub requests: Namespaced<ProvisioningRequest>,
    pub templates: Namespaced<PodTemplate>,
    pub pods: Namespaced<Pod>,
}

/// The page size for lists of pods, which bounds the memory that they take.
pub(super) const POD_PAGE_SIZE: u32 = 250;

pub(super) type RawRequest = Raw<ProvisioningRequest>;

/// What became of an object that was to be deleted.
#[derive(PartialEq)]
pub(super) enum Deleted {
    /// It is gone, or waits only for its finalizers.
    Yes,
    /// It has changed since it was read, or another object has taken its name.
    PreconditionFailed,
}

impl Clients {
    pub fn new(clients: &Clientset, namespace: &str) -> Self {
        Self {
            connection: clients.connection().clone(),
            requests: clients.autoscaling().provisioning_requests(namespace),
            templates: clients.connection().namespaced(namespace),
            pods: clients.connection().namespaced(namespace),
        }
    }

    pub fn raw_requests(&self) -> Namespaced<RawRequest> {
        self.requests.decoded_as()
    }

    /// The one informer on the requests of all provisions in the namespace.
    pub fn request_informer(&self) -> Informer<ProvisioningRequest> {
        self.requests
            .informer_with(InformerConfig::default().labels(marks::PROVISION_LABEL))
    }

    pub async fn delete(&self, deletion: &Deletion) -> Result<Deleted, Error> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(deletion.uid.clone()),
            resource_version: deletion.resource_version.clone(),
        });
        let result = match deletion.kind {
            ObjectKind::Request => self
                .raw_requests()
                .delete(&deletion.name, &params)
                .await
                .map(drop),
            ObjectKind::Template => self
                .templates
                .delete(&deletion.name, &params)
                .await
                .map(drop),
        };
        match result {
            Ok(()) | Err(Error::NotFound { .. }) => Ok(Deleted::Yes),
            Err(Error::Conflict { .. }) => Ok(Deleted::PreconditionFailed),
            Err(error) => Err(error),
        }
    }

    /// Deletes the objects in order, and stops at the first one that has changed since it was read.
    pub async fn delete_in_order(&self, deletions: &[Deletion]) -> Result<(), Error> {
        for deletion in deletions {
            if self.delete(deletion).await? == Deleted::PreconditionFailed {
                break;
            }
        }
        Ok(())
    }

    /// Deletes the request with this uid, and then the templates that it owned.
    pub async fn release(&self, request: &ProvisioningRequest) -> Result<(), Error> {
        self.delete(&Deletion::of_request(request)).await?;
        for name in request.template_names() {
            if let Some(template) = self.templates.get_opt(name).await?
                && marks::owns(request, &template)
            {
                self.delete(&Deletion::of_template(&template)).await?;
            }
        }
        Ok(())
    }

    /// The request with this name or, if there is none, the last attempt of the provision with it.
    pub async fn find(&self, name: &str) -> Result<ProvisioningRequest, Error> {
        let not_found = match self.requests.get(name).await {
            Err(error @ (Error::NotFound { .. } | Error::InvalidName { .. })) => error,
            result => return result,
        };
        match self.requests.list(&marks::list_params(name)).await {
            Ok(attempts) => attempts
                .into_iter()
                .max_by_key(marks::attempt)
                .ok_or(not_found),
            Err(Error::Forbidden { .. }) => Err(not_found),
            Err(error) => Err(error),
        }
    }

    /// Explains the request's state. A template that cannot be read is not reported as missing.
    pub async fn explain(&self, request: &ProvisioningRequest, warnings: &[Finding]) -> Report {
        let mut missing = Vec::new();
        for name in request.template_names() {
            if !missing.contains(&name) && matches!(self.templates.get_opt(name).await, Ok(None)) {
                missing.push(name);
            }
        }
        explain_planned(request, &missing, warnings, self.connection.now())
    }
}
