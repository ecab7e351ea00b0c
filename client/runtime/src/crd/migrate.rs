//! Rewriting stored objects in the storage version.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::{DeepMerge, apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry};
use kube::{
    api::{GetParams, ListParams, ObjectList, ObjectMeta, Patch, PatchParams},
    core::PartialObjectMeta,
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Crd, CrdError, endpoint};
use crate::{Connection, Error, Verb, conflict::ConflictRetries, transport::Endpoint};

const PAGE: u32 = 250;
const CONCURRENT_WRITES: usize = 8;
/// A server keeps writing the old version until it has seen the CRD change. Kubernetes allows the same
/// five seconds for the servers of a cluster to see a new CRD.
const SETTLE: Duration = Duration::from_secs(5);

/// How far a migration has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Migration {
    /// Objects that are now stored in the storage version.
    pub rewritten: u64,
    /// Objects that were deleted before their turn.
    pub vanished: u64,
    /// Objects that the server refused to rewrite.
    pub failed: u64,
}

/// Rewrites every object of the named CRD in its storage version, then trims `status.storedVersions` so
/// that older versions can be removed. `on_progress` is called after each page.
///
/// Server-side apply fails on an object whose `managedFields` name a version that has been removed. So
/// where the CRD has no conversion webhook, those entries are moved to the storage version as well.
///
/// It is safe beside other writers, and safe to run again. If another version was ever stored, it first
/// waits five seconds for all servers to see the CRD. It needs `get`, `list` and `patch` on the objects,
/// `get` on the CRD and `patch` on the CRD's status.
///
/// # Errors
///
/// [`CrdError::Incomplete`] if some objects could not be rewritten, [`CrdError::Changed`] if the CRD
/// changed meanwhile, and [`CrdError::Client`] if the CRD or a page cannot be read. After any error,
/// `storedVersions` is as it was.
pub async fn migrate_storage(
    connection: &Connection,
    crd_name: &str,
    mut on_progress: impl FnMut(Migration) + Send,
) -> Result<Migration, CrdError> {
    let crds = connection.cluster_scoped::<Crd>();
    let crd = crds.get(crd_name).await?;
    let storage: Vec<_> = crd.spec.versions.iter().filter(|v| v.storage).map(|v| v.name.clone()).collect();
    let objects = endpoint(connection, &crd).ok_or_else(|| CrdError::NotEstablished {
        crd: crd_name.into(),
        reason: "no version is served".into(),
    })?;
    if crd.status.as_ref().and_then(|status| status.stored_versions.as_ref()) != Some(&storage) {
        tokio::time::sleep(SETTLE).await;
    }
    // With a webhook, a field may have another path in the storage version.
    let relabels = crd.spec.conversion.as_ref().is_none_or(|conversion| conversion.strategy == "None");

    let mut progress = Migration::default();
    let mut first_failure = None;
    let mut token = Some(String::new());
    while let Some(from) = token {
        let page = page(&objects, &from).await?;
        token = page.metadata.continue_.filter(|token| !token.is_empty());
        let writes = page
            .items
            .into_iter()
            .map(|object| rewrite(&objects, object.metadata, relabels))
            .collect::<Vec<_>>();
        for result in stream::iter(writes).buffer_unordered(CONCURRENT_WRITES).collect::<Vec<_>>().await {
            match result {
                Ok(()) => progress.rewritten += 1,
                // A missing namespace is NotFound too, but then the object is still stored.
                Err(Error::NotFound { status, .. })
                    if status
                        .details
                        .as_ref()
                        .is_some_and(|details| details.kind == crd.spec.names.plural) =>
                {
                    progress.vanished += 1;
                }
                Err(error) => {
                    progress.failed += 1;
                    first_failure.get_or_insert(error);
                }
            }
        }
        on_progress(progress);
    }
    if let Some(source) = first_failure {
        return Err(CrdError::Incomplete { crd: crd_name.into(), progress, source: source.into() });
    }

    let is_same = |live: &Crd| {
        (&live.metadata.uid, live.metadata.generation) == (&crd.metadata.uid, crd.metadata.generation)
    };
    let trim = |live: &mut Crd| {
        if is_same(live) {
            live.status.get_or_insert_default().stored_versions = Some(storage.clone());
        }
    };
    if is_same(&crds.modify_status(crd_name, trim).await?) {
        Ok(progress)
    } else {
        Err(CrdError::Changed(crd_name.into()))
    }
}

async fn page(objects: &Endpoint, token: &str) -> Result<ObjectList<PartialObjectMeta>, Error> {
    let list = async |token: &str| {
        objects.list(&ListParams::default().limit(PAGE).continue_token(token)).await?.json().await
    };
    let page = list(token).await;
    // With an expired token comes one that goes on from the same place in the present. That is enough,
    // since anything written meanwhile is in the storage version.
    let expired = page.as_ref().err().filter(|error| error.is_api(410)).and_then(Error::status);
    match expired.and_then(|status| status.metadata.as_ref()?.continue_.clone()) {
        Some(fresh) => list(&fresh).await,
        None => page,
    }
}

async fn rewrite(objects: &Endpoint, mut object: ObjectMeta, relabels: bool) -> Result<(), Error> {
    let endpoint = Endpoint { namespace: object.namespace.clone(), ..objects.clone() };
    let name = object.name.clone().unwrap_or_default();
    let mut retries = ConflictRetries::new();
    while let Err(error) = store_again(&endpoint, &name, object, relabels).await {
        retries.absorb(error).await?;
        object = read_metadata(&endpoint, &name).await?;
    }
    Ok(())
}

/// Even an empty patch makes the server decode the object and store it again. No field of the object's
/// own passes through this process, and no concurrent write can be overwritten.
async fn store_again(
    endpoint: &Endpoint,
    name: &str,
    object: ObjectMeta,
    relabels: bool,
) -> Result<(), Error> {
    let mut patch = json!({});
    let entries = object.managed_fields.unwrap_or_default();
    if relabels && let Some(entries) = relabel(entries, &endpoint.resource.api_version) {
        patch["metadata"] = json!({ "resourceVersion": object.resource_version, "managedFields": entries });
    }
    let patch = Patch::Merge(patch);
    let call = endpoint.call(Verb::Patch, Some(name));
    let reply = endpoint.send(call, &|request| request.patch(name, &PatchParams::default(), &patch)).await?;
    reply.json().await.map(|IgnoredAny| ())
}

async fn read_metadata(endpoint: &Endpoint, name: &str) -> Result<ObjectMeta, Error> {
    let call = endpoint.call(Verb::Get, Some(name));
    let reply = endpoint.send(call, &|request| request.get(name, &GetParams::default())).await?;
    Ok(reply.json::<PartialObjectMeta>().await?.metadata)
}

/// The entries in `api_version`, or `None` if they all are already.
fn relabel(entries: Vec<ManagedFieldsEntry>, api_version: &str) -> Option<Vec<ManagedFieldsEntry>> {
    entries.iter().find(|entry| entry.api_version.as_deref() != Some(api_version))?;
    let mut by_owner = BTreeMap::<_, ManagedFieldsEntry>::new();
    for mut entry in entries {
        entry.api_version = Some(api_version.into());
        // A manager that wrote through two versions had an entry for each.
        let owner = (entry.manager.clone(), entry.operation.clone(), entry.subresource.clone());
        if let Some(earlier) = by_owner.remove(&owner) {
            entry.fields_v1.merge_from(earlier.fields_v1);
        }
        by_owner.insert(owner, entry);
    }
    Some(by_owner.into_values().collect())
}
