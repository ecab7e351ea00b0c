use k8s_openapi::api::{
    batch::v1::{JobCondition, JobSpec, JobStatus},
    core::v1::{Pod, PodTemplate},
    events::v1::Event,
};
use provreq_api::{annotations, classes};
use provreq_client::{
    Namespaced,
    fake::{self, FakeCluster, RunningAutoscaler, Script, ScriptedAutoscaler},
};
use serde_json::json;
use tokio::time::sleep;

use super::*;
use crate::sample;

struct World {
    clients: Clientset,
    jobs: Namespaced<Job>,
    _autoscaler: RunningAutoscaler,
    cluster: FakeCluster,
}

impl World {
    fn with(job: &Job, autoscaler: ScriptedAutoscaler) -> Self {
        let cluster = FakeCluster::new();
        cluster.add_builtin::<Job>();
        cluster.add_builtin::<Pod>();
        cluster.add_builtin::<Event>();
        cluster.seed(job).unwrap();
        let controller = cluster
            .client_with_roles("ml", include_str!("../../controller.yaml"))
            .unwrap();
        tokio::spawn(run(Clientset::new(controller), "ml".into()));
        let clients = cluster.clientset();
        Self {
            jobs: clients.connection().namespaced("ml"),
            clients,
            _autoscaler: autoscaler.spawn(cluster.unobserved_client()),
            cluster,
        }
    }

    async fn after(&self, minutes: u64) -> (Job, Vec<String>) {
        sleep(Duration::from_mins(minutes)).await;
        assert_eq!(
            self.cluster
                .calls()
                .into_iter()
                .find(|logged| logged.code == Some(403)),
            None
        );
        let requests = self
            .clients
            .autoscaling()
            .provisioning_requests("ml")
            .list(&Default::default())
            .await
            .unwrap();
        (
            self.jobs.get("train").await.unwrap(),
            requests.iter().map(ResourceExt::name_any).collect(),
        )
    }

    async fn request(&self) -> ProvisioningRequest {
        self.clients
            .autoscaling()
            .provisioning_requests("ml")
            .get("train-1")
            .await
            .unwrap()
    }

    async fn edit(&self, change: impl Fn(&mut JobSpec) + Sync) {
        self.jobs
            .modify("train", |job| change(job.spec.get_or_insert_default()))
            .await
            .unwrap();
    }

    /// As the Job controller would.
    async fn set_active(&self, pods: i32) {
        let status = JobStatus {
            active: Some(pods),
            start_time: Some(fake::now()),
            ..Default::default()
        };
        self.jobs
            .modify_status("train", |job| job.status = Some(status.clone()))
            .await
            .unwrap();
    }

    /// Oldest first.
    async fn events(&self) -> Vec<String> {
        let mut events = self
            .clients
            .connection()
            .namespaced::<Event>("ml")
            .list(&Default::default())
            .await
            .unwrap()
            .items;
        events.sort_by_key(|event| event.event_time.clone());
        events
            .into_iter()
            .map(|event| format!("{}: {}", event.reason.unwrap(), event.note.unwrap()))
            .collect()
    }

    async fn has_event(&self, start: &str) -> bool {
        self.events()
            .await
            .iter()
            .any(|event| event.starts_with(start))
    }
}

fn job() -> Job {
    opt_in(
        sample::job("ml", "train", 8, sample::pod_template()),
        classes::BEST_EFFORT_ATOMIC_SCALE_UP,
    )
}

#[tokio::test(start_paused = true)]
async fn resumes_the_job_after_a_retry_and_keeps_the_request_when_the_booking_expires() {
    let second = Script::new()
        .wait(Duration::from_mins(2))
        .provision()
        .wait(Duration::from_mins(10))
        .expire_booking();
    let world = World::with(
        &job(),
        ScriptedAutoscaler::new(Script::new().fail("Expired", "")).then(second),
    );
    assert_eq!(world.after(2).await.0.spec.unwrap().suspend, Some(true));

    let (job, requests) = world.after(60).await;
    let spec = job.spec.unwrap();
    assert_eq!(
        (spec.suspend, annotations::request(&spec.template)),
        (Some(false), Some("train-2"))
    );
    assert_eq!(requests, ["train-2"]);
}

#[tokio::test(start_paused = true)]
async fn says_why_it_gave_up_and_leaves_the_job_suspended() {
    let world = World::with(
        &job(),
        ScriptedAutoscaler::new(Script::new().fail("Expired", "no GPUs")),
    );
    let (job, requests) = world.after(60).await;
    assert!(job.annotations()[GAVE_UP_ANNOTATION].contains("no GPUs"));
    assert_eq!(
        (job.spec.unwrap().suspend, requests),
        (Some(true), vec!["train-4".to_owned()])
    );
}

