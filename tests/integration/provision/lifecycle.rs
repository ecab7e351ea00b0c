//! From a workload to its hand-over, with the test in the roles of its controller and the scheduler.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use kube::{ResourceExt, api::Patch};
use provreq_api::{annotations, classes::GKE_QUEUED_PROVISIONING as GKE, conditions};
use provreq_client::{
    api::lint::Code,
    fake::{self, FakeCluster, Script, ScriptedAutoscaler},
    provision::{Alternative, Outcome, Provision, ProvisionError, Stage, Status},
};
use serde_json::json;
use tokio::time::sleep;

use super::{book, fail, failing, mark_at, objects, retries};
use crate::support::{
    Cluster, PATIENCE, eventually,
    pods::{Is, ended_as},
    workloads::is_suspended,
};

on_both!(
    fake = fake_with_workloads;
    a_job_is_resumed_unannotated_and_released_once_its_pods_are_seen,
    a_manifest_is_created_only_once_it_is_booked,
    a_job_that_its_user_suspends_stays_suspended_and_a_copy_of_it_does_not,
    a_job_that_is_resumed_by_hand_loses_its_request,
    a_stale_copy_asks_for_nothing,
    nothing_is_asked_for_a_job_that_runs_has_ended_or_is_anothers,
    a_request_that_is_outdated_or_has_expired_is_replaced,
    only_the_winning_alternative_changes_a_job_that_has_run,
    on_gke_the_request_stays_until_the_job_ends,
    on_gke_a_revoked_job_is_held_detached_and_started_again,
    on_gke_a_request_with_running_pods_is_never_replaced,
    giving_up_is_recorded_on_the_job,
    a_client_that_sends_each_call_twice_makes_nothing_twice,
    a_deployment_is_handed_over_and_asked_for_only_once,
);

const MINUTE: Duration = Duration::from_mins(1);

fn train(cluster: &Cluster) -> Provision {
    cluster.clients.provision(&cluster.namespace, "train")
}

/// One pass of a reconciler whose cache is up to date.
async fn advance(cluster: &Cluster, provision: &Provision) -> Status {
    provision
        .clone()
        .workload(&cluster.job().await)
        .advance()
        .await
        .unwrap()
}

async fn add_pods(cluster: &Cluster, state: Is) {
    let job = cluster.job().await;
    for name in ["a", "b"] {
        cluster.add_pod_of(&job, name, state).await;
    }
}

async fn started(cluster: &Cluster, provision: &Provision) {
    cluster.add_suspended_job().await;
    advance(cluster, provision).await;
    book(cluster, "train-1").await;
    advance(cluster, provision).await;
    add_pods(cluster, Is::Ready).await;
    assert!(matches!(
        advance(cluster, provision).await.stage,
        Stage::Started
    ));
}

async fn request_uid(cluster: &Cluster) -> String {
    cluster
        .requests()
        .get("train-1")
        .await
        .unwrap()
        .uid()
        .unwrap()
}

fn named_request(job: &Job) -> Option<&str> {
    annotations::request(&job.spec.as_ref().unwrap().template)
}

