//! The flow and the example controller on the real server.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::future::try_join_all;
use http_body_util::BodyExt;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use provreq_api::{annotations, classes, v1::ProvisioningRequest};
use provreq_client::fake::{FakeCluster, Script, ScriptedAutoscaler};
use provreq_control_plane::User;
use provreq_examples::{job_controller, sample};
use serde_json::{Value, json};

use super::{assert_only, failing, named, objects, provision, retries};
use crate::support::{Cluster, PATIENCE, Plane, eventually, only_v1beta1, root, shared};

on_both!(the_flow_retries_to_success, the_controller_resumes_a_job);

async fn the_flow_retries_to_success(cluster: Cluster) {
    flow(&cluster, &cluster).await;
}

async fn the_controller_resumes_a_job(cluster: Cluster) {
    controller(&cluster, &cluster).await;
}

/// `user` asks for capacity, and `admin` plays the rest of the cluster.
async fn flow(user: &Cluster, admin: &Cluster) {
    let _autoscaler =
        admin.autoscale(ScriptedAutoscaler::new(failing()).then(Script::new().no_capacity().provision()));
    let capacity = provision(user).retry(retries(1, 1)).wait(PATIENCE).await.unwrap();
    assert_only(admin, "train-2").await;
    let owner = admin.templates().get("ppt-train-2-workers").await.unwrap().owner_references()[0].clone();
    assert_eq!(owner.api_version, admin.requests().api_version().await.unwrap());
    assert_eq!(user.clients.explain(&user.namespace, "train-2").await.unwrap().phase.as_str(), "Provisioned");
    capacity.release().await.unwrap();
    provision(user).submit().await.unwrap();
    provision(user).release().await.unwrap();
    assert!(objects(admin).await.is_empty());
}

async fn controller(user: &Cluster, admin: &Cluster) {
    let _autoscaler = admin.autoscale(ScriptedAutoscaler::new(Script::new().no_capacity().provision()));
    let running = tokio::spawn(job_controller::run(user.clients.clone(), user.namespace.clone()));
    let jobs = admin.clients.connection().namespaced::<Job>(&admin.namespace);
    let job = job_controller::opt_in(
        sample::job(&admin.namespace, "job", 8, sample::pod_template()),
        classes::CHECK_CAPACITY,
    );
    jobs.create(&Default::default(), &job).await.unwrap();
    eventually("the Job is resumed", async || {
        jobs.get("job").await.unwrap().spec.unwrap().suspend == Some(false)
    })
    .await;
    assert_eq!(annotations::request(&jobs.get("job").await.unwrap().spec.unwrap().template), Some("job-1"));
    assert_eq!(admin.requests().get("job-1").await.unwrap().spec.pod_sets[0].count, 8);
    running.abort();
}

#[tokio::test]
async fn both_work_on_a_fake_that_serves_only_v1beta1() {
    let fake = FakeCluster::new();
    fake.add_builtin::<Job>();
    fake.serve_only::<ProvisioningRequest>(&["v1beta1"]).unwrap();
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
    eventually("it is submitted", async || objects(&cluster).await.len() == 3).await;
    let _plane = plane.restarted().await;
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    waiting.await.unwrap().unwrap();
    assert_only(&cluster, "train-1").await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_documented_roles_are_enough() {
    let page = fs::read_to_string(root().join("docs/capacity.md")).unwrap();
    let yaml = page.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let roles: Vec<Value> = provreq_api::manifest::read("capacity.md", yaml.as_bytes())
        .unwrap()
        .into_iter()
        .map(|d| d.into_value())
        .collect();
    let admin = shared().cluster().await;
    let user = Cluster::new(shared().client(User::Restricted), &admin.namespace);
    let grant = async |role: &Value| {
        let name = role["metadata"]["name"].as_str().unwrap();
        let namespace = format!("--namespace={}", admin.namespace);
        shared().kubectl(&["create", &namespace, "-f", "-"], json!(role).to_string()).unwrap();
        shared()
            .kubectl(&["create", "rolebinding", name, &namespace, "--role", name, "--user=restricted"], "")
            .unwrap();
        let resource = role["rules"][0]["resources"][0].as_str().unwrap();
        eventually("the role holds", async || {
            shared().kubectl(&["auth", "can-i", "get", resource, &namespace, "--as=restricted"], "").is_ok()
        })
        .await;
    };
    assert!(provision(&user).wait(PATIENCE).await.unwrap_err().to_string().starts_with("forbidden to list"));
    grant(&roles[0]).await;
    flow(&user, &admin).await;
    grant(&roles[1]).await;
    controller(&user, &admin).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn five_hundred_concurrent_provisions_share_one_watch() {
    let admin = Plane::with_crds();
    let cluster = admin.cluster().await;
    let watches = Arc::new(Watches::default());
    let user = Cluster::new(watches.counting(cluster.client.clone()), &cluster.namespace);
    let provisions: Vec<_> = (0..500).map(|index| named(&user, &format!("job-{index}"))).collect();
    let waits = try_join_all(provisions.iter().map(|provision| provision.wait(Duration::from_mins(10))));
    let autoscaler = async {
        // Every wait has to be under way at once.
        while cluster.requests().list(&Default::default()).await.unwrap().items.len() < 500 {
            tokio::time::sleep(Duration::from_secs(3)).await;
        }
        Ok(cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision())))
    };
    let (capacities, _) = tokio::try_join!(waits, autoscaler).unwrap();
    assert!(capacities.iter().all(|capacity| capacity.booking_end().is_some()));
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
            let token = request.uri().to_string().contains("watch=true").then(|| watches.token.clone());
            watches.most_at_once.fetch_max(Arc::strong_count(&watches.token) - 1, Ordering::Relaxed);
            let upstream = upstream.clone();
            async move {
                let held_by_the_body = move |frame| {
                    let _ = &token;
                    frame
                };
                Ok::<_, kube::Error>(
                    upstream.send(request).await?.map(|body| body.map_frame(held_by_the_body)),
                )
            }
        });
        kube::Client::new(service, "default")
    }
}
