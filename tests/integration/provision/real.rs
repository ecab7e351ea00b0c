//! The flow and the example controller on the real server.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::future::try_join_all;
use http_body_util::BodyExt;
use k8s_openapi::api::batch::v1::Job;
use kube::{ResourceExt, api::Patch};
use provreq_api::{annotations, classes, v1::ProvisioningRequest};
use provreq_client::{
    Namespaced,
    fake::{self, FakeCluster, Script, ScriptedAutoscaler},
    provision::DryRun,
};
use provreq_examples::{job_controller, sample};
use serde_json::json;

use super::{assert_only, failing, named, objects, provision, retries};
use crate::support::{Cluster, PATIENCE, Plane, eventually, only_v1beta1, shared};

on_both!(
    the_flow_retries_to_success,
    the_controller_resumes_a_job,
    the_controller_resumes_a_job_that_ran_before,
    the_controller_keeps_a_request_of_the_first_release,
);

async fn the_flow_retries_to_success(cluster: Cluster) {
    flow(&cluster, &cluster).await;
}

async fn the_controller_resumes_a_job(cluster: Cluster) {
    controller(&cluster, &cluster).await;
}

async fn the_controller_resumes_a_job_that_ran_before(cluster: Cluster) {
    controller_on_a_job_that_ran(&cluster, &cluster).await;
}

async fn the_controller_keeps_a_request_of_the_first_release(cluster: Cluster) {
    let job = jobs(&cluster)
        .create(&Default::default(), &opted_in(&cluster, "job"))
        .await
        .unwrap();
    let as_that_controller_asked = cluster
        .clients
        .provision(&cluster.namespace, "job")
        .class(classes::CHECK_CAPACITY)
        .pod_set("main", 8, job.spec.clone().unwrap().template)
        .owner(&job)
        .dry_run(DryRun::Off);
    as_that_controller_asked.submit().await.unwrap();
    let to_format_1 = |live: &mut ProvisioningRequest| {
        live.annotations_mut()
            .retain(|key, _| key == "provreq/attempt");
    };
    let request = cluster
        .requests()
        .modify("job-1", to_format_1)
        .await
        .unwrap();

    resume(&cluster, &cluster, "job").await;
    assert_eq!(
        cluster.requests().get("job-1").await.unwrap().uid(),
        request.uid()
    );
}

/// `user` asks for capacity, and `admin` plays the rest of the cluster.
pub async fn flow(user: &Cluster, admin: &Cluster) {
    let _autoscaler = admin.autoscale(
        ScriptedAutoscaler::new(failing()).then(Script::new().no_capacity().provision()),
    );
    let capacity = provision(user)
        .retry(retries(1, 1))
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_only(admin, "train-2").await;
    let owner = admin
        .templates()
        .get("ppt-train-2-workers")
        .await
        .unwrap()
        .owner_references()[0]
        .clone();
    assert_eq!(
        owner.api_version,
        admin.requests().api_version().await.unwrap()
    );
    assert_eq!(
        user.clients
            .explain(&user.namespace, "train-2")
            .await
            .unwrap()
            .phase
            .to_string(),
        "Provisioned"
    );
    capacity.release().await.unwrap();
    provision(user).submit().await.unwrap();
    provision(user).release().await.unwrap();
    assert!(objects(admin).await.is_empty());
}

pub async fn controller(user: &Cluster, admin: &Cluster) {
    jobs(admin)
        .create(&Default::default(), &opted_in(admin, "job"))
        .await
        .unwrap();
    resume(user, admin, "job").await;
}

pub async fn controller_on_a_job_that_ran(user: &Cluster, admin: &Cluster) {
    jobs(admin)
        .create(&Default::default(), &opted_in(admin, "again"))
        .await
        .unwrap();
    let started = Patch::Merge(json!({ "status": { "startTime": fake::now() } }));
    jobs(admin)
        .patch_status("again", &Default::default(), &started)
        .await
        .unwrap();
    resume(user, admin, "again").await;
}

fn jobs(cluster: &Cluster) -> Namespaced<Job> {
    cluster.clients.connection().namespaced(&cluster.namespace)
}

fn opted_in(cluster: &Cluster, name: &str) -> Job {
    let job = sample::job(&cluster.namespace, name, 8, sample::pod_template());
    job_controller::opt_in(job, classes::CHECK_CAPACITY)
}

/// Runs the controller until it has resumed the Job on its first attempt.
async fn resume(user: &Cluster, admin: &Cluster, name: &str) {
    let _autoscaler = admin.autoscale(ScriptedAutoscaler::new(
        Script::new().no_capacity().provision(),
    ));
    let running = tokio::spawn(job_controller::run(
        user.clients.clone(),
        Some(user.namespace.clone()),
    ));
    let spec = async || jobs(admin).get(name).await.unwrap().spec.unwrap();
    eventually("the Job is resumed", async || {
        spec().await.suspend == Some(false)
    })
    .await;
    let request = format!("{name}-1");
    assert_eq!(annotations::request(&spec().await.template), None);
    assert_eq!(
        admin.requests().get(&request).await.unwrap().spec.pod_sets[0].count,
        8
    );
    running.abort();
}

