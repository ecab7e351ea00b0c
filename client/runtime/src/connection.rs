//! The generic core that every clientset wraps.

use std::{fmt, sync::Arc, time::Duration};

use kube::core::{ClusterResourceScope, NamespaceResourceScope};

use crate::{
    AllNamespaces, ClusterScoped, Error, Namespaced, Object, TypedClient,
    informer::InformerFactory,
    transport::{NegotiatedVersions, Warnings},
};

/// A [`kube::Client`] with deadlines, warnings and shared informers. It gives a typed client for any kind.
///
/// A generated clientset wraps one: `Clientset::from(connection)`.
///
/// ```no_run
/// # async fn example(client: kube::Client) -> Result<(), provreq_runtime::Error> {
/// use std::time::Duration;
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use provreq_runtime::Connection;
///
/// let connection = Connection::new(client)
///     .with_timeout(Duration::from_secs(5))
///     .with_warning_handler(|warning| eprintln!("Warning: {warning}"));
/// let settings = connection.namespaced::<ConfigMap>("web").get("settings").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Connection {
    client: kube::Client,
    pub(crate) timeout: Duration,
    pub(crate) warnings: Arc<Warnings>,
    pub(crate) versions: Arc<NegotiatedVersions>,
    informers: InformerFactory,
}

impl Connection {
    /// Waits 30 seconds for a silent server, and logs its warnings through `tracing`.
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            timeout: Duration::from_secs(30),
            warnings: Arc::new(Warnings::new(|warning| tracing::warn!("the API server warns: {warning}"))),
            versions: Arc::default(),
            informers: InformerFactory::new(),
        }
    }

    /// Connects as the kubeconfig or the pod's service account says.
    pub async fn try_default() -> Result<Self, Error> {
        kube::Client::try_default().await.map(Self::new).map_err(|error| Error::Connect(error.into()))
    }

    /// Sets how long the server may stay silent, before an answer or within one. A watch may be silent
    /// for its own timeout on top of this.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sends each distinct `Warning` from the server to `handler`, once, in place of `tracing`.
    #[must_use]
    pub fn with_warning_handler(mut self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.warnings = Arc::new(Warnings::new(handler));
        self
    }

    /// The client that this was made from.
    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    /// The time of day. It follows tokio's clock, so it agrees with sleeps in tests that pause time.
    pub fn now(&self) -> jiff::Timestamp {
        crate::clock::now()
    }

    /// The informers that were started through this connection and its clones.
    pub fn informers(&self) -> &InformerFactory {
        &self.informers
    }

    /// A client for the objects of a kind in one namespace.
    pub fn namespaced<K: Object<Scope = NamespaceResourceScope>>(&self, namespace: &str) -> Namespaced<K> {
        TypedClient::new(self, Some(namespace))
    }

    /// A client for the objects of a kind in all namespaces.
    pub fn all_namespaces<K: Object<Scope = NamespaceResourceScope>>(&self) -> AllNamespaces<K> {
        TypedClient::new(self, None)
    }

    /// A client for a kind that has no namespace.
    pub fn cluster_scoped<K: Object<Scope = ClusterResourceScope>>(&self) -> ClusterScoped<K> {
        TypedClient::new(self, None)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
