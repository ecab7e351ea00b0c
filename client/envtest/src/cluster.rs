//! One test's share of the server.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use k8s_openapi::{
    api::{
        authorization::v1::SelfSubjectAccessReview,
        core::v1::Namespace,
        rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition as Crd, CustomResourceDefinitionSpec,
    },
};
use kube::{Config, ResourceExt, config::Kubeconfig};
use provreq_runtime::{
    Connection, Object, TypedClient,
    crd::{self, CrdError, IfExists},
    scope,
};
use provreq_schema::internal::rights::Rights;
use serde_json::{Value, json};
use tokio::{sync::Mutex, task::spawn_blocking, time::sleep};

use crate::{
    leftovers::Leftovers,
    plane::{Binaries, ControlPlane, User},
};

/// A made-up group. Each role gets a rule on it, by which to see that the server has read the role.
const MARK: &str = "envtest.provreq";
const PAUSE: Duration = Duration::from_millis(20);
const MOST_PAUSES: usize = 1500;

static PLANE: LazyLock<Result<ControlPlane, String>> = LazyLock::new(|| {
    Binaries::find()
        .and_then(|binaries| ControlPlane::start_with(&binaries, &[]))
        .map_err(|error| format!("{error:#}"))
});
static INSTALLED: Mutex<BTreeMap<String, CustomResourceDefinitionSpec>> =
    Mutex::const_new(BTreeMap::new());

