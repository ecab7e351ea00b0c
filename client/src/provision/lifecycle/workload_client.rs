//! Reading and writing a workload of any kind.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams, PostParams};
use provreq_workload::internal::DEFAULT_QUEUE;
use serde_json::{Value, json};

use crate::{
    Error, Namespaced,
    inspect::{AnyKind, Raw, local_queues},
    provision::{ProvisionError, clients::Clients, workload::WorkloadObject},
};

pub(super) struct WorkloadClient {
    /// Of `Pod`, only the scope matters.
    client: Namespaced<Raw<Pod>>,
}

pub(super) enum Lookup {
    Found(Value),
    NotFound,
    Forbidden,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WriteMode {
    Real,
    DryRun,
}

impl WorkloadClient {
    pub fn new(clients: &Clients, namespace: &str, workload: &WorkloadObject) -> Self {
        let [api_version, kind] =
            ["/apiVersion", "/kind"].map(|field| workload.text(field).unwrap_or_default());
        let any = AnyKind::named(&clients.connection, api_version, kind);
        Self {
            client: any.client.in_namespace(namespace),
        }
    }

    pub async fn read(&self, name: &str) -> Result<Lookup, Error> {
        match self.client.get_opt(name).await {
            Ok(Some(found)) => Ok(Lookup::Found(json!(found))),
            Ok(None) => Ok(Lookup::NotFound),
            Err(Error::Forbidden { .. }) => Ok(Lookup::Forbidden),
            Err(error) => Err(error),
        }
    }

    /// Creates the workload or, if it exists, changes it from what was read to `wanted`. `None` means that somebody
    /// else came first.
    pub async fn write(
        &self,
        read: &WorkloadObject,
        wanted: &Value,
        write: WriteMode,
    ) -> Result<Option<Value>, Error> {
        let dry_run = write == WriteMode::DryRun;
        let result = if read.uid().is_none() {
            let manifest = serde_json::from_value(wanted.clone()).map_err(unusable)?;
            self.client
                .create(
                    &PostParams {
                        dry_run,
                        ..PostParams::default()
                    },
                    &manifest,
                )
                .await
        } else {
            let params = PatchParams {
                dry_run,
                ..PatchParams::default()
            };
            self.client
                .patch(read.name(), &params, &json_patch_for(read, wanted)?)
                .await
        };
        match result {
            // The server rejects a JSON patch whose paths no longer exist as invalid, before it compares the
            // version. That is a conflict too.
            Err(error @ Error::Invalid { .. }) if read.uid().is_some() => match self
                .read(read.name())
                .await?
            {
                Lookup::Found(live) if live["metadata"]["resourceVersion"] != *version(read) => {
                    Ok(None)
                }
                _ => Err(error),
            },
            result => none_on_conflict(read, result),
        }
    }

    pub async fn clear_start_time(&self, read: &WorkloadObject) -> Result<Option<Value>, Error> {
        let patch = json!({ "metadata": { "resourceVersion": version(read) }, "status": { "startTime": null } });
        let result = self
            .client
            .patch_status(read.name(), &PatchParams::default(), &Patch::Merge(patch))
            .await;
        none_on_conflict(read, result)
    }
}

/// Only what differs is sent, so fields that the caller's type does not know are kept.
fn json_patch_for(read: &WorkloadObject, wanted: &Value) -> Result<Patch<()>, Error> {
    let mut patch = json_patch::diff(&read.object, wanted);
    let guard =
        json!({ "op": "replace", "path": "/metadata/resourceVersion", "value": version(read) });
    patch
        .0
        .push(serde_json::from_value(guard).map_err(unusable)?);
    Ok(Patch::Json(patch))
}

fn version(workload: &WorkloadObject) -> &Value {
    &workload.object["metadata"]["resourceVersion"]
}

/// The written object, or `None` if another writer came first.
fn none_on_conflict(
    read: &WorkloadObject,
    result: Result<Raw<Pod>, Error>,
) -> Result<Option<Value>, Error> {
    match result {
        Ok(written) => Ok(Some(json!(written))),
        Err(Error::Conflict { .. } | Error::AlreadyExists { .. }) => Ok(None),
        Err(Error::NotFound { .. }) if read.uid().is_some() => Ok(None),
        Err(error) => Err(error),
    }
}

fn unusable(error: serde_json::Error) -> Error {
    Error::BadInput(format!("the workload cannot be sent: {error}"))
}

/// Fails if Kueue would manage a workload that has no queue's label.
pub(super) async fn check_no_default_queue(
    clients: &Clients,
    namespace: &str,
) -> Result<(), ProvisionError> {
    match local_queues(&clients.connection)
        .client
        .in_namespace(namespace)
        .get_opt(DEFAULT_QUEUE)
        .await
    {
        Ok(Some(_)) => Err(ProvisionError::Queued {
            queue: DEFAULT_QUEUE.into(),
        }),
        Err(error) if error.is_transient() => Err(error.into()),
        // Without the permission, the label that Kueue adds in a dry run still shows it.
        Ok(None) | Err(_) => Ok(()),
    }
}
