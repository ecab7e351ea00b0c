//! The fake API server, set up for our kinds.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{Event, PodTemplate},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Resource, core::conversion::ConversionReview};
use provreq_api::crds;
use provreq_runtime::fake::{FakeServer, Fault, LoggedCall, SetupError};
use serde::Serialize;

use crate::{Clientset, Object};

/// An API server in memory, behind an ordinary [`kube::Client`]. Clones share one cluster.
///
/// It is a [`FakeServer`] that starts with our kinds, and that type says what it does not support. See
/// the [module](super) for an example.
#[derive(Clone, Debug)]
pub struct FakeCluster(FakeServer);

impl FakeCluster {
    /// A cluster with provreq's CRDs, PodTemplates and Events.
    pub fn new() -> Self {
        let cluster = Self::without_crds();
        cluster.add_builtin::<Event>();
        for crd in crds::all_recursive() {
            cluster
                .add_crd(&crd)
                .expect("our CRDs have a storage version and schemas");
        }
        cluster
    }

    /// A cluster with only PodTemplates.
    pub fn without_crds() -> Self {
        let server = FakeServer::new();
        server.add_builtin::<PodTemplate>();
        Self(server)
    }

    /// A clientset over [`client`](Self::client).
    pub fn clientset(&self) -> Clientset {
        Clientset::new(self.client())
    }

    /// Installs a CRD, or replaces it and keeps its objects.
    ///
    /// # Errors
    ///
    /// If the CRD has no storage version, a version without a schema, or a default or rule that the
    /// server would refuse.
    pub fn add_crd(&self, crd: &CustomResourceDefinition) -> Result<(), SetupError> {
        self.0.add_crd(crd)
    }

    /// Serves a built-in kind, such as `Job`.
    pub fn add_builtin<K: Object + k8s_openapi::Resource>(&self) {
        self.0.add_builtin::<K>();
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
        self.0.convert_with::<K>(handler)
    }

    /// Lets values pass the checks that the validator cannot make, where they would get 501. A real server may
    /// refuse them.
    pub fn allow_unsupported(&self) {
        self.0.allow_unsupported();
    }

    /// Holds built-in kinds to valid names and to their fields' types, and treats their unknown fields as the server does.
    /// A namespace then has to exist before anything is created in it, and `default` does.
    pub fn check_builtins(&self) {
        self.0.check_builtins();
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
        self.0.serve_only::<K>(versions)
    }

    /// Adds a valid object with its status, and with its uid and creation time if it has them. Without a
    /// namespace, it goes to `default`.
    ///
    /// # Errors
    ///
    /// If its kind is not installed, if it is invalid, or if its name is taken.
    pub fn seed(&self, object: &impl Serialize) -> Result<(), SetupError> {
        self.0.seed(object)
    }

    /// Seeds each object in a YAML or JSON manifest, such as a `kubectl get -o yaml` dump. CRDs are installed.
    ///
    /// # Errors
    ///
    /// If the manifest cannot be read, or at the first object that is refused. Those before it stay.
    pub fn seed_manifest(&self, manifest: impl AsRef<[u8]>) -> Result<(), SetupError> {
        self.0.seed_manifest(manifest)
    }

    /// A client whose calls are logged and meet injected faults. Like any client, it needs a tokio runtime.
    pub fn client(&self) -> kube::Client {
        self.0.client()
    }

    /// As [`client`](Self::client), but it may do only what the Roles and ClusterRoles in a YAML or JSON manifest allow.
    ///
    /// Roles count in `namespace`, whichever they name, and that is the client's default. If the manifest has bindings, a
    /// role counts only as it is bound, to whomever. Other objects are passed over, so give the file that you deploy.
    ///
    /// # Errors
    ///
    /// If the manifest cannot be read, holds no role, or binds one that it lacks.
    pub fn client_with_roles(
        &self,
        namespace: &str,
        manifest: impl AsRef<[u8]>,
    ) -> Result<kube::Client, SetupError> {
        self.0.client_with_roles(namespace, manifest)
    }

    /// A client for the test's own use, and the autoscaler's: its calls are not logged and meet no faults.
    pub fn unobserved_client(&self) -> kube::Client {
        self.0.unobserved_client()
    }

    /// The calls so far, in order of arrival. Discovery is left out, and so is a dry run of a kind that is not held.
    pub fn calls(&self) -> Vec<LoggedCall> {
        self.0.calls()
    }

    /// The smallest roles that allow all [`calls`](Self::calls) so far, as YAML: a Role, and a ClusterRole for the calls
    /// that were in no namespace. Both have this name, and no rule is narrowed to the names of objects.
    pub fn smallest_roles(&self, name: &str) -> String {
        self.0.smallest_roles(name)
    }

    /// Adds a fault. A call meets the first one that matches it.
    pub fn inject(&self, fault: Fault) {
        self.0.inject(fault);
    }

    /// Has watches of the kind `K` hear of each change only this long after it, so that caches are stale meanwhile.
    ///
    /// # Errors
    ///
    /// If the kind is not installed.
    pub fn delay_watches<K: Resource<DynamicType = ()>>(
        &self,
        lag: Duration,
    ) -> Result<(), SetupError> {
        self.0.delay_watches::<K>(lag)
    }

    /// Breaks the connection of every open watch of the kind `K`.
    pub fn cut_watches<K: Resource<DynamicType = ()>>(&self) {
        self.0.cut_watches::<K>();
    }

    /// Forgets the history of the kind `K`, so that its watches and continue tokens get 410 Expired.
    pub fn expire_watches<K: Resource<DynamicType = ()>>(&self) {
        self.0.expire_watches::<K>();
    }
}

impl Default for FakeCluster {
    fn default() -> Self {
        Self::new()
    }
}