/// Why a test cannot have its cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The programs cannot be found or installed, or the server does not become ready.
    #[error("the test server is not available: {0}")]
    Server(String),
    /// Another test of this binary has installed another CRD of this name.
    #[error("the tests of one binary share a server, and another has installed a different {0}")]
    OtherCrd(String),
    /// The server does not take a CRD.
    #[error(transparent)]
    Crd(#[from] CrdError),
    /// The manifest cannot be read, or does not say which rights it gives.
    #[error("{0}")]
    Roles(String),
    /// A call failed, as when the server refuses a role.
    #[error(transparent)]
    Client(#[from] provreq_runtime::Error),
}

/// A new namespace on a real API server, which the tests of one binary share. See the [crate] docs for an example.
///
/// Dropping its last clone removes all that was created through its clients.
#[derive(Clone)]
pub struct TestCluster {
    config: Config,
    /// For the namespace and the roles, which stay for as long as any client does.
    admin: Connection,
    client: kube::Client,
    objects: Arc<Objects>,
}

/// What the test's own clients create. It goes with the last clone of the cluster, even if a task still holds a client.
struct Objects(Arc<Leftovers>);

impl Drop for Objects {
    fn drop(&mut self) {
        self.0.remove();
    }
}

impl TestCluster {
    /// Starts the server if no test has, installs these CRDs, and makes a namespace.
    ///
    /// # Errors
    ///
    /// If the server cannot be started, or refuses a CRD, or another test has installed a different one.
    pub async fn new(crds: &[Crd]) -> Result<Self, Error> {
        let plane = spawn_blocking(|| PLANE.as_ref())
            .await
            .map_err(unavailable)?
            .map_err(unavailable)?;
        let kubeconfig = Kubeconfig::read_from(plane.kubeconfig(User::Admin));
        let mut config = kubeconfig.and_then(Config::try_from).map_err(unavailable)?;
        config.proxy_url = None;
        config.default_namespace = unique("test");
        let plain = Connection::from_config(config.clone())?;
        let admin =
            Connection::new(Leftovers::new(config.clone()).noting(plain.client().clone(), ()));
        let objects = Leftovers::new(config.clone());
        let cluster = Self {
            client: objects.noting(plain.client().clone(), admin.clone()),
            objects: Arc::new(Objects(objects)),
            admin,
            config,
        };

        let mut installed = INSTALLED.lock().await;
        for crd in crds {
            match installed.get(&crd.name_any()) {
                Some(spec) if *spec == crd.spec => {}
                Some(_) => return Err(Error::OtherCrd(crd.name_any())),
                None => {
                    crd::install(&plain, crd, IfExists::Replace).await?;
                    installed.insert(crd.name_any(), crd.spec.clone());
                }
            }
        }
        drop(installed);
        let namespace = json!({ "metadata": { "name": cluster.namespace() } });
        create(cluster.admin.cluster_scoped::<Namespace>(), namespace).await?;
        Ok(cluster)
    }

    /// The test's own namespace, which is also the default of its clients.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// A client that may do anything.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// A client that may do only what the Roles and ClusterRoles in a YAML or JSON manifest allow.
    ///
    /// Roles count in the test's namespace, whichever they name. If the manifest has bindings, a role counts only as it is
    /// bound, to whomever. Other objects are passed over, so give the file that you deploy.
    ///
    /// # Errors
    ///
    /// If the manifest cannot be read, holds no role or binds one that it lacks, or the server refuses a rule.
    pub async fn client_with_roles(
        &self,
        manifest: impl AsRef<[u8]>,
    ) -> Result<kube::Client, Error> {
        let Rights {
            in_namespace,
            everywhere,
        } = Rights::read(manifest.as_ref()).map_err(Error::Roles)?;
        let (name, namespace) = (unique("user"), self.namespace());
        let role = |mut rules: Vec<PolicyRule>, mark: &str| {
            let [api_groups, resources] = [MARK, mark].map(|text| Some(vec![text.into()]));
            rules.push(PolicyRule {
                api_groups,
                resources,
                verbs: vec!["get".into()],
                ..Default::default()
            });
            json!({ "metadata": { "name": name }, "rules": rules })
        };
        let binding = |kind: &str| {
            let role =
                json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name });
            json!({ "metadata": { "name": name }, "roleRef": role, "subjects": [{ "kind": "User", "name": name }] })
        };
        create(
            self.admin.namespaced::<Role>(namespace),
            role(in_namespace, "near"),
        )
        .await?;
        create(
            self.admin.namespaced::<RoleBinding>(namespace),
            binding("Role"),
        )
        .await?;
        create(
            self.admin.cluster_scoped::<ClusterRole>(),
            role(everywhere, "far"),
        )
        .await?;
        create(
            self.admin.cluster_scoped::<ClusterRoleBinding>(),
            binding("ClusterRole"),
        )
        .await?;

        let mut config = self.config.clone();
        config.auth_info.impersonate = Some(name);
        let user = Connection::from_config(config)?;
        for mark in ["near", "far"] {
            self.until_allowed(&user, mark).await?;
        }
        Ok(self
            .objects
            .0
            .noting(user.client().clone(), self.admin.clone()))
    }

    async fn until_allowed(&self, user: &Connection, mark: &str) -> Result<(), Error> {
        let call = json!({ "group": MARK, "resource": mark, "verb": "get", "namespace": self.namespace() });
        let review = json!({ "metadata": {}, "spec": { "resourceAttributes": call } });
        for _ in 0..MOST_PAUSES {
            let answer = create(
                user.cluster_scoped::<SelfSubjectAccessReview>(),
                review.clone(),
            )
            .await?;
            if answer.status.is_some_and(|status| status.allowed) {
                return Ok(());
            }
            sleep(PAUSE).await;
        }
        Err(unavailable("it has not put the roles into effect"))
    }
}

impl fmt::Debug for TestCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestCluster")
            .field("namespace", &self.namespace())
            .finish_non_exhaustive()
    }
}

async fn create<K: Object, S: scope::Named>(
    client: TypedClient<K, S>,
    object: Value,
) -> Result<K, Error> {
    Ok(client
        .create(
            &Default::default(),
            &serde_json::from_value(object).map_err(unavailable)?,
        )
        .await?)
}

fn unique(prefix: &str) -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}-{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

fn unavailable(cause: impl ToString) -> Error {
    Error::Server(cause.to_string())
}
