//! Setting a fake cluster up, and looking into it.

use std::{fmt, sync::Arc, time::Duration};

use k8s_openapi::{
    api::{core, events},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Resource,
    client::Body,
    core::{ApiResource, conversion::ConversionReview},
};
use parking_lot::Mutex;
use provreq_schema::{internal::permissions::Permissions, manifest};
use serde::Serialize;
use tower::BoxError;

use super::{
    calls::LoggedCall,
    faults::{Action, Fault, Faults},
    rbac::{self, Grants},
    server::{self, KindSpec, Request, Response, Store},
};
use crate::{Call, Object, Verb};

/// An API server in memory, behind an ordinary [`kube::Client`]. Clones share one cluster.
///
/// It is checked against kube-apiserver 1.34 by a conformance suite and a differential test, and answers 501 to
/// what it does not support:
///
/// - subresources other than `status` and `scale`, tables, protobuf, OpenAPI and streaming lists;
/// - built-in kinds that were not [added](Self::add_builtin);
/// - versions that need a conversion webhook, until it has [their handler](Self::convert_with);
/// - values under a check that [`CrdValidator`](provreq_schema::validation::CrdValidator) cannot make, unless
///   those are [allowed](Self::allow_unsupported).
///
/// Every namespace exists, and every call is allowed until you [limit a client](Self::client_with_roles). Built-in kinds merge as on the
/// server, and their names, field types, metadata and quantities are checked. The rules and defaults of single kinds need a real server.
#[derive(Clone, Default)]
pub struct FakeServer {
    store: Arc<Mutex<Store>>,
    faults: Arc<Mutex<Faults>>,
    calls: Arc<Mutex<Vec<LoggedCall>>>,
}

#[derive(Clone)]
enum Caller {
    /// Its calls are not logged, and get no faults.
    Unobserved,
    /// It may do anything.
    Admin,
    /// It may do only what its roles grant.
    Restricted(Arc<Grants>),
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

impl FakeServer {
    /// A server with no kinds yet but CRDs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Installs a CRD, or replaces it and keeps its objects.
    ///
    /// # Errors
    ///
    /// If the CRD has no storage version, a version without a schema, or a default or rule that the
    /// server would refuse.
    pub fn add_crd(&self, crd: &CustomResourceDefinition) -> Result<(), SetupError> {
        server::add_crd(&mut self.store.lock(), crd)
            .map_err(|status| SetupError::Refused(status.message))
    }

    /// Serves a built-in kind, such as `Job`. Either kind of Event brings the other along.
    pub fn add_builtin<K: Object + k8s_openapi::Resource>(&self) {
        let mut store = self.store.lock();
        if K::KIND == "Event" {
            store.register(KindSpec::builtin::<core::v1::Event>());
            store.register(KindSpec::builtin::<events::v1::Event>());
        } else {
            store.register(KindSpec::builtin::<K>());
        }
    }

    /// Converts between the versions of the kind `K` with this handler, such as a generated one, in place of the
    /// webhook that its CRD names.
    ///
    /// # Errors
    ///
    /// If the kind is not installed, or its CRD names no webhook.
    pub fn convert_with<K: Resource<DynamicType = ()>>(
        &self,
        handler: impl Fn(ConversionReview) -> ConversionReview + Send + Sync + 'static,
    ) -> Result<(), SetupError> {
        self.store
            .lock()
            .convert_with(&ApiResource::erase::<K>(&()), Arc::new(handler))
            .map_err(SetupError::Refused)
    }

    /// Lets values pass the checks that the validator cannot make, where they would get 501. A real server may
    /// refuse them.
    pub fn allow_unsupported(&self) {
        self.store.lock().allow_unsupported();
    }

    /// Serves the kind `K` in these versions only, as an older or newer cluster would.
    ///
    /// # Errors
    ///
    /// If the kind is not installed, or lacks one of the versions.
    pub fn serve_only<K: Resource<DynamicType = ()>>(
        &self,
        versions: &[&str],
    ) -> Result<(), SetupError> {
        self.store
            .lock()
            .serve_only(&ApiResource::erase::<K>(&()), versions)
            .map_err(SetupError::Refused)
    }

    /// Adds a valid object with its status, and with its uid and creation time if it has them. Without a
    /// namespace, it goes to `default`.
    ///
    /// # Errors
    ///
    /// If its kind is not installed, if it is invalid, or if its name is taken.
    pub fn seed(&self, object: &impl Serialize) -> Result<(), SetupError> {
        let object =
            serde_json::to_value(object).map_err(|error| SetupError::Refused(error.to_string()))?;
        server::seed(&mut self.store.lock(), object)
            .map_err(|status| SetupError::Refused(status.message))
    }

    /// Seeds each object in a YAML or JSON manifest, such as a `kubectl get -o yaml` dump. CRDs are installed.
    ///
    /// # Errors
    ///
    /// If the manifest cannot be read, or at the first object that is refused. Those before it stay.
    pub fn seed_manifest(&self, manifest: impl AsRef<[u8]>) -> Result<(), SetupError> {
        for document in manifest::read("manifest", manifest.as_ref())? {
            document.check_type(self.store.lock().crds())?;
            self.seed(document.value()).map_err(|error| {
                SetupError::Refused(format!("manifest:{}: {error}", document.line_of("")))
            })?;
        }
        Ok(())
    }