async fn a_job_is_resumed_unannotated_and_released_once_its_pods_are_seen(cluster: Cluster) {
    let written = cluster.add_suspended_job().await;
    let provision = train(&cluster);
    let waiting = advance(&cluster, &provision).await;
    assert_eq!(waiting.conditions(None)[0].status, "False");
    assert!(is_suspended(&cluster.job().await));

    book(&cluster, "train-1").await;
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::Starting
    ));
    let job = cluster.job().await;
    assert!(!is_suspended(&job));
    assert_eq!(
        job.spec.as_ref().unwrap().template,
        written.spec.unwrap().template
    );

    cluster.add_pod_of(&job, "a", Is::Refused).await;
    cluster.add_pod_of(&job, "gated", Is::Gated).await;
    let starting = advance(&cluster, &provision).await;
    assert!(matches!(starting.stage, Stage::Starting));
    assert_eq!(starting.pods.unwrap().created, 2);
    assert_eq!(objects(&cluster).await.len(), 2);

    cluster
        .pods()
        .delete("gated", &Default::default())
        .await
        .unwrap();
    cluster.add_pod_of(&job, "b", Is::Ready).await;
    let started = advance(&cluster, &provision).await;
    assert!(matches!(started.stage, Stage::Started));
    assert!(
        started
            .conditions(None)
            .iter()
            .all(|condition| condition.status == "True")
    );
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_manifest_is_created_only_once_it_is_booked(cluster: Cluster) {
    let provision = train(&cluster).workload(&cluster.manifest());
    let others = async {
        eventually("it asks", async || {
            cluster
                .requests()
                .get_opt("train-1")
                .await
                .unwrap()
                .is_some()
        })
        .await;
        assert_eq!(cluster.jobs().get_opt("train").await.unwrap(), None);
        book(&cluster, "train-1").await;
        eventually("it exists", async || {
            cluster.jobs().get_opt("train").await.unwrap().is_some()
        })
        .await;
        add_pods(&cluster, Is::Ready).await;
    };
    let (status, ()) = tokio::join!(provision.wait_until_running(PATIENCE), others);
    let status = status.unwrap();
    assert!(matches!(status.stage, Stage::Running));
    assert_eq!(status.pods.unwrap().ready, 2);

    // No autoscaler would answer a second request.
    assert!(matches!(
        provision.start(PATIENCE).await.unwrap().stage,
        Stage::Started
    ));
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_job_that_its_user_suspends_stays_suspended_and_a_copy_of_it_does_not(cluster: Cluster) {
    let provision = train(&cluster);
    started(&cluster, &provision).await;
    cluster.suspend_job(true).await;
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::Suspended
    ));
    let job = cluster.job().await;
    assert!(matches!(
        provision
            .clone()
            .workload(&job)
            .start(PATIENCE)
            .await
            .unwrap()
            .stage,
        Stage::Suspended
    ));
    assert_eq!(objects(&cluster).await, [""; 0]);

    let mut copy = cluster.manifest();
    copy.metadata.name = Some("copy".into());
    copy.metadata.annotations = job.metadata.annotations;
    copy.spec.as_mut().unwrap().suspend = Some(true);
    let copy = cluster
        .jobs()
        .create(&Default::default(), &copy)
        .await
        .unwrap();
    assert!(matches!(
        provision.workload(&copy).advance().await.unwrap().stage,
        Stage::Waiting
    ));
}

async fn a_job_that_is_resumed_by_hand_loses_its_request(cluster: Cluster) {
    cluster.add_suspended_job().await;
    advance(&cluster, &train(&cluster)).await;
    cluster.suspend_job(false).await;
    assert!(matches!(
        advance(&cluster, &train(&cluster)).await.stage,
        Stage::Started
    ));
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_stale_copy_asks_for_nothing(cluster: Cluster) {
    let stale = cluster.add_suspended_job().await;
    cluster.suspend_job(false).await;
    advance(&cluster, &train(&cluster)).await;
    let status = train(&cluster).workload(&stale).advance().await.unwrap();
    assert!(matches!(status.stage, Stage::Started));
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn nothing_is_asked_for_a_job_that_runs_has_ended_or_is_anothers(cluster: Cluster) {
    cluster
        .jobs()
        .create(&Default::default(), &cluster.manifest())
        .await
        .unwrap();
    cluster.report_on_job(json!({ "active": 2 })).await;
    for job in [cluster.manifest(), cluster.job().await] {
        let capacity = train(&cluster).workload(&job).wait(PATIENCE).await.unwrap();
        assert_eq!(capacity.request(), None);
    }

    let mut failed = ended_as("Failed");
    failed["active"] = json!(0);
    cluster.report_on_job(failed).await;
    let provision = train(&cluster).workload(&cluster.job().await);
    assert_eq!(provision.submit().await.unwrap(), None);
    let error = provision.start(PATIENCE).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "the workload has failed (BackoffLimitExceeded)"
    );

    let mut anothers = cluster.manifest();
    anothers.metadata.name = Some("anothers".into());
    anothers.spec.as_mut().unwrap().suspend = Some(true);
    anothers.spec.as_mut().unwrap().managed_by = Some("example.com/scheduler".into());
    let anothers = cluster
        .jobs()
        .create(&Default::default(), &anothers)
        .await
        .unwrap();
    let status = train(&cluster).workload(&anothers).advance().await.unwrap();
    assert!(matches!(status.stage, Stage::ManagedBy(name) if name == "example.com/scheduler"));
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn a_request_that_is_outdated_or_has_expired_is_replaced(cluster: Cluster) {
    cluster.add_suspended_job().await;
    let provision = train(&cluster);
    advance(&cluster, &provision).await;
    let first = request_uid(&cluster).await;

    let select = json!({ "spec": { "template": { "spec": { "nodeSelector": { "gpu": "t4" } } } } });
    cluster
        .jobs()
        .patch("train", &Default::default(), &Patch::Merge(select))
        .await
        .unwrap();
    advance(&cluster, &provision).await;
    let second = request_uid(&cluster).await;
    assert_ne!(second, first);

    mark_at(
        &cluster,
        "train-1",
        conditions::PROVISIONED,
        "CapacityIsFound",
        fake::now().0 - 11 * MINUTE,
    )
    .await;
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::Waiting
    ));
    assert_ne!(request_uid(&cluster).await, second);
    assert!(is_suspended(&cluster.job().await));
}

