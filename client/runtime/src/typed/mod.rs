//! The typed client, written once for all kinds and scopes.

mod collection;
mod modify;
mod object;

use std::{fmt, marker::PhantomData};

use kube::{Api, core::ApiResource};

use crate::{
    Error, Object,
    informer::{Informer, InformerConfig, InformerFactory},
    transport::Endpoint,
};

/// Which objects a [`TypedClient`] reaches.
pub mod scope {
    /// Those in one namespace.
    #[derive(Debug)]
    pub enum Namespace {}
    /// Those in all namespaces, where a name does not identify an object.
    #[derive(Debug)]
    pub enum All {}
    /// Those of a kind without namespaces.
    #[derive(Debug)]
    pub enum Cluster {}

    /// A scope in which a name identifies an object.
    pub trait Named: sealed::Sealed {}
    impl Named for Namespace {}
    impl Named for Cluster {}

    mod sealed {
        pub trait Sealed {}
        impl Sealed for super::Namespace {}
        impl Sealed for super::Cluster {}
    }
}

/// A client for the objects of a kind in one namespace.
pub type Namespaced<K> = TypedClient<K, scope::Namespace>;

/// A client that lists and watches a kind in all namespaces.
///
/// ```no_run
/// # use k8s_openapi::api::batch::v1::Job;
/// # async fn example(connection: provreq_runtime::Connection) {
/// connection.all_namespaces::<Job>().in_namespace("ml").get("train").await;
/// # }
/// ```
///
/// Without a namespace there is no `get`:
///
/// ```compile_fail
/// # use k8s_openapi::api::batch::v1::Job;
/// # async fn example(connection: provreq_runtime::Connection) {
/// connection.all_namespaces::<Job>().get("train").await;
/// # }
/// ```
pub type AllNamespaces<K> = TypedClient<K, scope::All>;

/// A client for a kind that has no namespace.
pub type ClusterScoped<K> = TypedClient<K, scope::Cluster>;

/// A client for the kind `K` in the [`scope`] `S`. Get one from a clientset or a [`Connection`](crate::Connection).
///
/// ```no_run
/// # async fn example(connection: provreq_runtime::Connection) -> Result<(), provreq_runtime::Error> {
/// use k8s_openapi::api::batch::v1::Job;
///
/// for job in connection.namespaced::<Job>("ml").list(&Default::default()).await? {
///     println!("{:?} is {:?}", job.metadata.name, job.status);
/// }
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// Every call can fail with these, beside the errors that its own docs name:
///
/// - [`Error::InvalidName`] for a name or namespace that would change the URL;
/// - [`Error::CrdNotInstalled`] or [`Error::VersionNotServed`];
/// - [`Error::Forbidden`], or [`Error::Api`] for any other refusal;
/// - [`Error::Timeout`] or [`Error::Transport`], after which a write may still have been made;
/// - [`Error::Decode`] if the answer does not fit `K`.
pub struct TypedClient<K, S> {
    endpoint: Endpoint,
    informers: InformerFactory,
    marker: PhantomData<fn() -> (K, S)>,
}