    /// A client whose calls are logged and are subject to injected faults. Like any client, it needs a tokio runtime.
    pub fn client(&self) -> kube::Client {
        self.connect(Caller::Admin)
    }

    /// As [`client`](Self::client), but it may do only what the Roles and ClusterRoles in a YAML or JSON manifest allow.
    ///
    /// Roles count in `namespace`, whichever they name, and that is the client's default. If the manifest has bindings, a
    /// role counts only as it is bound, to whomever. Other objects are skipped, so give the file that you deploy.
    ///
    /// # Errors
    ///
    /// If the manifest cannot be read, holds no role, or binds one that it lacks.
    pub fn client_with_roles(
        &self,
        namespace: &str,
        manifest: impl AsRef<[u8]>,
    ) -> Result<kube::Client, SetupError> {
        let permissions = Permissions::read(manifest.as_ref()).map_err(SetupError::Refused)?;
        let grants = Grants {
            permissions,
            namespace: namespace.into(),
        };
        Ok(self.connect(Caller::Restricted(Arc::new(grants))))
    }

    /// A client for the test's own use, and for doubles of other controllers: its calls are not logged, and injected faults do not affect them.
    pub fn unobserved_client(&self) -> kube::Client {
        self.connect(Caller::Unobserved)
    }

    /// The calls so far, in order of arrival. Discovery is left out, and so is a dry run of a kind that is not installed.
    pub fn calls(&self) -> Vec<LoggedCall> {
        self.calls.lock().clone()
    }

    /// The smallest roles that allow all [`calls`](Self::calls) so far, as YAML: a Role, and a ClusterRole for the calls
    /// that were in no namespace. Both have this name, and no rule is narrowed to the names of objects.
    pub fn smallest_roles(&self, name: &str) -> String {
        // JSON values always serialize.
        manifest::to_yaml(rbac::smallest_roles(&self.calls.lock(), name)).unwrap_or_default()
    }

    /// Adds a fault. A call gets the first fault that matches it.
    pub fn inject(&self, fault: Fault) {
        self.faults.lock().add(fault);
    }

    /// Breaks the connection of every open watch of the kind `K`.
    pub fn cut_watches<K: Resource<DynamicType = ()>>(&self) {
        self.store.lock().cut_watches(&ApiResource::erase::<K>(&()));
    }

    /// Forgets the history of the kind `K`, so that its watches and continue tokens get 410 Expired.
    pub fn expire_watches<K: Resource<DynamicType = ()>>(&self) {
        self.store
            .lock()
            .expire_watches(&ApiResource::erase::<K>(&()));
    }

    /// Delays each event on watches of the kind `K` by this long, so that caches are stale meanwhile.
    ///
    /// # Errors
    ///
    /// If the kind is not installed.
    pub fn delay_watches<K: Resource<DynamicType = ()>>(
        &self,
        lag: Duration,
    ) -> Result<(), SetupError> {
        self.store
            .lock()
            .delay_watches(&ApiResource::erase::<K>(&()), lag)
            .map_err(SetupError::Refused)
    }

    fn connect(&self, caller: Caller) -> kube::Client {
        let cluster = self.clone();
        let namespace = match &caller {
            Caller::Restricted(grants) => grants.namespace.clone(),
            Caller::Unobserved | Caller::Admin => "default".into(),
        };
        let service =
            tower::service_fn(move |request| cluster.clone().serve(request, caller.clone()));
        kube::Client::new(service, namespace)
    }

    async fn serve(
        self,
        request: http::Request<Body>,
        caller: Caller,
    ) -> Result<Response, BoxError> {
        let (head, body) = request.into_parts();
        let Some(request) = Request::parse(&head, body.collect_bytes().await?) else {
            return Ok(server::discover(&self.store.lock(), &head));
        };
        if matches!(caller, Caller::Unobserved)
            || server::is_dry_run_of_unknown_kind(&self.store, &request)
        {
            return Ok(server::handle(&self.store, &request));
        }
        self.observe(&request, &caller).await
    }

    fn authorize_and_handle(&self, request: &Request, caller: &Caller) -> Response {
        if let Caller::Restricted(grants) = caller {
            let mut needed = vec![request.authorized()];
            if server::would_create(&self.store.lock(), request) {
                needed.push(Call {
                    verb: Verb::Create,
                    ..request.call.clone()
                });
            }
            if let Some(call) = needed.iter().find(|call| !grants.allows(call)) {
                let message = format!("no rule of the client's roles lets it {call}");
                return server::failure_of(call, 403, &message);
            }
        }
        server::handle(&self.store, request)
    }

    /// Logs the call, applies any fault that matches it, and answers it.
    async fn observe(&self, request: &Request, caller: &Caller) -> Result<Response, BoxError> {
        let position = {
            let mut calls = self.calls.lock();
            calls.push(LoggedCall {
                call: request.call.clone(),
                version: request.version.clone(),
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
            Some(Action::Fail(code)) => server::failure_of(
                &request.call,
                code,
                "a fault was injected into the fake cluster",
            ),
            Some(Action::Disconnect) => return Err(server::broken_connection()),
            _ => self.authorize_and_handle(request, caller),
        };
        if matches!(action, Some(Action::LoseReply)) {
            return Err(server::broken_connection());
        }
        self.calls.lock()[position].code = Some(response.status().as_u16());
        Ok(response)
    }
}

impl fmt::Debug for FakeServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeServer").finish_non_exhaustive()
    }
}