async fn only_the_winning_alternative_changes_a_job_that_has_run(cluster: Cluster) {
    cluster.add_suspended_job().await;
    cluster.report_on_job(json!({})).await;
    let on = |gpu| Alternative::new(gpu).node_selector("gpu", gpu);
    let provision = train(&cluster)
        .alternative(on("h100"))
        .alternative(on("a100"));
    advance(&cluster, &provision).await;
    fail(&cluster, "train-1").await;
    advance(&cluster, &provision).await;
    book(&cluster, "train-1").await;
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::Starting
    ));
    let job = cluster.job().await;
    assert_eq!(named_request(&job), None);
    assert_eq!(
        json!(job)["spec"]["template"]["spec"]["nodeSelector"],
        json!({ "gpu": "a100" })
    );
}

async fn on_gke_the_request_stays_until_the_job_ends(cluster: Cluster) {
    let _autoscaler =
        cluster.autoscale(ScriptedAutoscaler::new(Script::new().accept().provision()));
    let provision = train(&cluster).class(GKE);
    provision
        .clone()
        .workload(&cluster.manifest())
        .start(PATIENCE)
        .await
        .unwrap();
    let job = cluster.job().await;
    assert_eq!(named_request(&job), Some("train-1"));
    let request = cluster.requests().get("train-1").await.unwrap();
    assert_eq!(request.owner_references()[0].uid, job.uid().unwrap());

    add_pods(&cluster, Is::Ready).await;
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::Started
    ));
    assert_eq!(objects(&cluster).await.len(), 2);
    cluster.report_on_job(ended_as("Complete")).await;
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::Finished
    ));
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn on_gke_a_revoked_job_is_held_detached_and_started_again(cluster: Cluster) {
    let booked = Script::new().accept().provision();
    let revoked = booked.clone().wait(Duration::from_secs(3)).revoke();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(revoked).then(booked));
    let provision = train(&cluster).class(GKE);
    let job = cluster.add_suspended_job().await;
    provision
        .clone()
        .workload(&job)
        .start(PATIENCE)
        .await
        .unwrap();
    let first = request_uid(&cluster).await;
    cluster.report_on_job(json!({ "active": 2 })).await;

    eventually("it is held", async || {
        matches!(advance(&cluster, &provision).await.stage, Stage::Waiting)
    })
    .await;
    assert!(is_suspended(&cluster.job().await));
    assert_eq!(request_uid(&cluster).await, first);

    cluster.report_on_job(json!({ "active": 0 })).await;
    advance(&cluster, &provision).await;
    assert_eq!(named_request(&cluster.job().await), None);
    assert_ne!(request_uid(&cluster).await, first);
    eventually("it starts", async || {
        matches!(advance(&cluster, &provision).await.stage, Stage::Started)
    })
    .await;
    let job = cluster.job().await;
    assert_eq!(
        (is_suspended(&job), named_request(&job)),
        (false, Some("train-1"))
    );
}

