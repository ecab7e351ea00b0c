//! The generic core that every clientset wraps.

use std::{fmt, num::NonZeroUsize, sync::Arc, time::Duration};

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
    core::{ApiResource, ClusterResourceScope, NamespaceResourceScope},
};
use parking_lot::Mutex;

use crate::{
    AllNamespaces, ClusterScoped, Error, Namespaced, Object, TypedClient,
    informer::InformerFactory,
    kubectl::{Credentials, Flags, spawn_detached},
    transport::{
        DEFAULT_TIMEOUT, Discovery, Endpoint, InFlightLimit, Transport, Warnings, with_retries,
    },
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
    transport: Transport,
    discovery: Arc<Discovery>,
    informers: InformerFactory,
    /// What other crates keep for as long as the connection, by its type.
    pub(crate) shared: Arc<Mutex<http::Extensions>>,
}

impl Connection {
    /// Waits 30 seconds for a silent server, and logs its warnings through `tracing`.
    ///
    /// The client keeps its own retries. kube's default ones hide throttling and can repeat a create, so prefer
    /// [`from_config`](Self::from_config).
    pub fn new(client: kube::Client) -> Self {
        let warnings = Warnings::new(|warning| tracing::warn!("the API server warns: {warning}"));
        Self {
            transport: Transport {
                client,
                timeout: DEFAULT_TIMEOUT,
                warnings: Arc::new(warnings),
                clock: Arc::default(),
                in_flight: Arc::default(),
                log: None,
            },
            discovery: Arc::default(),
            informers: InformerFactory::new(),
            shared: Arc::default(),
        }
    }

    /// Connects as kubectl would: to the current context, or if there is none, as the pod's service account.
    ///
    /// # Errors
    ///
    /// [`Error::Connect`] if there is neither, or it cannot be used.
    pub async fn try_default() -> Result<Self, Error> {
        let mut config = Self::infer_config(&KubeConfigOptions::default())?;
        config.apply_debug_overrides();
        Self::sign_in(config).await
    }

    /// The config that kubectl would use with `--context`, `--cluster` and `--user` as in the options, for
    /// [`from_config`](Self::from_config).
    ///
    /// # Errors
    ///
    /// [`Error::Connect`] if a kubeconfig cannot be loaded, or nothing chooses a cluster.
    pub fn infer_config(options: &KubeConfigOptions) -> Result<Config, Error> {
        Flags {
            names: options.clone(),
            ..Flags::default()
        }
        .config()
    }

    /// Connects as kubectl would with this kubeconfig, and the context that the options name.
    ///
    /// # Errors
    ///
    /// [`Error::Connect`] if there is no such context, or it cannot be used.
    pub async fn from_kubeconfig(
        kubeconfig: Kubeconfig,
        options: &KubeConfigOptions,
    ) -> Result<Self, Error> {
        let flags = Flags {
            names: options.clone(),
            ..Flags::default()
        };
        Self::sign_in(flags.config_of(&kubeconfig)?).await
    }

    /// Connects as the config says, and retries and renews credentials as client-go does. It blocks while a credential
    /// plugin runs.
    ///
    /// Like kubectl, it sends no credentials to a server at `http://`.
    ///
    /// A call is sent again, up to ten times and within the timeout, if the server answers 429 or 5xx with a
    /// `Retry-After`. A read is also sent again if its connection breaks. `default_retry: false` turns both off.
    ///
    /// # Errors
    ///
    /// [`Error::Connect`] if the certificates, the credentials or the proxy cannot be used.
    pub fn from_config(mut config: Config) -> Result<Self, Error> {
        let has_retries = std::mem::take(&mut config.default_retry);
        let namespace = config.default_namespace.clone();
        let credentials = Credentials::new(config).map_err(Error::connect)?;
        Ok(Self::new(with_retries(credentials, has_retries, namespace)))
    }

    /// As [`from_config`](Self::from_config), without blocking.
    pub(crate) async fn sign_in(config: Config) -> Result<Self, Error> {
        let connection = spawn_detached(move || Self::from_config(config)).await;
        connection.map_err(Error::connect)?
    }

    /// Sets how long the server may stay silent, before an answer or within one. A watch may be silent
    /// for its own length, and then for this time or 15 seconds, whichever is less.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.transport.timeout = timeout;
        self
    }

    /// Sets how many calls this connection and its later clones have in flight at once, by default 32. The rest wait
    /// in a queue for as long as the server goes on answering. Watches and followed logs do not count.
    #[must_use]
    pub fn with_max_calls_in_flight(mut self, max: NonZeroUsize) -> Self {
        self.transport.in_flight = Arc::new(InFlightLimit::new(max));
        self
    }

    /// Gives `log` a line for each call, with its outcome and its time.
    pub(crate) fn with_call_log(mut self, log: fn(&str)) -> Self {
        self.transport.log = Some(log);
        self
    }

    /// Sends each distinct `Warning` from the server to `handler`, once, in place of `tracing`.
    #[must_use]
    pub fn with_warning_handler(mut self, handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.transport.warnings = Arc::new(Warnings::new(handler));
        self
    }

    /// The client that this was made from.
    pub fn client(&self) -> &kube::Client {
        &self.transport.client
    }

    /// The time on the API server's clock, to within about a second. Compare the times in objects with this.
    ///
    /// It makes no call: it is this machine's clock, corrected by the `Date` headers of the answers so far.
    /// It follows tokio's clock, so it agrees with sleeps in tests that pause time.
    pub fn now(&self) -> jiff::Timestamp {
        self.transport.clock.now()
    }

    /// The informers that were started through this connection and its clones.
    pub fn informers(&self) -> &InformerFactory {
        &self.informers
    }

    /// A client for the objects of a kind in one namespace.
    pub fn namespaced<K: Object<Scope = NamespaceResourceScope>>(
        &self,
        namespace: &str,
    ) -> Namespaced<K> {
        self.typed(Some(namespace))
    }

    /// A client for the objects of a kind in all namespaces.
    pub fn all_namespaces<K: Object<Scope = NamespaceResourceScope>>(&self) -> AllNamespaces<K> {
        self.typed(None)
    }

    /// A client for a kind that has no namespace.
    pub fn cluster_scoped<K: Object<Scope = ClusterResourceScope>>(&self) -> ClusterScoped<K> {
        self.typed(None)
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.transport.timeout
    }

    pub(crate) fn endpoint(&self, resource: ApiResource, namespace: Option<&str>) -> Endpoint {
        Endpoint {
            transport: self.transport.clone(),
            discovery: self.discovery.clone(),
            resource,
            namespace: namespace.map(Into::into),
            candidates: &[],
            is_metadata_only: false,
        }
    }

    fn typed<K: Object, S>(&self, namespace: Option<&str>) -> TypedClient<K, S> {
        TypedClient::new(
            self.endpoint(ApiResource::erase::<K>(&()), namespace),
            self.informers.clone(),
        )
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("timeout", &self.transport.timeout)
            .finish_non_exhaustive()
    }
}