#[tokio::test]
async fn both_work_on_a_fake_that_serves_only_v1beta1() {
    let fake = FakeCluster::new();
    fake.serve_only::<ProvisioningRequest>(&["v1beta1"])
        .unwrap();
    let cluster = Cluster::new(fake.client(), "ml");
    flow(&cluster, &cluster).await;
    controller(&cluster, &cluster).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn both_work_where_only_v1beta1_is_served_and_a_wait_outlasts_a_restart() {
    let plane = Plane::empty();
    plane.install(&only_v1beta1()).await;
    let cluster = plane.cluster().await;
    flow(&cluster, &cluster).await;
    controller(&cluster, &cluster).await;

    let cluster = plane.cluster().await;
    let provision = provision(&cluster);
    let waiting = tokio::spawn(async move { provision.wait(PATIENCE * 2).await });
    eventually("it is submitted", async || {
        objects(&cluster).await.len() == 3
    })
    .await;
    let _plane = plane.restarted().await;
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    waiting.await.unwrap().unwrap();
    assert_only(&cluster, "train-1").await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn five_hundred_concurrent_provisions_share_one_watch() {
    let admin = Plane::with_crds();
    let cluster = admin.cluster().await;
    let watches = Arc::new(Watches::default());
    let user = Cluster::new(watches.counting(cluster.client.clone()), &cluster.namespace);
    let provisions: Vec<_> = (0..500)
        .map(|index| named(&user, &format!("job-{index}")))
        .collect();
    let waits = try_join_all(
        provisions
            .iter()
            .map(|provision| provision.wait(Duration::from_mins(10))),
    );
    let autoscaler = async {
        // Every wait has to be under way at once.
        while cluster
            .requests()
            .list(&Default::default())
            .await
            .unwrap()
            .items
            .len()
            < 500
        {
            tokio::time::sleep(Duration::from_secs(3)).await;
        }
        Ok(cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision())))
    };
    let (capacities, _) = tokio::try_join!(waits, autoscaler).unwrap();
    assert!(
        capacities
            .iter()
            .all(|capacity| capacity.booking_end().is_some())
    );
    assert_eq!(objects(&cluster).await.len(), 1500);
    assert_eq!(watches.most_at_once.load(Ordering::Relaxed), 1);
}

/// A watch is opened again whenever it times out or a busy server drops it, so only overlap tells.
#[derive(Default)]
struct Watches {
    /// Each open watch holds a clone.
    token: Arc<()>,
    most_at_once: AtomicUsize,
}

impl Watches {
    fn counting(self: &Arc<Self>, upstream: kube::Client) -> kube::Client {
        let watches = self.clone();
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let token = request
                .uri()
                .to_string()
                .contains("watch=true")
                .then(|| watches.token.clone());
            watches
                .most_at_once
                .fetch_max(Arc::strong_count(&watches.token) - 1, Ordering::Relaxed);
            let upstream = upstream.clone();
            async move {
                let held_by_the_body = move |frame| {
                    let _ = &token;
                    frame
                };
                Ok::<_, kube::Error>(
                    upstream
                        .send(request)
                        .await?
                        .map(|body| body.map_frame(held_by_the_body)),
                )
            }
        });
        kube::Client::new(service, "default")
    }
}

/// Without the clearing, the server would refuse the attached template after the nodes were bought.
#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_job_that_has_run_can_be_attached_after_a_wait() {
    let cluster = shared().cluster().await;
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let on_gke = async || {
        let provision = cluster.clients.provision(&cluster.namespace, "train");
        provision
            .class(classes::GKE_QUEUED_PROVISIONING)
            .workload(&cluster.job().await)
    };
    cluster.add_job(2, 2).await;
    cluster.report_on_job(json!({})).await;
    let refusal = on_gke().await.wait(PATIENCE).await.unwrap_err();
    assert!(
        refusal.to_string().contains("suspend it first"),
        "{refusal}"
    );

    cluster.suspend_job(true).await;
    cluster.report_on_job(json!({ "active": 1 })).await;
    assert!(on_gke().await.submit().await.unwrap_err().is_transient());
    assert!(objects(&cluster).await.is_empty());

    cluster.report_on_job(json!({ "active": 0 })).await;
    let capacity = on_gke().await.wait(PATIENCE).await.unwrap();
    let attach = |job: &mut Job| capacity.attach_workload(job).unwrap();
    let job = cluster.jobs().modify("train", attach).await.unwrap();
    let template = job.spec.unwrap().template;
    assert_eq!(annotations::request(&template), Some("train-1"));
}