async fn on_gke_a_request_with_running_pods_is_never_replaced(cluster: Cluster) {
    let template = cluster.manifest().spec.unwrap().template;
    let pods = |count| {
        train(&cluster)
            .class(GKE)
            .pod_set("main", count, template.clone())
    };
    pods(2).submit().await.unwrap();
    mark_at(
        &cluster,
        "train-1",
        conditions::PROVISIONED,
        "Provisioned",
        fake::now().0 - 11 * MINUTE,
    )
    .await;
    let first = request_uid(&cluster).await;
    cluster
        .add_pod(crate::support::pods::pod("a", "train-1"), Is::Ready)
        .await;
    assert!(matches!(
        pods(3).advance().await,
        Err(ProvisionError::Occupied { .. })
    ));
    assert!(matches!(
        pods(2).wait(PATIENCE).await,
        Err(ProvisionError::Ended(Outcome::BookingExpired(_)))
    ));
    assert_eq!(request_uid(&cluster).await, first);

    cluster.delete_pods().await;
    pods(3).advance().await.unwrap();
    assert_ne!(request_uid(&cluster).await, first);
}

async fn a_client_that_sends_each_call_twice_makes_nothing_twice(cluster: Cluster) {
    let _autoscaler =
        cluster.autoscale(ScriptedAutoscaler::new(failing()).then(Script::new().provision()));
    let repeating = cluster.through(|call| call.send_twice());
    let provision = train(&repeating)
        .retry(retries(1, 0))
        .workload(&cluster.manifest());
    let others = async {
        eventually("it exists", async || {
            cluster.jobs().get_opt("train").await.unwrap().is_some()
        })
        .await;
        assert_eq!(objects(&cluster).await, ["train-2", "ppt-train-2-main"]);
        add_pods(&cluster, Is::Ready).await;
    };
    let (status, ()) = tokio::join!(provision.start(PATIENCE), others);
    assert!(matches!(status.unwrap().stage, Stage::Started));
    assert_eq!(objects(&cluster).await, [""; 0]);
}

async fn giving_up_is_recorded_on_the_job(cluster: Cluster) {
    cluster.add_suspended_job().await;
    let provision = train(&cluster).retry(retries(0, 0));
    advance(&cluster, &provision).await;
    fail(&cluster, "train-1").await;
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::GaveUp(Outcome::Failed(_))
    ));
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::GaveUp(Outcome::Recorded(_))
    ));
    assert_eq!(objects(&cluster).await, [""; 0]);

    let forget = |job: &mut Job| drop(job.annotations_mut().remove("provreq/gave-up"));
    cluster.jobs().modify("train", forget).await.unwrap();
    assert!(matches!(
        advance(&cluster, &provision).await.stage,
        Stage::Waiting
    ));
}

