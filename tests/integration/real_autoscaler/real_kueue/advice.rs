//! Each fix that `explain` prints, followed to a running job.

use std::{process::Command, time::Duration};

use kube::{ResourceExt, api::Patch};
use provreq_api::{annotations, classes, conditions, kueue::QUEUE_LABEL};
use provreq_control_plane::{Binaries, NODE_GROUP_LABEL, User};
use serde_json::{Value, json};

use super::{
    Boot, World, atomic, kubectl, plane,
    queue::{Queue, object},
    queued, until_explained,
};
use crate::{
    provision::mark_at,
    real_autoscaler::world::SOLD_OUT,
    support::{eventually, program::run},
};

pub async fn world() -> World {
    World::on(plane(), Boot::Succeeds).await
}

/// Waits until the first finding has this cause and these words.
pub async fn until_told(world: &World, subject: &str, cause: &str, words: &str) -> Value {
    let is_it = |finding: &Value| finding["cause"] == cause && finding.to_string().contains(words);
    until_explained(world, User::Admin, subject, is_it).await["findings"][0].take()
}

/// Gives a finding's command to a shell, as it is printed.
pub fn paste(world: &World, finding: &Value) -> String {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", finding["command"].as_str().unwrap()])
        .env("PATH", Binaries::find().unwrap().dir())
        .env("KUBECONFIG", world.plane.kubeconfig(User::Admin));
    let ran = run(&mut shell, "");
    assert_eq!(ran.code, 0, "{finding}: {}", ran.stderr);
    ran.stdout
}

/// Does what is printed for the Job, and sees its pods run.
async fn follow(world: &World, cause: &str, words: &str) {
    paste(world, &until_told(world, "job/train", cause, words).await);
    until_it_runs(world).await;
}

pub async fn until_it_runs(world: &World) {
    until_told(world, "job/train", "running", "").await;
    let pods = world
        .jobs()
        .get("train")
        .await
        .unwrap()
        .spec
        .unwrap()
        .parallelism;
    world.all_run(pods.unwrap() as usize).await;
}

fn set_active(world: &World, is_active: bool) {
    let name = kubectl(world, "get workloads -o name");
    let patch = json!({ "spec": { "active": is_active } });
    kubectl(
        world,
        &format!("patch {} --type=merge --patch={patch}", name.trim()),
    );
}

/// Two queues of one cohort and one flavor. The first has six CPUs and the second none, and each has its own namespace.
async fn lender_and_borrower(reclaim: &str) -> [World; 2] {
    let (lender, borrower) = (world().await, world().await);
    let cohort = json!(lender.group);
    let policy = json!({ "reclaimWithinCohort": reclaim });
    let of_lender = Queue::new(&lender)
        .with_cpus(6)
        .with("cohortName", cohort.clone());
    of_lender.with("preemption", policy).create(&lender);
    let mut of_borrower = Queue::new(&borrower)
        .with_cpus(0)
        .with("cohortName", cohort);
    of_borrower.cluster["spec"]["resourceGroups"][0]["flavors"][0]["name"] = json!(lender.group);
    of_borrower.create(&borrower);
    borrower.create(json!(queued(&borrower, 2)));
    until_it_runs(&borrower).await;
    lender.create(json!(queued(&lender, 1)));
    [lender, borrower]
}

/// The Job's only attempt fails, and then there comes to be room.
async fn with_retries_used_up() -> World {
    let world = world().await;
    let config = json!({
        "provisioningClassName": classes::CHECK_CAPACITY,
        "parameters": { "noRetry": "true" },
        "retryStrategy": { "backoffLimitCount": 0 },
    });
    Queue::new(&world).with_check(config).create(&world);
    world.create(json!(queued(&world, 1)));
    until_told(&world, "job/train", "retries-exhausted", "").await;
    add_nodes(&world, 1).await;
    world
}

pub async fn add_nodes(world: &World, count: i32) {
    let room = world
        .cluster
        .clients
        .provision(&world.cluster.namespace, "room");
    let room = room.workload(&world.gang("room", count));
    room.wait(super::PATIENCE)
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
}

