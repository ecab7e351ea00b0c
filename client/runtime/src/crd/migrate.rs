//! Rewriting stored objects in the storage version.

use std::{fmt, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use kube::core::conversion::ConversionReview;

use super::{
    definition::{Crd, has_webhook, stored_versions},
    error::CrdError,
    managed_fields::{Handler, Paths},
    objects::Objects,
    outcome::{LeftObject, Migration},
    rewrite::Rewriter,
};
use crate::{Connection, Error, json::text};

const CONCURRENT_WRITES: usize = 8;
/// A server keeps writing the old version until it has seen the CRD change. Kubernetes allows the same
/// five seconds for the servers of a cluster to see a new CRD.
const PROPAGATION_DELAY: Duration = Duration::from_secs(5);

/// A migration that is yet to run. Await it. See [`migrate_storage`].
#[must_use = "it does nothing until it is awaited"]
pub struct Migrate<'a> {
    connection: &'a Connection,
    crd_name: &'a str,
    on_progress: Box<dyn FnMut(Migration) + Send + 'a>,
    handler: Option<Box<dyn Fn(ConversionReview) -> ConversionReview + Send + Sync + 'a>>,
    is_dry_run: bool,
}

/// Rewrites every object of the named CRD in its storage version, then trims `status.storedVersions` so
/// that older versions can be removed. `on_progress` is called after each page.
///
/// An object is rewritten only if it comes back whole in the version that it was stored in. Its `managedFields`
/// move to the storage version too, since server-side apply fails on an object whose entries name a removed version.
///
/// It is safe beside other writers, and safe to run again. If another version was ever stored, it first
/// waits five seconds for all servers to see the CRD. It needs `get`, `list` and `patch` on the objects,
/// `get` on the CRD and `patch` on the CRD's status.
///
/// # Errors
///
/// [`CrdError::HandlerNeeded`] and [`CrdError::StoredVersionNotServed`] before anything is written.
/// [`CrdError::Incomplete`] if some objects were left, [`CrdError::Changed`] if the CRD
/// changed meanwhile, and [`CrdError::Client`] if the CRD or a page cannot be read. After any error,
/// `storedVersions` is as it was.
pub fn migrate_storage<'a>(
    connection: &'a Connection,
    crd_name: &'a str,
    on_progress: impl FnMut(Migration) + Send + 'a,
) -> Migrate<'a> {
    Migrate {
        connection,
        crd_name,
        on_progress: Box::new(on_progress),
        handler: None,
        is_dry_run: false,
    }
}

impl<'a> Migrate<'a> {
    /// Gives the handler of the CRD's conversion webhook, such as a generated one. A CRD that has a webhook needs it.
    pub fn with_handler(
        mut self,
        handler: impl Fn(ConversionReview) -> ConversionReview + Send + Sync + 'a,
    ) -> Self {
        self.handler = Some(Box::new(handler));
        self
    }

    /// Has the server check each write, and store none. The result is what a real run would give.
    pub fn dry_run(mut self) -> Self {
        self.is_dry_run = true;
        self
    }

    async fn run(mut self) -> Result<Migration, CrdError> {
        let crds = self.connection.cluster_scoped::<Crd>();
        let crd = crds.get(self.crd_name).await?;
        let storage = crd.spec.versions.iter().filter(|version| version.storage);
        let storage: Vec<_> = storage.map(|version| version.name.clone()).collect();
        let handler: Option<Handler> = match (has_webhook(&crd), &self.handler) {
            (false, _) => None,
            (true, Some(handler)) => Some(&**handler),
            (true, None) => return Err(CrdError::HandlerNeeded(self.crd_name.into())),
        };
        let rewriter = Rewriter {
            objects: &Objects::of(self.connection, &crd)?,
            handler,
            paths: Paths::of(&crd, handler),
            is_dry_run: self.is_dry_run,
        };
        if stored_versions(&crd) != Some(&storage) {
            tokio::time::sleep(PROPAGATION_DELAY).await;
        }

        let progress = rewrite_all(&crd, &rewriter, &mut *self.on_progress).await?;
        if self.is_dry_run {
            return Ok(progress);
        }
        // If the CRD has changed meanwhile, objects may again be stored in another version.
        let live = crds
            .modify_status(self.crd_name, |live| {
                if has_same_spec(live, &crd) {
                    live.status.get_or_insert_default().stored_versions = Some(storage.clone());
                }
            })
            .await?;
        if !has_same_spec(&live, &crd) {
            return Err(CrdError::Changed(self.crd_name.into()));
        }
        Ok(progress)
    }
}

fn has_same_spec(a: &Crd, b: &Crd) -> bool {
    a.metadata.uid == b.metadata.uid && a.metadata.generation == b.metadata.generation
}

async fn rewrite_all(
    crd: &Crd,
    rewriter: &Rewriter<'_>,
    on_progress: &mut (dyn FnMut(Migration) + Send),
) -> Result<Migration, CrdError> {
    let mut progress = Migration::default();
    let mut left = Vec::new();
    let mut token = Some(String::new());
    while let Some(from) = token {
        let page = rewriter.objects.page(&from).await?;
        token = page.metadata.continue_.filter(|token| !token.is_empty());
        let writes: Vec<_> = page
            .items
            .iter()
            .map(|object| rewriter.rewrite(object))
            .collect();
        let results: Vec<_> = stream::iter(writes)
            .buffered(CONCURRENT_WRITES)
            .collect()
            .await;
        for (object, result) in page.items.iter().zip(results) {
            match result {
                Ok(()) => progress.rewritten += 1,
                Err(error) if has_vanished(crd, &error) => progress.vanished += 1,
                Err(cause) => {
                    progress.failed += 1;
                    left.push(LeftObject {
                        namespace: object["metadata"]["namespace"].as_str().map(Into::into),
                        name: text(&object["metadata"]["name"]).into(),
                        cause,
                    });
                }
            }
        }
        on_progress(progress);
    }
    if left.is_empty() {
        return Ok(progress);
    }
    Err(CrdError::Incomplete {
        crd: crd.metadata.name.clone().unwrap_or_default(),
        progress,
        left,
    })
}

/// A missing namespace is NotFound too, but then the object is still stored.
fn has_vanished(crd: &Crd, error: &Error) -> bool {
    let Error::NotFound { status, .. } = error else {
        return false;
    };
    status
        .details
        .as_ref()
        .is_some_and(|details| details.kind == crd.spec.names.plural)
}

impl<'a> IntoFuture for Migrate<'a> {
    type Output = Result<Migration, CrdError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}

impl fmt::Debug for Migrate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Migrate")
            .field("crd_name", &self.crd_name)
            .field("is_dry_run", &self.is_dry_run)
            .finish_non_exhaustive()
    }
}
