//! The URL of a kind's objects, in the version that the cluster serves.

use kube::core::{ApiResource, Request, request};
use provreq_schema::names;
use serde_json::Value;

use super::Reply;
use crate::{Call, Connection, Error, Verb};

type Built = Result<http::Request<Vec<u8>>, request::Error>;

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub connection: Connection,
    pub resource: ApiResource,
    pub namespace: Option<String>,
    /// The versions to choose from, best first. When empty, the resource's own is used.
    pub candidates: &'static [&'static str],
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
        format!("{}.{}", self.resource.plural, self.resource.group).trim_end_matches('.').into()
    }

    pub fn api_version(&self, version: &str) -> String {
        format!("{}/{version}", self.resource.group).trim_start_matches('/').into()
    }

    pub async fn send(&self, call: Call, build: &(dyn Fn(&Request) -> Built + Sync)) -> Result<Reply, Error> {
        self.check_namespace()?;
        // A create has its name in the body, where the server judges it.
        call.name.as_deref().filter(|_| call.verb != Verb::Create).map_or(Ok(()), check_name)?;
        let version = self.version().await?;
        match self.send_as(&version, call.clone(), build).await {
            Err(error) if error.is_api(404) && !self.resource.group.is_empty() => {
                // The path is not served. Discovery tells why, or gives a version that now is.
                match self.rediscover().await? {
                    now if now == version => Err(error),
                    now => self.send_as(&now, call, build).await,
                }
            }
            result => result,
        }
    }

    pub fn check_namespace(&self) -> Result<(), Error> {
        let Some(value) = &self.namespace else { return Ok(()) };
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
        build: &(dyn Fn(&Request) -> Built + Sync),
    ) -> Result<Reply, Error> {
        let api_version = self.api_version(version);
        let root = if self.resource.group.is_empty() { "api" } else { "apis" };
        let namespace = self.namespace.as_ref().map(|name| format!("namespaces/{name}/")).unwrap_or_default();
        let mut request = match build(&Request::new(format!(
            "/{root}/{api_version}/{namespace}{}",
            self.resource.plural
        ))) {
            Ok(request) => request,
            Err(error) => {
                return Err(Error::Transport {
                    call: call.into(),
                    source: kube::Error::BuildRequest(error).into(),
                });
            }
        };
        // Negotiated versions have one shape, so relabelling is the whole conversion, as on the server.
        if version != self.resource.version
            && let Ok(Value::Object(mut body)) = serde_json::from_slice(request.body())
            && body.get("apiVersion").is_some_and(|found| *found == *self.resource.api_version)
        {
            body.insert("apiVersion".into(), api_version.into());
            *request.body_mut() = Value::Object(body).to_string().into_bytes();
        }
        Reply::to(request, call, &self.connection).await
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    let rule = match name {
        "" => "must not be empty",
        "." | ".." => "must not be '.' or '..'",
        _ if name.contains(['/', '?', '%']) => "must not contain '/', '?' or '%'",
        _ => return Ok(()),
    };
    Err(Error::InvalidName { what: "name", value: name.into(), rule: rule.into() })
}
