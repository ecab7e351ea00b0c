//! Real and fake clusters. No test reads the ambient kubeconfig.

use std::{
    fs,
    ops::{Deref, DerefMut},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        coordination::v1::Lease,
        core::v1::{ConfigMap, Namespace, PodTemplate, Secret, Service},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, TypeMeta},
    config::Kubeconfig,
};
use provreq_api::{crds, manifest, v1::ProvisioningRequest};
use provreq_client::{
    Clientset, Namespaced,
    crd::{self, IfExists},
    fake::{FakeCluster, RunningAutoscaler, ScriptedAutoscaler},
};
use provreq_control_plane::{Binaries, ControlPlane, User};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{case, root};

/// A control plane, which stops when dropped.
pub struct Plane(ControlPlane);

/// The control plane of all tests that stay within a namespace. It has every CRD, and collects garbage.
pub fn shared() -> &'static Plane {
    static SHARED: LazyLock<Plane> = LazyLock::new(|| {
        let mut plane = Plane::with_crds();
        plane.start_garbage_collector().unwrap();
        plane
    });
    &SHARED
}

impl Plane {
    pub fn empty() -> Self {
        Self(ControlPlane::start(&Binaries::find().unwrap()).unwrap())
    }

    pub fn with_crds() -> Self {
        let plane = Self::empty();
        for path in [
            "api/crds",
            "api/crds/capacity",
            "examples/vitess-topo/crds",
            "tests/cases/gadgets.yaml",
            "tests/cases/operators.yaml",
        ] {
            plane.apply_crds(&root().join(path)).unwrap();
        }
        plane
    }

    pub fn client(&self, user: User) -> kube::Client {
        Kubeconfig::read_from(self.kubeconfig(user))
            .unwrap()
            .try_into()
            .unwrap()
    }

    pub async fn install(&self, crd: &Crd) {
        crd::install(
            Clientset::new(self.client(User::Admin)).connection(),
            crd,
            IfExists::ForceReplace,
        )
        .await
        .unwrap();
    }

    /// A view with a new namespace.
    pub async fn cluster(&self) -> Cluster {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let cluster = Cluster::new(
            self.client(User::Admin),
            format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed)),
        );
        let metadata = ObjectMeta {
            name: Some(cluster.namespace.clone()),
            ..Default::default()
        };
        let namespaces = cluster.clients.connection().cluster_scoped();
        namespaces
            .create(
                &Default::default(),
                &Namespace {
                    metadata,
                    ..Default::default()
                },
            )
            .await
            .unwrap();
        cluster
    }

    /// Restarts the API server without holding up the test's other tasks.
    pub async fn restarted(mut self) -> Self {
        tokio::task::spawn_blocking(move || self.restart_server().map(|()| self))
            .await
            .unwrap()
            .unwrap()
    }
}

impl Deref for Plane {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.0
    }
}

impl DerefMut for Plane {
    fn deref_mut(&mut self) -> &mut ControlPlane {
        &mut self.0
    }
}

/// One test's view of a cluster, real or fake.
#[derive(Clone)]
pub struct Cluster {
    pub client: kube::Client,
    pub clients: Clientset,
    pub namespace: String,
}

impl Cluster {
    pub fn new(client: kube::Client, namespace: impl Into<String>) -> Self {
        Self {
            clients: Clientset::new(client.clone()),
            client,
            namespace: namespace.into(),
        }
    }

    /// A fake with the kinds of the shared control plane.
    pub fn fake() -> Self {
        let fake = FakeCluster::new();
        fake.add_crd(&gadget_crd()).unwrap();
        fake.add_crd(&vitess_topo::crds::vitess_topo_nodes())
            .unwrap();
        Self::new(fake.client(), "ml")
    }

    /// A fake that holds Pods, and workloads of several kinds.
    pub fn fake_with_workloads() -> Self {
        let fake = FakeCluster::new();
        fake.add_builtin::<Deployment>();
        fake.seed_manifest(fs::read(case("operators.yaml")).unwrap())
            .unwrap();
        Self::new(fake.client(), "ml")
    }

    /// A fake with the built-in kinds that operators use most.
    pub fn fake_with_builtins() -> Self {
        let fake = FakeCluster::new();
        fake.add_builtin::<ConfigMap>();
        fake.add_builtin::<Deployment>();
        fake.add_builtin::<Lease>();
        fake.add_builtin::<Secret>();
        fake.add_builtin::<Service>();
        Self::new(fake.client(), "ml")
    }

    pub fn requests(&self) -> Namespaced<ProvisioningRequest> {
        self.clients
            .autoscaling()
            .provisioning_requests(&self.namespace)
    }

    pub fn templates(&self) -> Namespaced<PodTemplate> {
        self.clients.connection().namespaced(&self.namespace)
    }

    pub async fn create(&self, request: provreq_api::RequestBuilder) -> ProvisioningRequest {
        self.requests()
            .create(&Default::default(), &request.build())
            .await
            .unwrap()
    }

    /// The client for an object's kind.
    pub fn api_of(&self, object: &Value) -> Api<DynamicObject> {
        let kind = GroupVersionKind::try_from(TypeMeta::deserialize(object).unwrap()).unwrap();
        Api::namespaced_with(
            self.client.clone(),
            &self.namespace,
            &ApiResource::from_gvk(&kind),
        )
    }

    pub async fn create_any(&self, object: &Value) -> Value {
        let decoded = DynamicObject::deserialize(object).unwrap();
        json!(
            self.api_of(object)
                .create(&Default::default(), &decoded)
                .await
                .unwrap()
        )
    }

    pub fn autoscale(&self, autoscaler: ScriptedAutoscaler) -> RunningAutoscaler {
        autoscaler
            .namespace(&self.namespace)
            .spawn(self.client.clone())
    }
}

pub fn gadget_crd() -> Crd {
    manifest::read("gadgets.yaml", &fs::read(case("gadgets.yaml")).unwrap()).unwrap()[0]
        .decode()
        .unwrap()
}

/// The request's CRD as autoscalers before 1.31.1 shipped it.
pub fn only_v1beta1() -> Crd {
    let mut crd = crds::provisioning_requests();
    crd.spec
        .versions
        .retain(|version| version.name == "v1beta1");
    let version = &mut crd.spec.versions[0];
    version.storage = true;
    version.deprecated = None;
    version.deprecation_warning = None;
    crd
}