#[tokio::test(start_paused = true)]
async fn releases_the_capacity_of_a_finished_job() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().provision()));
    assert_eq!(world.after(1).await.1, ["train-1"]);
    let complete = JobCondition {
        type_: "Complete".into(),
        status: "True".into(),
        ..Default::default()
    };
    let finish = |job: &mut Job| {
        job.status.get_or_insert_default().conditions = Some(vec![complete.clone()])
    };
    world.jobs.modify_status("train", finish).await.unwrap();
    assert!(world.after(1).await.1.is_empty());
}

#[tokio::test(start_paused = true)]
async fn ignores_a_job_that_did_not_opt_in() {
    let mut job = job();
    job.labels_mut().clear();
    let (job, requests) = World::with(&job, ScriptedAutoscaler::new(Script::new().provision()))
        .after(1)
        .await;
    assert_eq!(
        (job.spec.unwrap().suspend, requests),
        (Some(true), Vec::new())
    );
}

#[tokio::test(start_paused = true)]
async fn leaves_a_queued_job_to_kueue_and_says_so_once() {
    let mut job = job();
    job.labels_mut().insert(QUEUE_LABEL.into(), "main".into());
    let world = World::with(&job, ScriptedAutoscaler::new(Script::new().provision()));
    assert!(world.after(1).await.1.is_empty());
    world.edit(|spec| spec.suspend = Some(false)).await;
    assert_eq!(
        (
            world.after(5).await.0.spec.unwrap().suspend,
            world.events().await.len()
        ),
        (Some(false), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn starts_over_when_a_waiting_job_is_resized() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().no_capacity()));
    world.after(1).await;
    world
        .jobs
        .modify("train", |job| {
            job.spec.get_or_insert_default().parallelism = Some(4)
        })
        .await
        .unwrap();
    world.after(1).await;
    let request = world
        .clients
        .autoscaling()
        .provisioning_requests("ml")
        .get("train-1")
        .await
        .unwrap();
    assert_eq!(request.spec.pod_sets[0].count, 4);
}

#[tokio::test(start_paused = true)]
async fn stays_given_up_when_the_autoscaler_deletes_the_last_request() {
    let world = World::with(
        &job(),
        ScriptedAutoscaler::new(Script::new().fail("Expired", "no GPUs")),
    );
    let (given_up, _) = world.after(60).await;
    let requests = world.clients.autoscaling().provisioning_requests("ml");
    requests
        .delete("train-4", &Default::default())
        .await
        .unwrap();
    assert_eq!(world.after(60).await, (given_up, Vec::new()));

    let forget = |job: &mut Job| {
        job.annotations_mut().remove(GAVE_UP_ANNOTATION);
    };
    world.jobs.modify("train", forget).await.unwrap();
    sleep(Duration::from_secs(10)).await;
    assert_eq!(world.after(0).await.1, ["train-1"]);
}

#[tokio::test(start_paused = true)]
async fn goes_on_once_an_invalid_class_is_corrected() {
    let world = World::with(
        &opt_in(job(), "Upper"),
        ScriptedAutoscaler::new(Script::new().no_capacity()),
    );
    assert!(
        world.after(1).await.0.annotations()[INVALID_ANNOTATION].contains("provisioningClassName")
    );
    world
        .jobs
        .modify("train", |job| {
            *job = opt_in(job.clone(), classes::CHECK_CAPACITY)
        })
        .await
        .unwrap();
    let (job, requests) = world.after(1).await;
    assert!(job.annotations().is_empty());
    assert_eq!(requests, ["train-1"]);
}

#[tokio::test(start_paused = true)]
async fn does_not_release_a_request_whose_template_somebody_edited() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().no_capacity()));
    world.after(1).await;
    let requests = world.clients.autoscaling().provisioning_requests("ml");
    let before = requests.get("train-1").await.unwrap();
    let templates = world.clients.connection().namespaced::<PodTemplate>("ml");
    templates
        .modify("ppt-train-1-main", |live| {
            live.template = Some(Default::default())
        })
        .await
        .unwrap();
    world.after(5).await;
    assert_eq!(requests.get("train-1").await.unwrap(), before);
}

/// Books the first request, and leaves later ones waiting.
fn booking_once() -> ScriptedAutoscaler {
    ScriptedAutoscaler::new(Script::new().provision()).then(Script::new().no_capacity())
}

#[tokio::test(start_paused = true)]
async fn records_the_reason_for_waiting_once() {
    let script = Script::new()
        .wait(Duration::from_secs(5))
        .no_capacity()
        .wait(Duration::from_mins(30))
        .provision();
    let world = World::with(&job(), ScriptedAutoscaler::new(script));
    world.after(20).await;
    let mut events = world.events().await;
    events.retain(|event| !event.ends_with("Accepted"));
    let expected = [
        "WaitingForCapacity: train-1: Pending",
        "WaitingForCapacity: train-1: Accepted: CapacityIsNotFound: There is no room yet.",
    ];
    assert_eq!(events, expected);
    world.after(20).await;
    assert!(
        world
            .has_event("CapacityBooked: train-1: Provisioned")
            .await
    );
}

