//! Asking the cluster which versions of a kind it serves.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::core::ApiResource;
use serde::de::DeserializeOwned;

use super::{
    exchange::{Transport, within},
    reply::Reply,
};
use crate::{Call, Error, Verb};

/// What the cluster has said about the versions that it serves.
#[derive(Default)]
pub(crate) struct Discovery {
    /// By CRD name.
    served: parking_lot::Mutex<HashMap<String, Vec<String>>>,
    /// Held during discovery, so that a burst of first calls asks only once.
    in_progress: tokio::sync::Mutex<()>,
}

/// Whether the cached result of discovery may be used.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Freshness {
    Cached,
    Fresh,
}

impl Discovery {
    pub(super) fn has_asked_about(&self, resource: &ApiResource) -> bool {
        self.served.lock().contains_key(&crd_name(resource))
    }

    /// The first of the wanted versions that the cluster serves.
    pub(super) async fn choose(
        &self,
        transport: &Transport,
        resource: &ApiResource,
        wanted: &[&str],
        freshness: Freshness,
    ) -> Result<String, Error> {
        let crd = crd_name(resource);
        if let Some(version) = self.cached_choice(&crd, wanted, freshness) {
            return Ok(version);
        }
        let _guard = within(transport.timeout, self.in_progress.lock())
            .await
            .map_err(|error| error.during(&call(resource)))?;
        // Others wait for this answer for a limited time, so it must not queue behind ordinary calls.
        let transport = &Transport {
            in_flight: Default::default(),
            ..transport.clone()
        };
        // Another caller may have run discovery while this one waited for the lock.
        if let Some(version) = self.cached_choice(&crd, wanted, freshness) {
            return Ok(version);
        }
        let served = served_versions(transport, resource).await?;
        self.served.lock().insert(crd.clone(), served.clone());
        if let Some(version) = first_served(wanted, &served) {
            return Ok(version);
        }
        if served.is_empty() {
            return Err(Error::CrdNotInstalled { crd });
        }
        Err(Error::VersionNotServed {
            crd,
            wanted: wanted.iter().map(ToString::to_string).collect(),
            served,
        })
    }

    fn cached_choice(&self, crd: &str, wanted: &[&str], freshness: Freshness) -> Option<String> {
        match freshness {
            Freshness::Cached => first_served(wanted, self.served.lock().get(crd)?),
            Freshness::Fresh => None,
        }
    }
}

fn first_served(wanted: &[&str], served: &[String]) -> Option<String> {
    wanted
        .iter()
        .find(|wanted| served.iter().any(|version| version == *wanted))
        .map(ToString::to_string)
}

pub(super) fn crd_name(resource: &ApiResource) -> String {
    format!("{}.{}", resource.plural, resource.group)
        .trim_end_matches('.')
        .into()
}

/// A group can exist for the sake of other kinds, so each of its versions is searched for this one.
async fn served_versions(
    transport: &Transport,
    resource: &ApiResource,
) -> Result<Vec<String>, Error> {
    let group: APIGroup = read(transport, &resource.group, call(resource)).await?;
    let mut served = Vec::new();
    for version in group.versions {
        let list: APIResourceList = read(transport, &version.group_version, call(resource)).await?;
        if list
            .resources
            .iter()
            .any(|listed| listed.name == resource.plural)
        {
            served.push(version.version);
        }
    }
    Ok(served)
}

/// A path that is not served reads as empty.
async fn read<T: DeserializeOwned + Default>(
    transport: &Transport,
    path: &str,
    call: Call,
) -> Result<T, Error> {
    let request = match http::Request::get(format!("/apis/{path}")).body(Vec::new()) {
        Ok(request) => request,
        Err(error) => return Err(call.unsendable(kube::Error::HttpError(error))),
    };
    match Reply::to(request, call, transport).await {
        Err(error) if error.is_api(404) => Ok(T::default()),
        reply => reply?.json().await,
    }
}

fn call(resource: &ApiResource) -> Call {
    Call {
        verb: Verb::Get,
        group: String::new(),
        resource: format!("/apis/{}", resource.group),
        subresource: None,
        namespace: None,
        name: None,
    }
}
