use k8s_openapi::api::{batch::v1::JobCondition, core::v1::PodTemplate};
use provreq_api::classes;
use provreq_client::{
    Namespaced,
    fake::{FakeCluster, RunningAutoscaler, Script, ScriptedAutoscaler},
};
use tokio::time::sleep;

use super::*;
use crate::sample;

struct World {
    clients: Clientset,
    jobs: Namespaced<Job>,
    _autoscaler: RunningAutoscaler,
}

impl World {
    fn with(job: &Job, autoscaler: ScriptedAutoscaler) -> Self {
        let cluster = FakeCluster::new();
        cluster.add_builtin::<Job>();
        cluster.seed(job).unwrap();
        let clients = cluster.clientset();
        tokio::spawn(run(clients.clone(), "ml".into()));
        Self {
            jobs: clients.connection().namespaced("ml"),
            clients,
            _autoscaler: autoscaler.spawn(cluster.unobserved_client()),
        }
    }

    async fn after(&self, minutes: u64) -> (Job, Vec<String>) {
        sleep(Duration::from_mins(minutes)).await;
        let requests =
            self.clients.autoscaling().provisioning_requests("ml").list(&Default::default()).await.unwrap();
        (self.jobs.get("train").await.unwrap(), requests.iter().map(ResourceExt::name_any).collect())
    }
}

fn job() -> Job {
    opt_in(sample::job("ml", "train", 8, sample::pod_template()), classes::BEST_EFFORT_ATOMIC_SCALE_UP)
}

#[tokio::test(start_paused = true)]
async fn resumes_the_job_after_a_retry_and_keeps_the_request_when_the_booking_expires() {
    let second =
        Script::new().wait(Duration::from_mins(2)).provision().wait(Duration::from_mins(10)).expire_booking();
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().fail("Expired", "")).then(second));
    assert_eq!(world.after(2).await.0.spec.unwrap().suspend, Some(true));

    let (job, requests) = world.after(60).await;
    let spec = job.spec.unwrap();
    assert_eq!((spec.suspend, annotations::request(&spec.template)), (Some(false), Some("train-2")));
    assert_eq!(requests, ["train-2"]);
}

#[tokio::test(start_paused = true)]
async fn says_why_it_gave_up_and_leaves_the_job_suspended() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().fail("Expired", "no GPUs")));
    let (job, requests) = world.after(60).await;
    assert!(job.annotations()[GAVE_UP_ANNOTATION].contains("no GPUs"));
    assert_eq!((job.spec.unwrap().suspend, requests), (Some(true), vec!["train-4".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn releases_the_capacity_of_a_finished_job() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().provision()));
    assert_eq!(world.after(1).await.1, ["train-1"]);
    let complete = JobCondition { type_: "Complete".into(), status: "True".into(), ..Default::default() };
    let finish = |job: &mut Job| job.status.get_or_insert_default().conditions = Some(vec![complete.clone()]);
    world.jobs.modify_status("train", finish).await.unwrap();
    assert!(world.after(1).await.1.is_empty());
}

#[tokio::test(start_paused = true)]
async fn ignores_a_job_that_did_not_opt_in() {
    let mut job = job();
    job.labels_mut().clear();
    let (job, requests) =
        World::with(&job, ScriptedAutoscaler::new(Script::new().provision())).after(1).await;
    assert_eq!((job.spec.unwrap().suspend, requests), (Some(true), Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn starts_over_when_a_waiting_job_is_resized() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().no_capacity()));
    world.after(1).await;
    world.jobs.modify("train", |job| job.spec.get_or_insert_default().parallelism = Some(4)).await.unwrap();
    world.after(1).await;
    let request = world.clients.autoscaling().provisioning_requests("ml").get("train-1").await.unwrap();
    assert_eq!(request.spec.pod_sets[0].count, 4);
}

#[tokio::test(start_paused = true)]
async fn stays_given_up_when_the_autoscaler_deletes_the_last_request() {
    let world = World::with(&job(), ScriptedAutoscaler::new(Script::new().fail("Expired", "no GPUs")));
    let (given_up, _) = world.after(60).await;
    let requests = world.clients.autoscaling().provisioning_requests("ml");
    requests.delete("train-4", &Default::default()).await.unwrap();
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
    let world = World::with(&opt_in(job(), "Upper"), ScriptedAutoscaler::new(Script::new().no_capacity()));
    assert!(world.after(1).await.0.annotations()[INVALID_ANNOTATION].contains("provisioningClassName"));
    world.jobs.modify("train", |job| *job = opt_in(job.clone(), classes::CHECK_CAPACITY)).await.unwrap();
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
    templates.modify("ppt-train-1-main", |live| live.template = Some(Default::default())).await.unwrap();
    world.after(5).await;
    assert_eq!(requests.get("train-1").await.unwrap(), before);
}
