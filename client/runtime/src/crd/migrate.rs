//! Rewriting stored objects in the storage version.

use std::time::Duration;

use futures::{StreamExt, stream};
use kube::{
    api::{GetParams, ListParams, ObjectList, ObjectMeta, Patch, PatchParams},
    core::conversion::ConversionReview,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    Crd, CrdError, endpoint,
    owners::{Handler, Paths},
};
use crate::{
    Connection, Error, Verb, conflict::ConflictRetries, fields::text, transport::Endpoint,
};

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
    /// Rewritten objects whose `managedFields` still name another version, and which so still need the webhook.
    pub needing_webhook: u64,
}

/// Rewrites every object of the named CRD in its storage version, then trims `status.storedVersions` so
/// that older versions can be removed. `on_progress` is called after each page.
///
/// Server-side apply fails on an object whose `managedFields` name a version that has been removed. So
/// where the CRD has no conversion webhook, those entries are moved to the storage version as well. Where it has
/// one, that takes [`migrate_storage_with`].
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
    on_progress: impl FnMut(Migration) + Send,
) -> Result<Migration, CrdError> {
    migrate(connection, crd_name, None, on_progress).await
}

/// As [`migrate_storage`], for a CRD with a conversion webhook, which no object needs afterwards.
///
/// `handler` is the webhook's own, such as a generated one. It tells where each owned field is in the storage version,
/// so that a manager keeps a field that was renamed.
///
/// # Errors
///
/// As [`migrate_storage`]. An object that the handler cannot convert counts as failed.
pub async fn migrate_storage_with(
    connection: &Connection,
    crd_name: &str,
    handler: impl Fn(ConversionReview) -> ConversionReview + Send + Sync,
    on_progress: impl FnMut(Migration) + Send,
) -> Result<Migration, CrdError> {
    migrate(connection, crd_name, Some(&handler), on_progress).await
}

async fn migrate(
    connection: &Connection,
    crd_name: &str,
    handler: Option<Handler<'_>>,
    mut on_progress: impl FnMut(Migration) + Send,
) -> Result<Migration, CrdError> {
    let crds = connection.cluster_scoped::<Crd>();
    let crd = crds.get(crd_name).await?;
    let storage: Vec<_> = crd
        .spec
        .versions
        .iter()
        .filter(|v| v.storage)
        .map(|v| v.name.clone())
        .collect();
    let objects = endpoint(connection, &crd).ok_or_else(|| CrdError::NotEstablished {
        crd: crd_name.into(),
        reason: "no version is served".into(),
    })?;
    if crd
        .status
        .as_ref()
        .and_then(|status| status.stored_versions.as_ref())
        != Some(&storage)
    {
        tokio::time::sleep(SETTLE).await;
    }
    let paths = Paths::of(&crd, handler);

    let mut progress = Migration::default();
    let mut first_failure = None;
    let mut token = Some(String::new());
    while let Some(from) = token {
        let page = page(&objects, &from).await?;
        token = page.metadata.continue_.filter(|token| !token.is_empty());
        let writes = page
            .items
            .into_iter()
            .map(|object| rewrite(&objects, object, &paths))
            .collect::<Vec<_>>();
        for result in stream::iter(writes)
            .buffer_unordered(CONCURRENT_WRITES)
            .collect::<Vec<_>>()
            .await
        {
            match result {
                Ok(owners) => {
                    progress.rewritten += 1;
                    progress.needing_webhook += u64::from(owners == Owners::InOtherVersions);
                }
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
        return Err(CrdError::Incomplete {
            crd: crd_name.into(),
            progress,
            source: source.into(),
        });
    }

    let is_same = |live: &Crd| {
        (&live.metadata.uid, live.metadata.generation)
            == (&crd.metadata.uid, crd.metadata.generation)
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

async fn page(objects: &Endpoint, token: &str) -> Result<ObjectList<Value>, Error> {
    let list = async |token: &str| {
        objects
            .list(&ListParams::default().limit(PAGE).continue_token(token))
            .await?
            .json()
            .await
    };
    let page = list(token).await;
    // With an expired token comes one that goes on from the same place in the present. That is enough,
    // since anything written meanwhile is in the storage version.
    let expired = page
        .as_ref()
        .err()
        .filter(|error| error.is_api(410))
        .and_then(Error::status);
    match expired.and_then(|status| status.metadata.as_ref()?.continue_.clone()) {
        Some(fresh) => list(&fresh).await,
        None => page,
    }
}

/// The versions that an object's `managedFields` name.
#[derive(PartialEq)]
enum Owners {
    InStorageVersion,
    InOtherVersions,
}

async fn rewrite(
    objects: &Endpoint,
    mut object: Value,
    paths: &Paths<'_>,
) -> Result<Owners, Error> {
    let namespace = object["metadata"]["namespace"].as_str().map(Into::into);
    let endpoint = Endpoint {
        namespace,
        ..objects.clone()
    };
    let name = text(&object["metadata"]["name"]).to_owned();
    let mut retries = ConflictRetries::new();
    loop {
        match store_again(&endpoint, &name, &object, paths).await {
            Ok(owners) => return Ok(owners),
            Err(error) => retries.absorb(error).await?,
        }
        let call = endpoint.call(Verb::Get, Some(&name));
        object = endpoint
            .send(call, &|request| request.get(&name, &GetParams::default()))
            .await?
            .json()
            .await?;
    }
}

/// Even an empty patch makes the server decode the object and store it again. No field of the object's
/// own is sent, and no concurrent write can be overwritten.
async fn store_again(
    endpoint: &Endpoint,
    name: &str,
    object: &Value,
    paths: &Paths<'_>,
) -> Result<Owners, Error> {
    let call = endpoint.call(Verb::Patch, Some(name));
    let metadata =
        ObjectMeta::deserialize(&object["metadata"]).map_err(|error| call.undecodable(error))?;
    let entries = metadata.managed_fields.unwrap_or_default();
    let mut patch = json!({});
    let mut owners = Owners::InStorageVersion;
    if entries
        .iter()
        .any(|entry| entry.api_version.as_ref() != Some(&endpoint.resource.api_version))
    {
        match paths.moved(&entries, object).map_err(Error::BadInput)? {
            Some(moved) => {
                patch["metadata"] =
                    json!({ "resourceVersion": metadata.resource_version, "managedFields": moved })
            }
            None => owners = Owners::InOtherVersions,
        }
    }
    let patch = Patch::Merge(patch);
    let reply = endpoint
        .send(call, &|request| {
            request.patch(name, &PatchParams::default(), &patch)
        })
        .await?;
    reply.json().await.map(|IgnoredAny| owners)
}
