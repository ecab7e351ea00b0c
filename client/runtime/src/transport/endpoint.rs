//! The URL of a kind's objects, in the version that the cluster serves.

use std::{fmt, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use kube::{
    api::{ListParams, WatchParams},
    core::{ApiResource, Request, request},
};
use provreq_schema::names;
use serde_json::Value;

use super::{
    discovery::{self, Discovery, Freshness},
    exchange::Transport,
    reply::Reply,
};
use crate::{Call, Error, Verb};

type BuildResult = Result<http::Request<Vec<u8>>, request::Error>;

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub transport: Transport,
    pub discovery: Arc<Discovery>,
    pub resource: ApiResource,
    pub namespace: Option<String>,
    /// The versions to choose from, best first. When empty, the resource's own is used.
    pub candidates: &'static [&'static str],
    /// Whether lists and watches ask for nothing but metadata.
    pub is_metadata_only: bool,
}

impl Endpoint {
    pub fn call(&self, verb: Verb, name: Option<&str>) -> Call {
        Call {
            verb,
            group: self.resource.group.clone(),
            resource: self.resource.plural.clone(),
            subresource: None,
            namespace: self.namespace.clone(),
            name: name.map(Into::into),
        }
    }

    pub fn crd_name(&self) -> String {
        discovery::crd_name(&self.resource)
    }

    pub fn api_version(&self, version: &str) -> String {
        format!("{}/{version}", self.resource.group)
            .trim_start_matches('/')
            .into()
    }

    /// The version to call.
    pub async fn version(&self) -> Result<String, Error> {
        if self.candidates.is_empty() {
            return Ok(self.resource.version.clone());
        }
        self.discovery
            .choose(
                &self.transport,
                &self.resource,
                self.candidates,
                Freshness::Cached,
            )
            .await
    }

    /// The version to call, after making sure that no better one has appeared.
    pub async fn best_version(&self) -> Result<String, Error> {
        let version = self.version().await?;
        match self.candidates.first() {
            Some(best) if *best != version => self.rediscover().await,
            _ => Ok(version),
        }
    }

    /// The version to call, after running discovery again.
    pub async fn rediscover(&self) -> Result<String, Error> {
        let own = [self.resource.version.as_str()];
        let wanted = if self.candidates.is_empty() {
            &own
        } else {
            self.candidates
        };
        self.discovery
            .choose(&self.transport, &self.resource, wanted, Freshness::Fresh)
            .await
    }

    pub async fn list(&self, params: &ListParams) -> Result<Reply, Error> {
        let list = if self.is_metadata_only {
            Request::list_metadata
        } else {
            Request::list
        };
        self.send(self.call(Verb::List, None), &|request| {
            list(request, params)
        })
        .await
    }

    pub async fn watch(
        &self,
        params: &WatchParams,
        resource_version: &str,
    ) -> Result<Reply, Error> {
        let watch = if self.is_metadata_only {
            Request::watch_metadata
        } else {
            Request::watch
        };
        self.send(self.call(Verb::Watch, None), &|request| {
            watch(request, params, resource_version)
        })
        .await
    }

    /// The future is boxed, or each caller's would be as large, and a debug build would run out of stack.
    pub fn send<'a>(
        &'a self,
        call: Call,
        build: &'a (dyn Fn(&Request) -> BuildResult + Sync),
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        self.send_in_a_served_version(call, build).boxed()
    }

    async fn send_in_a_served_version(
        &self,
        call: Call,
        build: &(dyn Fn(&Request) -> BuildResult + Sync),
    ) -> Result<Reply, Error> {
        self.check_namespace()?;
        // A create has its name in the body, where the server validates it.
        if let Some(name) = &call.name
            && call.verb != Verb::Create
        {
            check_name(name)?;
        }
        let version = match self.candidates.first() {
            // A read does no harm in the wrong version, and most clusters serve the best one.
            Some(best)
                if call.verb == Verb::Get && !self.discovery.has_asked_about(&self.resource) =>
            {
                best.to_string()
            }
            _ => self.version().await?,
        };
        match self.send_as(&version, call.clone(), build).await {
            Err(error) if error.is_api(404) && !self.resource.group.is_empty() => {
                // The path is not served. Discovery tells why, or gives a version that now is.
                match self.rediscover().await? {
                    served if served == version => Err(error),
                    served => self.send_as(&served, call, build).await,
                }
            }
            result => result,
        }
    }

    pub fn check_namespace(&self) -> Result<(), Error> {
        let Some(value) = &self.namespace else {
            return Ok(());
        };
        names::check_namespace(value).map_err(|rule| Error::InvalidName {
            what: "namespace",
            value: value.clone(),
            rule: rule.to_string(),
        })
    }

    async fn send_as(
        &self,
        version: &str,
        call: Call,
        build: &(dyn Fn(&Request) -> BuildResult + Sync),
    ) -> Result<Reply, Error> {
        let api_version = self.api_version(version);
        let root = if self.resource.group.is_empty() {
            "api"
        } else {
            "apis"
        };
        let namespace = self
            .namespace
            .as_ref()
            .map(|name| format!("namespaces/{name}/"))
            .unwrap_or_default();
        let url = format!("/{root}/{api_version}/{namespace}{}", self.resource.plural);
        let mut request = match build(&Request::new(url)) {
            Ok(request) => request,
            Err(error) => return Err(call.unsendable(kube::Error::BuildRequest(error))),
        };
        // Negotiated versions have one shape, so relabelling is the whole conversion, as on the server.
        if version != self.resource.version
            && let Ok(Value::Object(mut body)) = serde_json::from_slice(request.body())
            && body
                .get("apiVersion")
                .is_some_and(|found| *found == *self.resource.api_version)
        {
            body.insert("apiVersion".into(), api_version.into());
            *request.body_mut() = Value::Object(body).to_string().into_bytes();
        }
        Reply::to(request, call, &self.transport).await
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("resource", &self.resource)
            .field("namespace", &self.namespace)
            .field("candidates", &self.candidates)
            .finish_non_exhaustive()
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    let rule = match name {
        "" => "must not be empty",
        "." | ".." => "must not be '.' or '..'",
        _ if name.contains(['/', '?', '%']) => "must not contain '/', '?' or '%'",
        _ => return Ok(()),
    };
    Err(Error::InvalidName {
        what: "name",
        value: name.into(),
        rule: rule.into(),
    })
}
