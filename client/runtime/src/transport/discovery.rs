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

/// Whether an earlier answer will do.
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
        let best = |served: &[String]| {
            wanted
                .iter()
                .find_map(|want| served.iter().find(|v| v == want).cloned())
        };
        let remembered = || match freshness {
            Freshness::Cached => best(self.served.lock().get(&crd)?),
            Freshness::Fresh => None,
        };
        if let Some(version) = remembered() {
            return Ok(version);
        }
        let turn = within(transport.timeout, self.in_progress.lock()).await;
        let _turn = turn.map_err(|error| error.during(&call(resource)))?;
        // Others wait for this answer for a limited time, so it must not queue behind ordinary calls.
        let transport = &Transport {
            in_flight: Default::default(),
            ..transport.clone()
        };
        if let Some(version) = remembered() {
            return Ok(version);
        }
        let served = served_versions(transport, resource).await?;
        self.served.lock().insert(crd.clone(), served.clone());
        match best(&served) {
            Some(version) => Ok(version),
            None if served.is_empty() => Err(Error::CrdNotInstalled { crd }),
            None => {
                let wanted = wanted.iter().map(ToString::to_string).collect();
                Err(Error::VersionNotServed {
                    crd,
                    wanted,
                    served,
                })
            }
        }
    }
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
