//! Setting a fake cluster up, and looking into it.

use std::{fmt, sync::Arc};

use k8s_openapi::{
    api::core::v1::PodTemplate,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Resource, client::Body, core::ApiResource};
use parking_lot::Mutex;
use provreq_api::{crds, manifest};
use serde::Serialize;
use serde_json::Value;
use tower::BoxError;

use super::{
    Fault,
    faults::{Action, Faults},
    server::{self, KindSpec, Request, Response, Store},
};
use crate::{Call, Clientset, Object};

/// An API server in memory, behind an ordinary [`kube::Client`]. Clones share one cluster.
///
/// It is held to kube-apiserver 1.34 by a conformance suite and a differential test, and answers 501 to
/// what it does not support:
///
/// - subresources other than `status`, tables, protobuf, OpenAPI, aggregated discovery and streaming lists;
/// - versions that need a conversion webhook;
/// - values under a schema keyword that [`Validator`](provreq_api::validation::Validator) cannot judge;
/// - built-in kinds that were not registered, CRDs among them;
/// - strategic merge patches and applies that touch a list of a built-in kind outside its metadata.
///
/// Every namespace exists and every call is allowed. Built-in kinds get no validation and no defaults.
#[derive(Clone)]
pub struct FakeCluster {
    store: Arc<Mutex<Store>>,
    faults: Arc<Mutex<Faults>>,
    calls: Arc<Mutex<Vec<LoggedCall>>>,
}

/// A call that the fake received.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LoggedCall {
    /// The verb and its target.
    pub call: Call,
    /// The API version that was called.
    pub version: String,
    /// The body, if it was JSON.
    pub body: Option<Value>,
    /// The HTTP status of the answer. `None` if there is none yet, or the connection was made to break.
    pub code: Option<u16>,
}

impl LoggedCall {
    /// Whether the call was about the kind `K`, in any version.
    pub fn is<K: Resource<DynamicType = ()>>(&self) -> bool {
        self.call.group == K::group(&()) && self.call.resource == K::plural(&())
    }
}

/// Why a fake cluster cannot be set up as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The manifest cannot be read.
    #[error(transparent)]
    Manifest(#[from] manifest::Error),
    /// The fake refuses a CRD, a version or an object, for this reason.
    #[error("{0}")]
    Refused(String),
}

impl FakeCluster {
    /// A cluster with provreq's CRDs and PodTemplates.
    pub fn new() -> Self {
        let cluster = Self::without_crds();
        crds::all().iter().flat_map(KindSpec::from_crd).for_each(|spec| cluster.store.lock().register(spec));
        cluster
    }

    /// A cluster with only PodTemplates.
    pub fn without_crds() -> Self {
        let cluster = Self { store: Arc::default(), faults: Arc::default(), calls: Arc::default() };
        cluster.add_builtin::<PodTemplate>();
        cluster
    }

    /// Installs a CRD, or replaces it and keeps its objects.
    pub fn add_crd(&self, crd: &CustomResourceDefinition) -> Result<(), SetupError> {
        self.store.lock().register(KindSpec::from_crd(crd).map_err(SetupError::Refused)?);
        Ok(())
    }

    /// Stores a built-in kind, such as `Job`, without validating it.
    pub fn add_builtin<K: Object + k8s_openapi::Resource>(&self) {
        self.store.lock().register(KindSpec::builtin::<K>());
    }

    /// Serves the kind `K` in these versions only, as an older or newer cluster would.
    pub fn serve_only<K: Resource<DynamicType = ()>>(&self, versions: &[&str]) -> Result<(), SetupError> {
        self.store.lock().serve_only(&ApiResource::erase::<K>(&()), versions).map_err(SetupError::Refused)
    }

    /// Adds a valid object with its status, and with its uid and creation time if it has them. Without a
    /// namespace, it goes to `default`.
    pub fn seed(&self, object: &impl Serialize) -> Result<(), SetupError> {
        let object = serde_json::to_value(object).map_err(|error| SetupError::Refused(error.to_string()))?;
        server::seed(&mut self.store.lock(), object).map_err(|status| SetupError::Refused(status.message))
    }

    /// Seeds each object in a YAML or JSON manifest, such as a `kubectl get -o yaml` dump. CRDs are installed.
    pub fn seed_manifest(&self, manifest: impl AsRef<[u8]>) -> Result<(), SetupError> {
        manifest::read("manifest", manifest.as_ref())?.iter().try_for_each(|document| {
            let seeded = match (document.group(), document.kind()) {
                ("apiextensions.k8s.io", "CustomResourceDefinition") => self.add_crd(&document.decode()?),
                _ => self.seed(document.value()),
            };
            seeded.map_err(|error| SetupError::Refused(format!("manifest:{}: {error}", document.line_of(""))))
        })
    }

    /// A client whose calls are logged and meet injected faults. Like any client, it needs a tokio runtime.
    pub fn client(&self) -> kube::Client {
        self.connect(true)
    }

    /// A clientset over [`client`](Self::client).
    pub fn clientset(&self) -> Clientset {
        Clientset::new(self.client())
    }

    /// A client for the test's own use, and the autoscaler's: its calls are not logged and meet no faults.
    pub fn unobserved_client(&self) -> kube::Client {
        self.connect(false)
    }

    /// The calls so far, in order of arrival. Discovery is left out.
    pub fn calls(&self) -> Vec<LoggedCall> {
        self.calls.lock().clone()
    }

    /// Adds a fault. A call meets the first one that matches it.
    pub fn inject(&self, fault: Fault) {
        self.faults.lock().add(fault);
    }

    /// Breaks the connection of every open watch of the kind `K`.
    pub fn cut_watches<K: Resource<DynamicType = ()>>(&self) {
        self.store.lock().interrupt(&ApiResource::erase::<K>(&()), false);
    }

    /// Forgets the history of the kind `K`, so that its watches and continue tokens get 410 Expired.
    pub fn expire_watches<K: Resource<DynamicType = ()>>(&self) {
        self.store.lock().interrupt(&ApiResource::erase::<K>(&()), true);
    }

    fn connect(&self, is_observed: bool) -> kube::Client {
        let cluster = self.clone();
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let cluster = cluster.clone();
            async move {
                let (head, body) = request.into_parts();
                match Request::parse(&head, body.collect_bytes().await?) {
                    Some(request) if is_observed => cluster.observe(&request).await,
                    Some(request) => Ok(server::handle(&cluster.store, &request)),
                    None => Ok(server::discover(&cluster.store.lock(), &head)),
                }
            }
        });
        kube::Client::new(service, "default")
    }

    async fn observe(&self, request: &Request) -> Result<Response, BoxError> {
        let (call, version) = (request.call.clone(), request.version.clone());
        let position = {
            let mut calls = self.calls.lock();
            calls.push(LoggedCall {
                call,
                version,
                body: serde_json::from_slice(&request.body).ok(),
                code: None,
            });
            calls.len() - 1
        };
        let action = self.faults.lock().take(&request.call);
        if let Some(Action::Delay(delay)) = action {
            tokio::time::sleep(delay).await;
        }
        let response = match action {
            Some(Action::Fail(code)) => server::injected_failure(code, &request.call),
            Some(Action::Disconnect) => return Err(server::broken_connection()),
            _ => server::handle(&self.store, request),
        };
        if matches!(action, Some(Action::LoseReply)) {
            return Err(server::broken_connection());
        }
        self.calls.lock()[position].code = Some(response.status().as_u16());
        Ok(response)
    }
}

impl Default for FakeCluster {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for FakeCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeCluster").finish_non_exhaustive()
    }
}
