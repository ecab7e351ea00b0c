//! Asking the cluster which versions of a kind it serves.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde::de::DeserializeOwned;
use tokio::{sync::Mutex, time::timeout};

use super::{Endpoint, Reply};
use crate::{Call, Error, Verb};

#[derive(Default)]
pub(crate) struct NegotiatedVersions {
    /// By CRD name.
    served: parking_lot::Mutex<HashMap<String, Vec<String>>>,
    /// Held during discovery, so that a burst of first calls asks only once.
    asking: Mutex<()>,
}

impl Endpoint {
    /// The version to call.
    pub async fn version(&self) -> Result<String, Error> {
        if self.candidates.is_empty() {
            Ok(self.resource.version.clone())
        } else {
            self.negotiate(false).await
        }
    }

    /// The version to call, by a fresh look at the cluster.
    pub async fn rediscover(&self) -> Result<String, Error> {
        self.negotiate(true).await
    }

    async fn negotiate(&self, refresh: bool) -> Result<String, Error> {
        let (crd, after) = (self.crd_name(), self.connection.timeout);
        let own = [self.resource.version.as_str()];
        let wanted = if self.candidates.is_empty() { &own } else { self.candidates };
        let choose =
            |served: &[String]| wanted.iter().find_map(|want| served.iter().find(|v| v == want).cloned());

        let versions = &self.connection.versions;
        let known =
            || versions.served.lock().get(&crd).filter(|_| !refresh).and_then(|served| choose(served));
        if let Some(version) = known() {
            return Ok(version);
        }
        let turn = timeout(after, versions.asking.lock()).await;
        let _turn = turn.map_err(|_| Error::Timeout { call: self.discovery_call().into(), after })?;
        if let Some(version) = known() {
            return Ok(version);
        }
        let served = self.served_versions().await?;
        versions.served.lock().insert(crd.clone(), served.clone());
        match choose(&served) {
            Some(version) => Ok(version),
            None if served.is_empty() => Err(Error::CrdNotInstalled { crd }),
            None => Err(Error::VersionNotServed {
                crd,
                wanted: wanted.iter().map(|v| (*v).into()).collect(),
                served,
            }),
        }
    }

    /// A group can exist for the sake of other kinds, so each of its versions is searched for this one.
    async fn served_versions(&self) -> Result<Vec<String>, Error> {
        let mut served = Vec::new();
        for version in self.discover::<APIGroup>(&self.resource.group).await?.versions {
            let list: APIResourceList = self.discover(&version.group_version).await?;
            if list.resources.iter().any(|resource| resource.name == self.resource.plural) {
                served.push(version.version);
            }
        }
        Ok(served)
    }

    async fn discover<T: DeserializeOwned + Default>(&self, path: &str) -> Result<T, Error> {
        let call = self.discovery_call();
        let request = match http::Request::get(format!("/apis/{path}")).body(Vec::new()) {
            Ok(request) => request,
            Err(error) => {
                return Err(Error::Transport {
                    call: call.into(),
                    source: kube::Error::HttpError(error).into(),
                });
            }
        };
        match Reply::to(request, call, &self.connection).await {
            Err(error) if error.is_api(404) => Ok(T::default()),
            reply => reply?.json().await,
        }
    }

    fn discovery_call(&self) -> Call {
        let resource = format!("/apis/{}", self.resource.group);
        Call {
            verb: Verb::Get,
            group: String::new(),
            resource,
            subresource: None,
            namespace: None,
            name: None,
        }
    }
}