async fn a_deployment_is_handed_over_and_asked_for_only_once(cluster: Cluster) {
    let mut web = crate::support::case_objects("forecast/deployment.yaml").remove(0);
    web["metadata"]["namespace"].take();
    let provision = train(&cluster).workload(&web);
    let waiting = provision.advance().await.unwrap();
    assert!(waiting.warnings.is_empty(), "{:?}", waiting.warnings);
    mark_at(
        &cluster,
        "train-1",
        conditions::PROVISIONED,
        "CapacityIsFound",
        fake::now().0,
    )
    .await;
    assert!(matches!(
        provision.advance().await.unwrap().stage,
        Stage::Starting
    ));
    let stored = json!(
        cluster
            .api_of(&web)
            .get(web["metadata"]["name"].as_str().unwrap())
            .await
            .unwrap()
    );
    assert!(stored["spec"]["template"]["metadata"]["annotations"].is_null());

    // Its pods never come.
    mark_at(
        &cluster,
        "train-1",
        conditions::BOOKING_EXPIRED,
        "Expired",
        fake::now().0,
    )
    .await;
    for _ in 0..2 {
        assert!(matches!(
            provision.advance().await.unwrap().stage,
            Stage::Started
        ));
        assert_eq!(objects(&cluster).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_job_that_was_handed_over_costs_no_call() {
    let fake = FakeCluster::new();
    let cluster = Cluster::new(fake.client(), "ml");
    started(&cluster, &train(&cluster)).await;
    let job = cluster.job().await;
    let before = fake.calls().len();
    assert!(matches!(
        train(&cluster)
            .workload(&job)
            .advance()
            .await
            .unwrap()
            .stage,
        Stage::Started
    ));
    assert_eq!(fake.calls().len(), before);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_fails_withdraws_its_request_and_one_that_is_dropped_leaves_it() {
    let cluster = Cluster::fake_with_workloads();
    let provision = train(&cluster).workload(&cluster.manifest());
    assert!(matches!(
        provision.start(MINUTE).await,
        Err(ProvisionError::TimedOut { .. })
    ));
    assert_eq!(objects(&cluster).await, [""; 0]);

    assert!(
        tokio::time::timeout(MINUTE, provision.start(2 * MINUTE))
            .await
            .is_err()
    );
    assert_eq!(objects(&cluster).await.len(), 2);

    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(
        Script::new().wait(MINUTE).fail("Expired", ""),
    ));
    assert!(matches!(
        provision.start(60 * MINUTE).await,
        Err(ProvisionError::Ended(Outcome::Failed(_)))
    ));
    assert_eq!(objects(&cluster).await, [""; 0]);
    assert_eq!(cluster.jobs().get_opt("train").await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_second_run_gets_a_booking_of_its_own() {
    let booked = Script::new().provision();
    for left in [booked.clone().consume_booking(), booked.clone(), failing()] {
        let is_left_to_expire = format!("{left:?}") == format!("{booked:?}");
        let cluster = Cluster::fake();
        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(left).then(booked.clone()));
        let provision = super::provision(&cluster);
        let first = provision.submit().await.unwrap().unwrap();
        sleep(if is_left_to_expire {
            11 * MINUTE
        } else {
            MINUTE
        })
        .await;
        let capacity = provision.wait(MINUTE).await.unwrap();
        assert_ne!(capacity.request().unwrap().uid(), first.uid());
    }
}

#[tokio::test(start_paused = true)]
async fn a_reconciler_keeps_trying_unless_the_request_asks_for_an_end() {
    for no_retry in [false, true] {
        let cluster = Cluster::fake_with_workloads();
        let _autoscaler =
            cluster.autoscale(ScriptedAutoscaler::new(failing()).then(Script::new().provision()));
        cluster.add_suspended_job().await;
        let provision = train(&cluster)
            .class(provreq_api::classes::CHECK_CAPACITY)
            .no_retry(no_retry);
        for _ in 0..4 {
            advance(&cluster, &provision).await;
            sleep(MINUTE).await;
        }
        assert_eq!(is_suspended(&cluster.job().await), no_retry);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_running_pods_says_what_is_in_their_way() {
    let cluster = Cluster::fake_with_workloads();
    let job = cluster
        .jobs()
        .create(&Default::default(), &cluster.manifest())
        .await
        .unwrap();
    add_pods(&cluster, Is::Unpulled).await;
    let error = train(&cluster)
        .workload(&job)
        .wait_until_running(MINUTE)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("ImagePullBackOff"), "{error}");
    let ProvisionError::PodsNotRunning(status) = error else {
        panic!("{error}")
    };
    assert_eq!(
        status.pods.unwrap().obstacle.unwrap().code,
        Code::PodsNotReady
    );
}

/// Tokio's threads have 2 MiB, and the caller needs some of that.
#[test]
fn a_start_needs_less_than_half_of_a_threads_stack() {
    let work = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(async {
            let cluster = Cluster::fake_with_workloads();
            let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
            let provision = train(&cluster).class(GKE).workload(&cluster.manifest());
            provision.start(PATIENCE).await.unwrap().stage
        })
    };
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(work);
    assert!(matches!(thread.unwrap().join().unwrap(), Stage::Started));
}
