//! A control plane with a scheduler, a Job controller and a real autoscaler, and a stand-in for kubelets.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Node, Pod},
};
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Patch},
};
use provreq_api::{classes, v1::ProvisioningRequest};
use provreq_client::{ClusterScoped, Namespaced, provision::Provision};
use provreq_control_plane::NODE_GROUP_LABEL;
use provreq_examples::{job_controller, sample};
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};

use super::nodes::{self, Kubelets};
pub use super::nodes::{Boot, phase};
use crate::support::{Cluster, PATIENCE, Plane, eventually};

pub const JOB: &str = "train";
pub const SELECTOR: &str = "batch.kubernetes.io/job-name=train";

/// The autoscaler reads its groups once, so each test takes one of these.
const GROUPS: usize = 48;
/// The same for groups of at most two nodes, and for pairs of groups.
const SPECIAL: usize = 8;
/// A group that can never have more than one node.
pub const SOLD_OUT: &str = "sold-out";

pub fn plane() -> &'static Plane {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| with_groups(Plane::with_crds()));
    &PLANE
}

pub fn with_groups(mut plane: Plane) -> Plane {
    let groups = (0..GROUPS).map(|number| (format!("group-{number}"), 10));
    let special = (0..SPECIAL).flat_map(|number| {
        [
            (format!("small-{number}"), 2),
            (format!("pair-{number}-cpus"), 4),
            (format!("pair-{number}-tainted"), 4),
        ]
    });
    nodes::start(
        &mut plane,
        groups.chain(special).chain([(SOLD_OUT.into(), 1)]),
    )
    .unwrap();
    plane
}

/// One test's namespace and its empty node group.
pub struct World {
    pub plane: &'static Plane,
    pub cluster: Cluster,
    pub group: String,
    /// The label that its nodes have with that value.
    label: &'static str,
    /// Each request as it was when it was booked, since it may be released soon after.
    bookings: Arc<Mutex<Vec<ProvisioningRequest>>>,
    tasks: JoinSet<()>,
}

impl World {
    pub async fn new(boot: Boot) -> Self {
        Self::on(plane(), boot).await
    }

    pub async fn on(plane: &'static Plane, boot: Boot) -> Self {
        /// By the folder of each control plane.
        static FREE: Mutex<BTreeMap<PathBuf, Range<usize>>> = Mutex::new(BTreeMap::new());
        let number = FREE
            .lock()
            .unwrap()
            .entry(plane.dir().into())
            .or_insert(0..GROUPS)
            .next();
        let number = number.expect("raise GROUPS");
        Self::with_nodes(plane, boot, NODE_GROUP_LABEL, format!("group-{number}")).await
    }

    /// With a group of at most two nodes.
    pub async fn small() -> Self {
        static FREE: Mutex<Range<usize>> = Mutex::new(0..SPECIAL);
        let number = FREE.lock().unwrap().next().expect("raise SPECIAL");
        Self::with_nodes(
            plane(),
            Boot::Succeeds,
            NODE_GROUP_LABEL,
            format!("small-{number}"),
        )
        .await
    }

    /// With the two groups `<group>-cpus` and `<group>-tainted`.
    pub async fn pair() -> Self {
        static FREE: Mutex<Range<usize>> = Mutex::new(0..SPECIAL);
        let number = FREE.lock().unwrap().next().expect("raise SPECIAL");
        Self::with_nodes(plane(), Boot::Succeeds, "pair", format!("pair-{number}")).await
    }

    async fn with_nodes(
        plane: &'static Plane,
        boot: Boot,
        label: &'static str,
        group: String,
    ) -> Self {
        let cluster = plane.cluster().await;
        let mut world = Self {
            plane,
            cluster,
            group,
            label,
            bookings: Arc::default(),
            tasks: JoinSet::new(),
        };
        world.create(
            json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": "default" } }),
        );
        let kubelets = Kubelets {
            nodes: world.nodes(),
            pods: world.pods(),
            group: world.in_group(),
            boot,
        };
        world.tasks.spawn(kubelets.run());
        let bookings = world.bookings.clone();
        world.tasks.spawn(
            world
                .cluster
                .requests()
                .informer()
                .events()
                .for_each(move |event| {
                    let request = event.object();
                    let mut bookings = bookings.lock().unwrap();
                    if request.booking_end().is_some()
                        && bookings.iter().all(|known| known.uid() != request.uid())
                    {
                        bookings.push((**request).clone());
                    }
                    std::future::ready(())
                }),
        );
        world
    }

    pub fn create(&self, object: Value) {
        self.plane
            .kubectl(
                &["create", "--namespace", &self.cluster.namespace, "-f", "-"],
                object.to_string(),
            )
            .unwrap();
    }

    /// A Job whose pods go to this world's group, and ask for so many CPUs.
    pub fn job(&self, pods: i32, cpus: Option<&str>) -> Job {
        let resources = cpus.map(|cpus| json!({ "requests": { "cpu": cpus } }));
        let template = json!({ "spec": {
            "restartPolicy": "Never",
            "nodeSelector": { NODE_GROUP_LABEL: self.group },
            "containers": [{ "name": "main", "image": "example.com/main:1", "resources": resources }],
        }});
        let mut job = sample::job(
            &self.cluster.namespace,
            JOB,
            pods,
            serde_json::from_value(template).unwrap(),
        );
        job.spec.as_mut().unwrap().completions = Some(100);
        job
    }

