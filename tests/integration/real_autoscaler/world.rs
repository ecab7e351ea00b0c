//! A control plane with a scheduler, a Job controller and a real autoscaler, and a stand-in for kubelets.

use std::{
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
    api::{DeleteParams, ListParams},
};
use provreq_api::{
    classes,
    conditions::{BOOKING_DURATION, Phase},
    v1::ProvisioningRequest,
};
use provreq_client::{ClusterScoped, Namespaced, fake, provision::Provision};
use provreq_control_plane::NODE_GROUP_LABEL;
use provreq_examples::{job_controller, sample};
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};

use super::nodes::{self, Kubelets};
pub use super::nodes::{Boot, phase};
use crate::support::{Cluster, Plane, eventually};

pub const JOB: &str = "train";
pub const SELECTOR: &str = "batch.kubernetes.io/job-name=train";

/// The autoscaler reads its groups once, so each test takes one of these.
const GROUPS: usize = 48;
/// A group that can never have more than one node.
pub const SOLD_OUT: &str = "sold-out";

pub fn plane() -> &'static Plane {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| with_groups(Plane::with_crds()));
    &PLANE
}

pub fn with_groups(mut plane: Plane) -> Plane {
    let groups = (0..GROUPS).map(|number| (format!("group-{number}"), 10));
    nodes::start(&mut plane, groups.chain([(SOLD_OUT.into(), 1)])).unwrap();
    plane
}

/// One test's namespace and its empty node group.
pub struct World {
    plane: &'static Plane,
    pub cluster: Cluster,
    pub group: String,
    /// Each request as it was when it was booked, since it may be released soon after.
    bookings: Arc<Mutex<Vec<ProvisioningRequest>>>,
    tasks: JoinSet<()>,
}

impl World {
    pub async fn new(boot: Boot) -> Self {
        Self::on(plane(), boot).await
    }

    pub async fn on(plane: &'static Plane, boot: Boot) -> Self {
        static FREE: Mutex<std::ops::Range<usize>> = Mutex::new(0..GROUPS);
        let group = format!(
            "group-{}",
            FREE.lock().unwrap().next().expect("raise GROUPS")
        );
        let cluster = plane.cluster().await;
        let mut world = Self {
            plane,
            cluster,
            group,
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
            self.cluster.namespace.clone(),
        ));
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
        ListParams::default().labels(&format!("{NODE_GROUP_LABEL}={}", self.group))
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

    /// Backdates the conditions, so that the booking ends now, and waits for the autoscaler to say so.
    pub async fn expire_booking(&self) {
        // Times are in whole seconds, and the pods so far are to be older than the booking's end.
        sleep(Duration::from_secs(1)).await;
        let start = fake::now().0 - BOOKING_DURATION;
        let backdate = |live: &mut ProvisioningRequest| {
            for condition in live.status.as_mut().unwrap().conditions.as_mut().unwrap() {
                condition.last_transition_time.0 = start;
            }
        };
        let backdated = self
            .cluster
            .requests()
            .modify_status("train-1", backdate)
            .await
            .unwrap();
        eventually("the autoscaler ends the booking", async || {
            // The example controller does not wait for that, if it has stranded pods.
            let same = self
                .request()
                .await
                .filter(|live| live.uid() == backdated.uid());
            same.is_none_or(|live| live.phase().phase == Phase::BookingExpired)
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
