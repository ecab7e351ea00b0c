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
use provreq_schema::internal::permissions::Permissions;
use serde_json::{Value, json};
use tokio::{sync::Mutex, task::spawn_blocking, time::sleep};

use crate::{
    leftovers::Tracker,
    plane::{Binaries, ControlPlane, User},
};

/// A made-up API group. Each role gets a rule on it, which shows when the server has read the role.
const PROBE_GROUP: &str = "envtest.provreq";
/// The made-up resources that the Role and the ClusterRole allow.
const ROLE_PROBE: &str = "near";
const CLUSTER_ROLE_PROBE: &str = "far";
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_POLLS: usize = 1500;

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
    /// The server refuses a CRD.
    #[error(transparent)]
    Crd(#[from] CrdError),
    /// The manifest cannot be read, or does not say which permissions it gives.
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
    /// Creates the namespace and the roles, which stay for as long as any client does.
    admin: Connection,
    client: kube::Client,
    cleanup: Arc<CleanupGuard>,
}

/// Removes what the test's own clients created when the last clone of the cluster is dropped, even if a task still holds a client.
struct CleanupGuard(Arc<Tracker>);

impl Drop for CleanupGuard {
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
        let admin = Connection::new(Tracker::new(config.clone()).track(plain.client().clone(), ()));
        let tracker = Tracker::new(config.clone());
        let cluster = Self {
            client: tracker.track(plain.client().clone(), admin.clone()),
            cleanup: Arc::new(CleanupGuard(tracker)),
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
    /// bound, to whomever. Other objects are skipped, so give the file that you deploy.
    ///
    /// # Errors
    ///
    /// If the manifest cannot be read, holds no role or binds one that it lacks, or the server refuses a rule.
    pub async fn client_with_roles(
        &self,
        manifest: impl AsRef<[u8]>,
    ) -> Result<kube::Client, Error> {
        let Permissions {
            in_namespace,
            everywhere,
        } = Permissions::read(manifest.as_ref()).map_err(Error::Roles)?;
        let name = unique("user");
        let namespace = self.namespace();
        let admin = &self.admin;
        let namespaced_role = role(&name, in_namespace, ROLE_PROBE);
        create(admin.namespaced::<Role>(namespace), namespaced_role).await?;
        create(
            admin.namespaced::<RoleBinding>(namespace),
            binding(&name, "Role"),
        )
        .await?;
        let cluster_role = role(&name, everywhere, CLUSTER_ROLE_PROBE);
        create(admin.cluster_scoped::<ClusterRole>(), cluster_role).await?;
        create(
            admin.cluster_scoped::<ClusterRoleBinding>(),
            binding(&name, "ClusterRole"),
        )
        .await?;

        let mut config = self.config.clone();
        config.auth_info.impersonate = Some(name);
        let user = Connection::from_config(config)?;
        for probe in [ROLE_PROBE, CLUSTER_ROLE_PROBE] {
            self.wait_until_allowed(&user, probe).await?;
        }
        let tracker = &self.cleanup.0;
        Ok(tracker.track(user.client().clone(), self.admin.clone()))
    }

    /// The server's authorizer reads roles from a cache, so a new one does not apply at once.
    async fn wait_until_allowed(&self, user: &Connection, probe: &str) -> Result<(), Error> {
        let call = json!({
            "group": PROBE_GROUP,
            "resource": probe,
            "verb": "get",
            "namespace": self.namespace(),
        });
        let review = json!({ "metadata": {}, "spec": { "resourceAttributes": call } });
        for _ in 0..MAX_POLLS {
            let answer = create(
                user.cluster_scoped::<SelfSubjectAccessReview>(),
                review.clone(),
            )
            .await?;
            if answer.status.is_some_and(|status| status.allowed) {
                return Ok(());
            }
            sleep(POLL_INTERVAL).await;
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

/// A Role or ClusterRole with these rules, and one more that allows `probe`.
fn role(name: &str, mut rules: Vec<PolicyRule>, probe: &str) -> Value {
    rules.push(PolicyRule {
        api_groups: Some(vec![PROBE_GROUP.into()]),
        resources: Some(vec![probe.into()]),
        verbs: vec!["get".into()],
        ..Default::default()
    });
    json!({ "metadata": { "name": name }, "rules": rules })
}

/// Binds the user to the role. The user, the role and the binding all have this name.
fn binding(name: &str, role_kind: &str) -> Value {
    json!({
        "metadata": { "name": name },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": name },
        "subjects": [{ "kind": "User", "name": name }],
    })
}

async fn create<K: Object, S: scope::Named>(
    client: TypedClient<K, S>,
    object: Value,
) -> Result<K, Error> {
    let object = serde_json::from_value(object).map_err(unavailable)?;
    Ok(client.create(&Default::default(), &object).await?)
}

fn unique(prefix: &str) -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}-{}", COUNT.fetch_add(1, Ordering::Relaxed))
}

fn unavailable(cause: impl ToString) -> Error {
    Error::Server(cause.to_string())
}