#[tokio::test(start_paused = true)]
async fn restores_a_job_that_is_suspended_again_once_its_pods_are_gone() {
    let world = World::with(&job(), booking_once());
    world.after(1).await;
    let first = world.request().await;
    world.set_active(8).await;
    world.edit(|spec| spec.suspend = Some(true)).await;
    world.after(5).await;
    assert_eq!(world.request().await, first);

    world.set_active(0).await;
    let (restored, _) = world.after(1).await;
    assert_eq!(
        (restored.spec, restored.status.unwrap().start_time),
        (job().spec, None)
    );
    assert_ne!(world.request().await.uid(), first.uid());
}

#[tokio::test(start_paused = true)]
async fn asks_again_when_a_running_job_grows_but_not_when_it_shrinks() {
    let mut endless = job();
    endless.spec.as_mut().unwrap().completions = None;
    let world = World::with(&endless, booking_once());
    world.after(1).await;
    world.edit(|spec| spec.parallelism = Some(4)).await;
    assert_eq!(world.after(1).await.0.spec.unwrap().suspend, Some(false));

    world.edit(|spec| spec.parallelism = Some(64)).await;
    let spec = world.after(1).await.0.spec.unwrap();
    assert_eq!(
        (spec.suspend, spec.template),
        (Some(true), sample::pod_template())
    );
    assert_eq!(world.request().await.spec.pod_sets[0].count, 64);
    assert!(
        world
            .has_event("OutgrewCapacity: pod set \"main\" has grown to 64")
            .await
    );
}

#[tokio::test(start_paused = true)]
async fn asks_again_when_gke_takes_the_nodes_back() {
    let first = Script::new()
        .provision()
        .wait(Duration::from_hours(1))
        .revoke();
    let autoscaler = ScriptedAutoscaler::new(first).then(Script::new().provision());
    let world = World::with(&opt_in(job(), classes::GKE_QUEUED_PROVISIONING), autoscaler);
    world.after(1).await;
    let first = world.request().await;
    assert_eq!(world.after(60).await.0.spec.unwrap().suspend, Some(false));
    assert_ne!(world.request().await.uid(), first.uid());
    assert!(
        world
            .has_event("CapacityLost: ml/train-1 ended as CapacityRevoked")
            .await
    );
}

#[tokio::test(start_paused = true)]
async fn gives_up_when_the_pods_are_stranded_on_three_bookings_in_a_row() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().provision()));
    let pod = json!({
        "metadata": {
            "name": "train-0",
            "labels": { "batch.kubernetes.io/job-name": "train" },
            "annotations": { annotations::CONSUME_REQUEST: "train-1" },
        },
        "status": { "conditions": [{ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" }] },
    });
    let pod: Pod = serde_json::from_value(pod).unwrap();
    let pods = world.clients.connection().namespaced::<Pod>("ml");
    pods.create(&Default::default(), &pod).await.unwrap();
    pods.modify_status("train-0", |live| live.status = pod.status.clone())
        .await
        .unwrap();

    assert_eq!(
        world.after(15).await.0.annotations()[STRANDINGS_ANNOTATION],
        "1"
    );
    let (given_up, requests) = world.after(60).await;
    let record = "the pods did not run on 3 bookings in a row: the booking has ended";
    assert_eq!(
        given_up.annotations(),
        &[(GAVE_UP_ANNOTATION.into(), record.into())].into()
    );
    assert_eq!((given_up.spec, requests), (job().spec, Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn releases_the_request_of_a_job_that_was_resumed_by_hand() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().no_capacity()));
    assert_eq!(world.after(1).await.1, ["train-1"]);
    world.edit(|spec| spec.suspend = Some(false)).await;
    let (job, requests) = world.after(1).await;
    assert_eq!(
        (job.spec.unwrap().suspend, requests),
        (Some(false), Vec::new())
    );
    assert!(
        world
            .has_event("CapacityReleased: the Job was resumed by hand")
            .await
    );
}

#[tokio::test(start_paused = true)]
async fn lets_a_job_run_on_when_the_autoscaler_deletes_its_request() {
    let world = World::with(
        &job(),
        ScriptedAutoscaler::new(Script::new().provision().delete_after_a_week()),
    );
    let (running, _) = world.after(1).await;
    // With nothing to wait for, the controller does not look every few seconds.
    world.edit(|spec| spec.parallelism = Some(0)).await;
    let (job, requests) = world.after(8 * 24 * 60).await;
    let spec = job.spec.unwrap();
    assert_eq!(
        (spec.suspend, spec.template, requests),
        (Some(false), running.spec.unwrap().template, Vec::new())
    );
}
