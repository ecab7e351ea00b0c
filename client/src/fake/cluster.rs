//! The fake API server, set up for our kinds.

use std::ops::Deref;

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{ConfigMap, Event, Pod, PodTemplate, ResourceQuota},
};
use provreq_api::crds;
use provreq_runtime::fake::FakeServer;

use crate::Clientset;

/// An API server in memory, behind an ordinary [`kube::Client`]. Clones share one cluster.
///
/// It dereferences to a [`FakeServer`] that starts with our kinds, and that type says what it does not
/// support. See the [module](super) for an example.
#[derive(Clone, Debug)]
pub struct FakeCluster(FakeServer);

impl FakeCluster {
    /// A cluster with provreq's CRDs, Events, and the kinds of [`without_crds`](Self::without_crds).
    pub fn new() -> Self {
        let cluster = Self::without_crds();
        cluster.add_builtin::<Event>();
        for crd in crds::all() {
            cluster
                .add_crd(&crd)
                .expect("our CRDs have a storage version and schemas");
        }
        cluster
    }

    /// A cluster with only the built-in kinds that the flow uses: ConfigMaps, Jobs, Pods, PodTemplates and ResourceQuotas.
    pub fn without_crds() -> Self {
        let server = FakeServer::new();
        server.add_builtin::<ConfigMap>();
        server.add_builtin::<Job>();
        server.add_builtin::<Pod>();
        server.add_builtin::<PodTemplate>();
        server.add_builtin::<ResourceQuota>();
        Self(server)
    }

    /// A clientset over [`client`](FakeServer::client).
    pub fn clientset(&self) -> Clientset {
        Clientset::new(self.client())
    }
}

impl Default for FakeCluster {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for FakeCluster {
    type Target = FakeServer;

    fn deref(&self) -> &FakeServer {
        &self.0
    }
}