impl<K: Object, S> TypedClient<K, S> {
    /// Calls the first of these versions that the cluster serves, and still speaks `K` to the caller.
    ///
    /// All of them must have the shape of `K`. Discovery runs when first needed, and again if the chosen
    /// version goes away. A clientset's accessors without a version are made this way.
    #[must_use]
    pub fn negotiating(mut self, versions: &'static [&'static str]) -> Self {
        self.endpoint.candidates = versions;
        self
    }

    /// A client for the same objects that reads and writes them as `T`, such as a type that holds only
    /// their metadata, and so can read an object that does not fit `K`.
    pub fn decoded_as<T: Object<Scope = K::Scope>>(&self) -> TypedClient<T, S> {
        TypedClient::new(self.endpoint.clone(), self.informers.clone())
    }

    /// A client for another kind of the same scope, which is known only at run time. `K` has to fit it.
    pub(crate) fn with_resource(mut self, resource: ApiResource) -> Self {
        self.endpoint.resource = resource;
        self
    }

    /// The `apiVersion` that this client calls, which is the one to put in an owner reference.
    ///
    /// A reference outlives the call. So a client that has settled for an older version first looks
    /// whether the cluster now serves a better one, and moves to that.
    ///
    /// # Errors
    ///
    /// If discovery fails, or finds none of the versions.
    pub async fn api_version(&self) -> Result<String, Error> {
        Ok(self
            .endpoint
            .api_version(&self.endpoint.best_version().await?))
    }

    /// The informer for this client's objects. It starts now unless the connection already has it.
    ///
    /// For a `PartialObjectMeta<K>`, the server sends only metadata.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn informer(&self) -> Informer<K> {
        self.informer_with(InformerConfig::default())
    }

    /// As [`informer`](Self::informer), with filters or other settings. Equal settings share one watch,
    /// which keeps the timeout and warning handler of the connection that started it.
    pub fn informer_with(&self, config: InformerConfig) -> Informer<K> {
        self.informers.get_or_start(&self.endpoint, config, None)
    }

    /// As [`informer_with`](Self::informer_with), and passes each object through `transform` before it is cached.
    ///
    /// Use it to drop what you never read. The name, namespace, uid and resource version stay as they were. This
    /// informer is shared only by cloning it. Do not write a trimmed object back with `replace`.
    ///
    /// ```no_run
    /// # fn example(connection: provreq_runtime::Connection) {
    /// use k8s_openapi::api::core::v1::Pod;
    ///
    /// let pods = connection.all_namespaces::<Pod>();
    /// let statuses = pods.informer_with_transform(Default::default(), |pod| pod.spec = None);
    /// # }
    /// ```
    pub fn informer_with_transform(
        &self,
        config: InformerConfig,
        transform: impl Fn(&mut K) + Send + Sync + 'static,
    ) -> Informer<K> {
        self.informers
            .get_or_start(&self.endpoint, config, Some(Box::new(transform)))
    }
}

impl<K: Object<Scope = kube::core::NamespaceResourceScope>> Namespaced<K> {
    /// kube's own client for `K` and this namespace, with the connection's deadlines and warnings. It
    /// does not negotiate versions.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidName`] if the namespace is not a valid one.
    pub fn api(&self) -> Result<Api<K>, Error> {
        self.endpoint.check_namespace()?;
        let namespace = self.endpoint.namespace.as_deref().unwrap_or_default();
        Ok(Api::namespaced(
            self.endpoint.transport.wrapped_client(),
            namespace,
        ))
    }
}

impl<K: Object> AllNamespaces<K> {
    /// The same client, narrowed to one namespace.
    pub fn in_namespace(&self, namespace: &str) -> Namespaced<K> {
        let endpoint = Endpoint {
            namespace: Some(namespace.into()),
            ..self.endpoint.clone()
        };
        TypedClient::new(endpoint, self.informers.clone())
    }

    /// kube's own client for `K`, with the connection's deadlines and warnings. It does not negotiate
    /// versions.
    pub fn api(&self) -> Api<K> {
        Api::all(self.endpoint.transport.wrapped_client())
    }
}

impl<K: Object> ClusterScoped<K> {
    /// kube's own client for `K`, with the connection's deadlines and warnings. It does not negotiate
    /// versions.
    pub fn api(&self) -> Api<K> {
        Api::all(self.endpoint.transport.wrapped_client())
    }
}

impl<K, S> TypedClient<K, S> {
    pub(crate) fn new(endpoint: Endpoint, informers: InformerFactory) -> Self
    where
        K: Object,
    {
        let endpoint = Endpoint {
            is_metadata_only: K::metadata_api(),
            ..endpoint
        };
        Self {
            endpoint,
            informers,
            marker: PhantomData,
        }
    }
}

impl<K, S> Clone for TypedClient<K, S> {
    fn clone(&self) -> Self {
        Self {
            endpoint: self.endpoint.clone(),
            informers: self.informers.clone(),
            marker: PhantomData,
        }
    }
}

impl<K, S> fmt::Debug for TypedClient<K, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedClient").field(&self.endpoint).finish()
    }
}
