//! Parts and alternatives.

use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Toleration;
use kube::ResourceExt;
use provreq_api::{
    annotations::{self, CONSUME_REQUEST},
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP as ATOMIC, CHECK_CAPACITY, parameters},
    conditions, workload,
};
use provreq_client::{
    fake::{self, Script, ScriptedAutoscaler},
    provision::{
        Alternative, OccupiedReason, Outcome, Progress, Provision, ProvisionError, Search, Status,
        Step, WorkloadState,
    },
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{book, fail, mark_at, named, objects, retries};
use crate::support::{
    Cluster, PATIENCE,
    intercept::{Fate, REQUESTS, TEMPLATES},
    pods::{Is, SELECTOR, pod},
};

on_both!(
    fake = fake_with_pods;
    the_scarce_part_is_asked_for_first_and_each_set_is_attached_to_its_own,
    a_booking_that_ends_while_another_part_waits_is_asked_for_again_first,
    a_part_that_has_failed_for_good_ends_the_whole,
    an_alternative_that_is_booked_at_the_last_moment_stays,
    a_crash_between_two_alternatives_loses_neither_the_place_nor_the_deadline,
    the_cures_see_to_every_part,
    an_alternative_that_fails_during_a_step_is_not_the_end,
    a_provision_with_a_parts_name_is_left_alone,
    sets_that_any_alternative_sends_to_other_nodes_are_parts,
);

const MINUTE: Duration = Duration::from_mins(1);

fn mpi_job() -> Value {
    let container = |resources| json!([{ "name": "c", "image": "i", "resources": resources }]);
    let launcher = json!({ "spec": { "containers": container(json!({})) } });
    let gpus = container(json!({ "limits": { "nvidia.com/gpu": "8" } }));
    let worker = json!({ "spec": { "containers": gpus, "nodeSelector": { "gpu": "any" } } });
    let roles = json!({ "Launcher": { "template": launcher }, "Worker": { "replicas": 2, "template": worker } });
    json!({ "apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "metadata": { "name": "train" }, "spec": { "mpiReplicaSpecs": roles } })
}

fn whole(cluster: &Cluster) -> Provision {
    cluster
        .clients
        .provision(&cluster.namespace, "train")
        .class(ATOMIC)
        .workload(&mpi_job())
}

fn on(gpu: &str) -> Alternative {
    Alternative::new(gpu)
        .node_selector("gpu", gpu)
        .only_for("worker")
}

/// The first has no time at all, and the second an hour.
fn impatient(cluster: &Cluster) -> Search {
    let search = whole(cluster).managed_resource("nvidia.com/gpu").search();
    search
        .alternative(on("h100").patience(Duration::ZERO))
        .alternative(on("a100").patience(60 * MINUTE))
        .alternative(on("t4"))
}

async fn step(search: &Search) -> Status {
    search.reconcile(WorkloadState::Waiting).await.unwrap()
}

async fn requests(cluster: &Cluster) -> Vec<String> {
    cluster
        .requests()
        .list(&Default::default())
        .await
        .unwrap()
        .iter()
        .map(ResourceExt::name_any)
        .collect()
}

async fn expire(cluster: &Cluster, name: &str) {
    mark_at(
        cluster,
        name,
        conditions::PROVISIONED,
        "CapacityIsFound",
        fake::now().0 - 11 * MINUTE,
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_launcher_and_gpu_workers_never_get_one_request_but_do_get_one_each() {
    let cluster = Cluster::fake();
    let _autoscaler = cluster
        .autoscale(ScriptedAutoscaler::new(Script::new().provision()).refuse_the_impossible());
    assert!(matches!(
        whole(&cluster).wait(60 * MINUTE).await,
        Err(ProvisionError::TimedOut { .. })
    ));
    whole(&cluster).release().await.unwrap();

    whole(&cluster)
        .managed_resource("nvidia.com/gpu")
        .wait(MINUTE)
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
    let capacity = whole(&cluster)
        .search()
        .in_parts()
        .wait(MINUTE)
        .await
        .unwrap();
    assert_eq!(capacity.requests().count(), 2);
    capacity.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn the_scarce_part_is_asked_for_first_and_each_set_is_attached_to_its_own(cluster: Cluster) {
    let search = whole(&cluster).search().in_parts();
    for (waiting, all) in [
        ("train-1", &["train-1"][..]),
        ("train-launcher-1", &["train-1", "train-launcher-1"]),
    ] {
        let status = step(&search).await;
        assert!(matches!(status.step, Step::LookAgain(_)));
        assert_eq!(status.current.unwrap().request, waiting);
        assert_eq!(requests(&cluster).await, all);
        book(&cluster, waiting).await;
    }
    let Step::Ready(capacity) = step(&search).await.step else {
        panic!()
    };
    let mut job = mpi_job();
    capacity.attach_workload(&mut job).unwrap();
    let named = |role| {
        &job["spec"]["mpiReplicaSpecs"][role]["template"]["metadata"]["annotations"]
            [CONSUME_REQUEST]
    };
    assert_eq!(
        [named("Worker"), named("Launcher")],
        ["train-1", "train-launcher-1"]
    );
    let mut template = Default::default();
    capacity.attach("launcher", &mut template).unwrap();
    assert_eq!(annotations::request(&template), Some("train-launcher-1"));
    workload::detach(&mut job).unwrap();
    assert_eq!(job, mpi_job());

    assert!(matches!(
        search.reconcile(WorkloadState::Started).await.unwrap().step,
        Step::Ready(_)
    ));
    // It takes only the name.
    cluster
        .clients
        .provision(&cluster.namespace, "train")
        .search()
        .release()
        .await
        .unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_booking_that_ends_while_another_part_waits_is_asked_for_again_first(cluster: Cluster) {
    let search = whole(&cluster).retry(retries(1, 0)).search().in_parts();
    drop(step(&search).await);
    mark_at(
        &cluster,
        "train-1",
        conditions::PROVISIONED,
        "CapacityIsFound",
        fake::now().0 - MINUTE * 19 / 2,
    )
    .await;
    assert!(step(&search).await.look_again.unwrap() <= MINUTE / 2 + Duration::from_secs(1));

    cluster
        .requests()
        .modify_status("train-1", |live| live.status = None)
        .await
        .unwrap();
    expire(&cluster, "train-1").await;
    assert_eq!(step(&search).await.current.unwrap().request, "train-2");
    assert_eq!(requests(&cluster).await, ["train-2"]);
    book(&cluster, "train-2").await;
    assert_eq!(
        step(&search).await.current.unwrap().request,
        "train-launcher-1"
    );
}

async fn a_part_that_has_failed_for_good_ends_the_whole(cluster: Cluster) {
    let search = whole(&cluster).retry(retries(1, 0)).search().in_parts();
    drop(step(&search).await);
    book(&cluster, "train-1").await;
    for attempt in ["train-launcher-1", "train-launcher-2"] {
        drop(step(&search).await);
        fail(&cluster, attempt).await;
    }
    cluster
        .requests()
        .modify_status("train-1", |live| live.status = None)
        .await
        .unwrap();
    expire(&cluster, "train-1").await;
    assert!(matches!(
        step(&search).await.step,
        Step::GaveUp(Outcome::Failed(_))
    ));
    assert!(matches!(
        search.wait(PATIENCE).await,
        Err(ProvisionError::Ended(Outcome::Failed(_)))
    ));
    assert_eq!(requests(&cluster).await, ["train-1", "train-launcher-2"]);
}

async fn an_alternative_that_is_booked_at_the_last_moment_stays(cluster: Cluster) {
    drop(step(&impatient(&cluster)).await);
    let just_in_time = async || {
        book(&cluster, "train-1").await;
        Fate::Send
    };
    let status = cluster.interleave(
        |call| call.is("DELETE", REQUESTS),
        async |it| step(&impatient(it)).await,
        just_in_time,
    );
    let Step::Ready(capacity) = status.await.step else {
        panic!()
    };
    assert_eq!(capacity.alternative(), Some("h100"));
    capacity.release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_crash_between_two_alternatives_loses_neither_the_place_nor_the_deadline(
    cluster: Cluster,
) {
    for (method, plural) in [
        ("POST", TEMPLATES),
        ("DELETE", REQUESTS),
        ("POST", REQUESTS),
    ] {
        drop(step(&impatient(&cluster)).await);
        let reconcile = async |it: &Cluster| impatient(it).reconcile(WorkloadState::Waiting).await;
        let crashed = cluster.interleave(
            move |call| call.is(method, plural),
            reconcile,
            async || Fate::LoseReply,
        );
        assert!(crashed.await.unwrap_err().is_transient());
        let bookmark = cluster
            .templates()
            .get("provreq-bookmark-train")
            .await
            .unwrap();

        assert_eq!(
            step(&impatient(&cluster))
                .await
                .current
                .unwrap()
                .alternative
                .as_deref(),
            Some("a100")
        );
        let request = cluster.requests().get("train-1").await.unwrap();
        assert_eq!(
            request.annotations()["provreq/place"],
            bookmark.annotations()["provreq/place"]
        );
        impatient(&cluster).release().await.unwrap();
        assert_eq!(objects(&cluster).await, [""; 0]);
    }
}

async fn an_alternative_that_fails_during_a_step_is_not_the_end(cluster: Cluster) {
    let search = |it: &Cluster| {
        whole(it)
            .search()
            .alternative(on("h100"))
            .alternative(on("a100"))
    };
    drop(step(&search(&cluster)).await);
    let fail_now = async || {
        fail(&cluster, "train-1").await;
        Fate::Send
    };
    let status = cluster.interleave(
        |call| call.is("GET", "bookmark"),
        async |it| step(&search(it)).await,
        fail_now,
    );
    assert_eq!(
        status.await.current.unwrap().alternative.as_deref(),
        Some("a100")
    );
}

async fn a_provision_with_a_parts_name_is_left_alone(cluster: Cluster) {
    let theirs = named(&cluster, "train-launcher").submit().await.unwrap();
    let search = impatient(&cluster).in_parts();
    for _ in 0..2 {
        drop(step(&search).await);
    }
    search.release().await.unwrap();
    assert_eq!(
        cluster
            .requests()
            .list(&Default::default())
            .await
            .unwrap()
            .items,
        Vec::from_iter(theirs)
    );
}

async fn sets_that_any_alternative_sends_to_other_nodes_are_parts(cluster: Cluster) {
    let on_spot = Alternative::new("spot")
        .node_selector("spot", "true")
        .only_for("workers");
    let search = named(&cluster, "train")
        .search()
        .in_parts()
        .alternative(Alternative::new("as-written"));
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    for (search, parts) in [(search.clone(), 1), (search.alternative(on_spot), 2)] {
        assert_eq!(
            search.wait(PATIENCE).await.unwrap().requests().count(),
            parts
        );
        search.release().await.unwrap();
    }
}

async fn the_cures_see_to_every_part(cluster: Cluster) {
    let search = whole(&cluster).search().in_parts();
    for part in ["train-1", "train-launcher-1"] {
        drop(step(&search).await);
        book(&cluster, part).await;
    }
    for name in ["w0", "w1"] {
        cluster.add_pod(pod(name, "train-1"), Is::Ready).await;
    }
    cluster
        .add_pod(pod("l", "train-launcher-1"), Is::Refused)
        .await;
    let pods = search
        .pods(SELECTOR)
        .rescue_stranded()
        .release_when_running();
    let report = pods.check().await.unwrap();
    assert_eq!(
        (
            report.created,
            report.rescued.len(),
            requests(&cluster).await.len()
        ),
        (3, 0, 2)
    );

    cluster
        .requests()
        .modify_status("train-launcher-1", |live| live.status = None)
        .await
        .unwrap();
    expire(&cluster, "train-launcher-1").await;
    assert_eq!(pods.check().await.unwrap().rescued, ["l"]);
    cluster
        .pods()
        .delete("l", &kube::api::DeleteParams::default().grace_period(0))
        .await
        .unwrap();
    cluster
        .add_pod(pod("l", "train-launcher-1"), Is::Ready)
        .await;
    assert!(pods.check().await.unwrap().is_running());
    assert_eq!(requests(&cluster).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn each_alternative_has_its_time_and_the_winner_changes_the_workload_until_it_is_detached() {
    let cluster = Cluster::fake();
    let none = Script::new().no_capacity();
    let _autoscaler = cluster.autoscale(
        ScriptedAutoscaler::new(none.clone())
            .then(none)
            .then(Script::new().provision()),
    );
    let spot = Toleration {
        key: Some("spot".into()),
        operator: Some("Exists".into()),
        ..Default::default()
    };
    let spelt_out = Toleration {
        value: Some(String::new()),
        ..spot.clone()
    };
    let search = whole(&cluster)
        .search()
        .in_parts()
        .alternative(
            Alternative::new("at-hand")
                .class(CHECK_CAPACITY)
                .parameter(parameters::NO_RETRY, "true"),
        )
        .alternative(on("h100").patience(5 * MINUTE))
        .alternative(on("a100").toleration(spelt_out));

    let start = Instant::now();
    // A wait that is begun anew keeps the deadline.
    let timed_out = search.wait(3 * MINUTE).await.unwrap_err().to_string();
    assert!(timed_out.contains("ml/train-1"), "{timed_out}");
    let mut items: Vec<_> = search.progress(60 * MINUTE).try_collect().await.unwrap();
    assert!(
        start.elapsed().abs_diff(5 * MINUTE) < Duration::from_secs(2),
        "{:?}",
        start.elapsed()
    );
    let Some(Progress::Ready(capacity)) = items.pop() else {
        panic!()
    };
    let line = |item| {
        if let Progress::Update(update) = item {
            Some(format!(
                "{} {} {}",
                update.request, update.alternative?, update.phase
            ))
        } else {
            None
        }
    };
    let mut lines: Vec<_> = items.into_iter().filter_map(line).collect();
    lines.retain(|line| !line.contains("a100 Accepted"));
    assert_eq!(
        lines,
        [
            "train-1 h100 Accepted",
            "train-1 a100 Pending",
            "train-1 a100 Provisioned",
            "train-launcher-1 a100 Pending",
            "train-launcher-1 a100 Provisioned"
        ]
    );

    let template = cluster
        .templates()
        .get(capacity.request().unwrap().template_names().next().unwrap())
        .await
        .unwrap();
    let mut job = mpi_job();
    capacity.attach_workload(&mut job).unwrap();
    let roles = &job["spec"]["mpiReplicaSpecs"];
    for pods in [&roles["Worker"], &json!(template)] {
        let pod = &pods["template"]["spec"];
        assert_eq!(
            (&pod["nodeSelector"], &pod["tolerations"]),
            (&json!({ "gpu": "a100" }), &json!([spot]))
        );
    }
    assert_eq!(
        roles["Launcher"]["template"]["spec"],
        mpi_job()["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]
    );
    assert_eq!(workload::read(&job), workload::read(&mpi_job()));
    workload::detach(&mut job).unwrap();
    assert_eq!(job, mpi_job());
}

#[tokio::test(start_paused = true)]
async fn when_the_last_alternatives_time_is_up_it_stays_given_up_until_it_is_released() {
    let cluster = Cluster::fake();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().no_capacity()));
    let search = whole(&cluster)
        .search()
        .alternative(on("h100").patience(MINUTE))
        .alternative(on("a100").patience(MINUTE));
    assert!(matches!(
        search.wait(60 * MINUTE).await,
        Err(ProvisionError::Ended(Outcome::OutOfAlternatives { .. }))
    ));
    sleep(60 * MINUTE).await;
    assert!(matches!(
        step(&search).await.step,
        Step::GaveUp(Outcome::OutOfAlternatives { .. })
    ));
    assert_eq!(objects(&cluster).await, ["provreq-bookmark-train"]);
    search.release().await.unwrap();
    assert_eq!(
        step(&search).await.current.unwrap().alternative.as_deref(),
        Some("h100")
    );
}

#[tokio::test(start_paused = true)]
async fn a_search_resumes_a_provision_and_ends_as_one_does() {
    let cluster = Cluster::fake();
    let request = whole(&cluster).submit().await.unwrap();
    drop(step(&whole(&cluster).search()).await);
    assert_eq!(
        cluster.requests().get_opt("train-1").await.unwrap(),
        request
    );

    let changed = whole(&cluster).search().in_parts();
    for error in [
        changed.wait(MINUTE).await.unwrap_err(),
        changed.reconcile(WorkloadState::Waiting).await.unwrap_err(),
    ] {
        assert!(matches!(
            error,
            ProvisionError::Occupied {
                reason: OccupiedReason::Outdated,
                ..
            }
        ));
    }
    let release = async {
        sleep(MINUTE / 2).await;
        impatient(&cluster).release().await.unwrap();
    };
    whole(&cluster).release().await.unwrap();
    let search = impatient(&cluster);
    let (waited, ()) = tokio::join!(search.wait(60 * MINUTE), release);
    assert!(matches!(
        waited,
        Err(ProvisionError::Ended(Outcome::Deleted { .. }))
    ));
}

#[tokio::test]
async fn a_mistake_in_any_alternative_shows_before_anything_is_made() {
    let cluster = Cluster::fake();
    for (second, words) in [
        (on("h100"), r#""h100" is given twice"#),
        (
            on("a100").only_for("workers"),
            r#"the pod set "workers", which the workload lacks"#,
        ),
        (on("a100").class("No Class"), "provisioningClassName"),
    ] {
        let error = whole(&cluster)
            .search()
            .alternative(on("h100"))
            .alternative(second)
            .wait(MINUTE)
            .await
            .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert_eq!(objects(&cluster).await, [""; 0]);
}
