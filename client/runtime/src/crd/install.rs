//! Installing a CRD and waiting until it can be used.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use kube::{ResourceExt, api::PostParams};
use tokio::time::{Instant, sleep};

use super::{
    definition::{Crd, endpoint},
    error::CrdError,
    replace::replace,
};
use crate::{ClusterScoped, Connection, Error};

/// The delays between polls of a CRD that is not yet established.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .without_max_times();

/// What to do when the cluster already has the CRD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfExists {
    /// Leave it alone. This is right wherever a cloud provider, an operator or a chart manages it.
    #[default]
    Keep,
    /// Replace its spec, but keep its `caBundle` and what other managers have added. If it has objects, a change that can
    /// break them or their clients is [refused](CrdError::Breaking). So is any change to what its CEL rules enforce.
    Replace,
    /// The same, even if the change is breaking, as it is to stop serving a version.
    ForceReplace,
}

/// What [`install`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Installed {
    /// The CRD is new.
    Created,
    /// The cluster's own CRD is untouched.
    Kept,
    /// The cluster's CRD now has the given spec.
    Replaced,
}

/// Installs the CRD, then waits until it is established, for up to the connection's timeout.
///
/// # Errors
///
/// [`CrdError::Breaking`], [`CrdError::NotEstablished`] if the server does not serve it in time, and [`CrdError::Client`] if a call
/// fails.
pub async fn install(
    connection: &Connection,
    crd: &Crd,
    if_exists: IfExists,
) -> Result<Installed, CrdError> {
    let crds = connection.cluster_scoped::<Crd>();
    let name = crd.name_any();
    // Looking first lets `Keep` work for a user who may read CRDs but not create them.
    let is_new = crds.get_opt(&name).await?.is_none() && create_unless_taken(&crds, crd).await?;
    let installed = match if_exists {
        _ if is_new => Installed::Created,
        IfExists::Keep => Installed::Kept,
        IfExists::Replace | IfExists::ForceReplace => {
            replace(connection, crd, if_exists == IfExists::ForceReplace).await?;
            Installed::Replaced
        }
    };

    let started = Instant::now();
    let mut delays = BACKOFF.build();
    loop {
        let Some(reason) = why_not_ready(connection, &crds.get(&name).await?).await? else {
            return Ok(installed);
        };
        if started.elapsed() > connection.timeout() {
            return Err(CrdError::NotEstablished { crd: name, reason });
        }
        sleep(delays.next().unwrap_or_default()).await;
    }
}

/// Whether this call is what created it.
async fn create_unless_taken(crds: &ClusterScoped<Crd>, crd: &Crd) -> Result<bool, Error> {
    match crds.create(&PostParams::default(), crd).await {
        Ok(_) => Ok(true),
        Err(Error::AlreadyExists { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

async fn why_not_ready(connection: &Connection, crd: &Crd) -> Result<Option<String>, Error> {
    let status = crd.status.as_ref();
    let conditions = status
        .and_then(|status| status.conditions.as_deref())
        .unwrap_or_default();
    let is_established = conditions
        .iter()
        .any(|condition| condition.type_ == "Established" && condition.status == "True");
    if !is_established {
        let message = conditions
            .iter()
            .filter(|condition| condition.status == "False")
            .find_map(|condition| condition.message.clone());
        return Ok(Some(
            message.unwrap_or_else(|| "it has no Established condition yet".into()),
        ));
    }
    // Discovery lags behind the condition, and negotiating clients go by discovery.
    let Some(endpoint) = endpoint(connection, crd) else {
        return Ok(None);
    };
    match endpoint.rediscover().await {
        Err(Error::CrdNotInstalled { .. } | Error::VersionNotServed { .. }) => {
            Ok(Some("discovery does not list it yet".into()))
        }
        Err(error) => Err(error),
        Ok(_) => Ok(None),
    }
}