    pub fn provision(&self, job: &Job) -> Provision {
        let provision = self.cluster.clients.provision(&self.cluster.namespace, JOB);
        provision
            .class(classes::BEST_EFFORT_ATOMIC_SCALE_UP)
            .workload(job)
    }

    /// Creates the Job for the example controller.
    pub async fn submit(&mut self, job: Job) {
        let job = job_controller::opt_in(job, classes::BEST_EFFORT_ATOMIC_SCALE_UP);
        self.jobs().create(&Default::default(), &job).await.unwrap();
        self.take_over().await;
    }

    /// Hands the Job to the example controller, in whatever state it is.
    pub async fn take_over(&mut self) {
        let label = |job: &mut Job| {
            job.labels_mut().insert(
                job_controller::CLASS_LABEL.into(),
                classes::BEST_EFFORT_ATOMIC_SCALE_UP.into(),
            );
        };
        self.jobs().modify(JOB, label).await.unwrap();
        self.tasks.spawn(job_controller::run(
            self.cluster.clients.clone(),
            Some(self.cluster.namespace.clone()),
        ));
    }

    /// Starts the Job, with the one call or without provreq.
    pub async fn start(&self, job: &Job, how: How) {
        let provision = self
            .cluster
            .clients
            .provision(&self.cluster.namespace, &job.name_any());
        match how {
            How::Plain => drop(self.jobs().create(&Default::default(), job).await.unwrap()),
            How::Provisioned => drop(provision.workload(job).start(PATIENCE).await.unwrap()),
        }
    }

    /// Waits until so many pods of any workload run.
    pub async fn running(&self, count: usize) -> Vec<Pod> {
        let running = ListParams::default().fields("status.phase=Running");
        let mut pods = Vec::new();
        eventually(&format!("{count} pods run"), async || {
            pods = self.pods().list(&running).await.unwrap().items;
            pods.len() == count
        })
        .await;
        pods
    }

    pub async fn end(&self, pods: &[Pod], phase: &str) {
        let patch = Patch::Merge(json!({ "status": { "phase": phase } }));
        for pod in pods {
            self.pods()
                .patch_status(&pod.name_any(), &Default::default(), &patch)
                .await
                .unwrap();
        }
    }

    /// A Job that runs once, and whose pods each need a node.
    pub fn gang(&self, name: &str, pods: i32) -> Job {
        let mut job = self.job(pods, Some("3"));
        job.metadata.name = Some(name.into());
        job.spec.as_mut().unwrap().completions = Some(pods);
        job
    }

    pub fn jobs(&self) -> Namespaced<Job> {
        self.cluster.jobs()
    }

    pub fn pods(&self) -> Namespaced<Pod> {
        self.cluster.pods()
    }

    pub fn nodes(&self) -> ClusterScoped<Node> {
        self.cluster.clients.connection().cluster_scoped()
    }

    fn in_group(&self) -> ListParams {
        ListParams::default().labels(&format!("{}={}", self.label, self.group))
    }

    pub async fn group_nodes(&self) -> Vec<Node> {
        self.nodes().list(&self.in_group()).await.unwrap().items
    }

    pub async fn node_count(&self) -> usize {
        self.group_nodes().await.len()
    }

    pub async fn job_pods(&self) -> Vec<Pod> {
        self.pods()
            .list(&ListParams::default().labels(SELECTOR))
            .await
            .unwrap()
            .items
    }

    /// Waits until the Job has exactly so many pods, all Running. It does not ask the library.
    pub async fn all_run(&self, count: usize) -> Vec<Pod> {
        let runs =
            |pod: &Pod| phase(pod) == Some("Running") && pod.metadata.deletion_timestamp.is_none();
        eventually(&format!("{count} pods run"), async || {
            let pods = self.job_pods().await;
            pods.len() == count && pods.iter().all(runs)
        })
        .await;
        self.job_pods().await
    }

    pub async fn request(&self) -> Option<ProvisioningRequest> {
        self.cluster.requests().get_opt("train-1").await.unwrap()
    }

    /// Waits until there have been so many bookings, and returns all.
    pub async fn bookings(&self, count: usize) -> Vec<ProvisioningRequest> {
        eventually(&format!("there were {count} bookings"), async || {
            self.bookings.lock().unwrap().len() >= count
        })
        .await;
        self.bookings.lock().unwrap().clone()
    }

    pub async fn until_released(&self) {
        eventually("the request is released", async || {
            self.request().await.is_none()
        })
        .await;
    }

    /// Deletes a pod's node, and then the pod, as the garbage collector for pods would.
    pub async fn lose_node_of(&self, pod: &Pod) {
        let node = pod.spec.as_ref().unwrap().node_name.as_ref().unwrap();
        self.nodes()
            .delete(node, &Default::default())
            .await
            .unwrap();
        self.pods()
            .delete(&pod.name_any(), &DeleteParams::default().grace_period(0))
            .await
            .unwrap();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum How {
    Plain,
    Provisioned,
}

/// Plays a situation with a plain workload and with a provisioned one, side by side. Gives the results in that order.
pub async fn beside_plain<T>(situation: impl AsyncFn(How) -> T) -> [T; 2] {
    let (plain, provisioned) = tokio::join!(situation(How::Plain), situation(How::Provisioned));
    [plain, provisioned]
}

/// Gives the autoscaler a few loops in which to buy nodes that it should not.
pub async fn settle() {
    sleep(Duration::from_secs(8)).await;
}