/// Ends the booking of the Job's two running pods, and takes the node of one.
async fn strand_a_pod(world: &World) {
    let pods = world.all_run(2).await;
    let request = annotations::request(&pods[0]).unwrap();
    let now = jiff::Timestamp::now();
    mark_at(
        &world.cluster,
        request,
        conditions::BOOKING_EXPIRED,
        "CapacityReservationTimeExpired",
        now,
    )
    .await;
    world.lose_node_of(&pods[0]).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_misspelt_queue_is_corrected() {
    let world = world().await;
    Queue::new(&world).create(&world);
    let mut job = queued(&world, 1);
    job.labels_mut()
        .insert(QUEUE_LABEL.into(), world.group.replace("ou", "uo"));
    world.create(json!(job));
    follow(&world, "local-queue-missing", "kubectl label").await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn both_queues_are_taken_off_hold() {
    let world = world().await;
    let mut queue = Queue::new(&world).with("stopPolicy", json!("Hold"));
    queue.local["spec"]["stopPolicy"] = json!("HoldAndDrain");
    queue.create(&world);
    world.create(json!(queued(&world, 1)));
    paste(
        &world,
        &until_told(&world, "job/train", "queue-stopped", "patch localqueue").await,
    );
    follow(&world, "queue-stopped", "patch clusterqueue").await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn the_namespace_is_let_in() {
    for (selector, words) in [
        (Value::Null, "patch clusterqueue"),
        (
            json!({ "matchLabels": { "team": "ml" } }),
            "label namespace",
        ),
    ] {
        let world = world().await;
        Queue::new(&world)
            .with("namespaceSelector", selector)
            .create(&world);
        world.create(json!(queued(&world, 1)));
        follow(&world, "namespace-not-allowed", words).await;
    }
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn the_queue_gets_the_resource_and_the_quota_that_it_lacks() {
    let world = world().await;
    Queue::new(&world).with_cpus(1).create(&world);
    world.create(json!(queued(&world, 2)));
    follow(&world, "exceeds-quota", "nominalQuota").await;

    let world = self::world().await;
    Queue::new(&world).create(&world);
    let mut job = json!(queued(&world, 2));
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"] =
        json!("1Gi");
    world.create(job);
    follow(&world, "resource-not-covered", "coveredResources").await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn the_flavors_taint_is_tolerated() {
    let world = world().await;
    let mut queue = Queue::new(&world);
    queue.flavor["spec"]["nodeTaints"] =
        json!([{ "key": "spot", "value": "yes", "effect": "NoSchedule" }]);
    queue.create(&world);
    world.create(json!(queued(&world, 1)));
    follow(&world, "flavor-mismatch", "tolerations").await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_workload_that_somebody_has_deactivated_is_activated() {
    let world = world().await;
    Queue::new(&world).create(&world);
    world.create(json!(queued(&world, 1)));
    until_it_runs(&world).await;
    set_active(&world, false);
    follow(&world, "deactivated", "Kueue says").await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_workload_whose_retries_are_used_up_is_deleted() {
    follow(
        &with_retries_used_up().await,
        "retries-exhausted",
        "kubectl delete",
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_workload_that_was_activated_in_vain_is_deleted() {
    let world = with_retries_used_up().await;
    set_active(&world, true);
    follow(&world, "not-requeued", "kubectl delete").await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_workload_that_is_out_of_time_gets_more() {
    const LIMIT: &str = "kueue.x-k8s.io/max-exec-time-seconds";
    let world = world().await;
    Queue::new(&world).create(&world);
    let mut job = queued(&world, 1);
    job.labels_mut().insert(LIMIT.into(), "2".into());
    world.create(json!(job));
    until_told(&world, "job/train", "deactivated", LIMIT).await;
    let is_suspended = async || {
        world
            .jobs()
            .get("train")
            .await
            .unwrap()
            .spec
            .unwrap()
            .suspend
            == Some(true)
    };
    eventually("it is suspended", is_suspended).await;
    kubectl(&world, &format!("label job/train {LIMIT}=600 --overwrite"));
    follow(&world, "deactivated", "kubectl delete").await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn quota_that_is_lent_out_is_taken_back() {
    let [lender, borrower] = lender_and_borrower("Never").await;
    let holder = format!("job/train in {}", borrower.cluster.namespace);
    until_told(&lender, "job/train", "waiting-for-quota", &holder).await;
    follow(
        &lender,
        "waiting-for-quota",
        "evicts the borrowers' running pods",
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_queue_whose_borrowed_quota_was_reclaimed_gets_its_own() {
    let [lender, borrower] = lender_and_borrower("Any").await;
    let preemptor = format!("for job/train in {}", lender.cluster.namespace);
    follow(&borrower, "preempted", &preemptor).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_rollout_gives_up_an_old_pod_for_a_new_one() {
    let world = world().await;
    Queue::new(&world).with_cpus(6).create(&world);
    let mut pods = json!(queued(&world, 2))["spec"]["template"].take();
    pods["metadata"] = json!({ "labels": { "app": "web" } });
    pods["spec"]["restartPolicy"] = json!("Always");
    world.create(json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": { "name": "web", "labels": { QUEUE_LABEL: world.group } },
        "spec": { "replicas": 2, "selector": { "matchLabels": { "app": "web" } }, "template": pods },
    }));
    until_told(&world, "deploy/web", "running", "").await;
    kubectl(&world, "set image deploy/web main=example.com/main:2");

    let finding = until_told(&world, "deploy/web", "waiting-for-quota", "healthy old pod").await;
    assert_eq!(finding["needsAction"], true);
    paste(&world, &finding);
    let is_new = |pod: &_| json!(pod)["spec"]["containers"][0]["image"] == "example.com/main:2";
    eventually("the new pods run", async || {
        world.running(2).await.iter().all(is_new)
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn the_pods_select_the_flavor_that_is_free() {
    let world = world().await;
    let first = format!("{}-first", world.group);
    world.create(object(
        "ResourceFlavor",
        &first,
        json!({ "nodeLabels": { NODE_GROUP_LABEL: SOLD_OUT } }),
    ));
    let mut queue = Queue::new(&world).with_check(atomic());
    let flavors = queue.cluster["spec"]["resourceGroups"][0]["flavors"]
        .as_array_mut()
        .unwrap();
    flavors.insert(0, flavors[0].clone());
    flavors[0]["name"] = json!(first);
    queue.create(&world);
    world.create(json!(queued(&world, 2)));
    until_told(&world, "job/train", "no-capacity", "create the job again").await;

    kubectl(&world, "delete job/train");
    let mut job = json!(queued(&world, 2));
    job["spec"]["template"]["spec"]["nodeSelector"] = json!({ NODE_GROUP_LABEL: world.group });
    world.create(job);
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn cordoned_nodes_are_uncordoned() {
    let world = world().await;
    add_nodes(&world, 1).await;
    let node = world.group_nodes().await.remove(0).name_any();
    let has_booted = async || {
        json!(world.nodes().get(&node).await.unwrap())["status"]["conditions"][0]["status"]
            == "True"
    };
    eventually("it has booted", has_booted).await;
    let cordon = Patch::Merge(json!({ "spec": { "unschedulable": true } }));
    world
        .nodes()
        .patch(&node, &Default::default(), &cordon)
        .await
        .unwrap();
    super::world::settle().await;

    let config = json!({ "provisioningClassName": classes::CHECK_CAPACITY });
    Queue::new(&world).with_check(config).create(&world);
    world.create(json!(queued(&world, 1)));
    paste(
        &world,
        &until_told(&world, "job/train", "no-capacity", "kubectl uncordon").await,
    );
    until_told(&world, "job/train", "backing-off", "").await;
    tokio::time::sleep(Duration::from_mins(1)).await;
    until_it_runs(&world).await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_missing_claim_is_not_taken_for_a_lack_of_nodes() {
    let world = world().await;
    Queue::new(&world).create(&world);
    let mut job = json!(queued(&world, 1));
    job["spec"]["template"]["spec"]["volumes"] =
        json!([{ "name": "data", "persistentVolumeClaim": { "claimName": "dataset" } }]);
    world.create(job);
    super::world::settle().await;
    until_told(
        &world,
        "job/train",
        "not-scheduled",
        "more nodes will not help",
    )
    .await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn kueue_asks_again_for_a_stranded_pod() {
    let world = world().await;
    Queue::new(&world).with_check(atomic()).create(&world);
    world.create(json!(queued(&world, 2)));
    strand_a_pod(&world).await;
    follow(&world, "stranded", "restarts all of its pods, 1 healthy").await;
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn outside_any_queue_a_stranded_pod_loses_its_annotation() {
    let world = world().await;
    let mut job = world.job(2, Some("3"));
    world.provision(&job).wait(super::PATIENCE).await.unwrap();
    let pods = job
        .spec
        .as_mut()
        .unwrap()
        .template
        .metadata
        .get_or_insert_default();
    pods.annotations = Some([(annotations::CONSUME_REQUEST.into(), "train-1".into())].into());
    world.create(json!(job));
    strand_a_pod(&world).await;
    follow(&world, "stranded", "kubectl annotate").await;
}
