//! A change to a template reaches the pods, and comes off again.

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use provreq_api::classes::GKE_QUEUED_PROVISIONING as GKE;
use provreq_client::{
    Verb,
    fake::{Fault, Script, ScriptedAutoscaler},
    provision::{Alternative, Capacity, Provision},
};
use provreq_workload::{WorkloadError, detach};
use serde_json::{Value, json};

use super::{cluster, counts, fake, owner, provision, stored, train_job, until_started, workload};
use crate::support::{Cluster, PATIENCE};

fn on(provision: Provision, key: &str) -> Provision {
    provision.alternative(Alternative::new(key).node_selector(key, "yes"))
}

/// Capacity for the object on nodes with the label `key`.
async fn capacity(describe: impl FnOnce(Provision) -> Provision, key: &str) -> Capacity {
    let cluster = cluster();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    on(describe(provision(&cluster)), key)
        .wait(PATIENCE)
        .await
        .unwrap()
}

async fn add_job(
    cluster: &Cluster,
    parent: &Value,
    name: &str,
    labels: Value,
    pods: &Value,
) -> Job {
    let metadata = json!({ "name": name, "labels": labels, "ownerReferences": [owner(parent)] });
    let job = json!({ "metadata": metadata, "spec": { "suspend": true, "template": pods } });
    let job = serde_json::from_value(job).unwrap();
    cluster
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap()
}

async fn jobs(cluster: &Cluster) -> Vec<String> {
    let jobs = cluster.jobs().list(&Default::default()).await.unwrap();
    jobs.iter().map(ResourceExt::name_any).collect()
}

/// A suspended JobSet that has run on nodes with the label `first`, and its Jobs `j-a-0` and `j-b-0`.
async fn job_set_that_has_run(cluster: &Cluster) -> Value {
    let mut job_set = workload("jobset-exclusive-one");
    job_set["metadata"] = json!({ "name": "j" });
    job_set["spec"]["suspend"] = json!(true);
    let first = capacity(|it| it.workload(&job_set), "first").await;
    first.attach_workload(&mut job_set).unwrap();
    let job_set = cluster.create_any(&job_set).await;
    for job in job_set["spec"]["replicatedJobs"].as_array().unwrap() {
        let name = job["name"].as_str().unwrap();
        let labels = json!({ "jobset.sigs.k8s.io/jobset-name": "j", "jobset.sigs.k8s.io/replicatedjob-name": name });
        let pods = &job["template"]["spec"]["template"];
        add_job(cluster, &job_set, &format!("j-{name}-0"), labels, pods).await;
    }
    job_set
}

#[tokio::test]
async fn a_job_set_loses_only_the_jobs_that_would_keep_an_old_selector() {
    for (key, left) in [("first", &["j-a-0", "j-b-0"][..]), ("second", &["j-a-0"])] {
        let cluster = cluster();
        let job_set = job_set_that_has_run(&cluster).await;
        let complete = json!({ "conditions": [{ "type": "Complete", "status": "True" }] });
        let end = |job: &mut Job| job.status = serde_json::from_value(complete.clone()).unwrap();
        cluster.jobs().modify_status("j-a-0", end).await.unwrap();

        let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
        until_started(&on(provision(&cluster).workload(&job_set), key)).await;
        assert_eq!(jobs(&cluster).await, left);
        let spec = &stored(&cluster, &job_set).await["spec"];
        let pod = &spec["replicatedJobs"][1]["template"]["spec"]["template"]["spec"];
        assert_eq!(pod["nodeSelector"], json!({ "pool": "a", key: "yes" }));
        assert_eq!(spec["suspend"], false);
    }
}

#[tokio::test]
async fn without_the_right_to_delete_stale_jobs_nothing_is_bought() {
    let fake = fake();
    let cluster = Cluster::new(fake.client(), "default");
    let job_set = job_set_that_has_run(&cluster).await;
    fake.inject(Fault::fail(403).on::<Job>().verb(Verb::Delete));
    let second = on(provision(&cluster).workload(&job_set), "second");
    second.advance().await.unwrap_err();
    assert_eq!(counts(&cluster).await, json!([]));
}

#[tokio::test]
async fn an_mpi_launcher_is_made_again_from_the_attached_template_before_it_is_resumed() {
    let fake = fake();
    let cluster = Cluster::new(fake.client(), "default");
    let mut mpi_job = workload("mpi-two-keys");
    mpi_job["spec"]["runPolicy"]["suspend"] = json!(true);
    let mpi_job = cluster.create_any(&mpi_job).await;
    let pods = &mpi_job["spec"]["mpiReplicaSpecs"]["Launcher"]["template"];
    add_job(
        &cluster,
        &mpi_job,
        "train-launcher",
        json!({ "app": "train" }),
        pods,
    )
    .await;
    let mut other = mpi_job.clone();
    other["kind"] = json!("Pipeline");
    add_job(
        &cluster,
        &other,
        "unrelated",
        json!({ "app": "train" }),
        pods,
    )
    .await;

    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let launcher = Alternative::new("spot")
        .node_selector("spot", "yes")
        .only_for("launcher");
    until_started(&provision(&cluster).workload(&mpi_job).alternative(launcher)).await;
    assert_eq!(jobs(&cluster).await, ["unrelated"]);

    let calls = fake.calls();
    let last = |is_it: &dyn Fn(Verb, String) -> bool| {
        let body = |call: &provreq_client::fake::LoggedCall| json!(call.body).to_string();
        calls
            .iter()
            .rposition(|call| is_it(call.call.verb, body(call)))
            .unwrap()
    };
    let attached = last(&|verb, body| verb == Verb::Patch && body.contains("nodeSelector/spot"));
    let resumed = last(&|verb, body| verb == Verb::Patch && body.contains("runPolicy/suspend"));
    let deleted = calls
        .iter()
        .rposition(|call| call.is::<Job>() && call.call.verb == Verb::Delete)
        .unwrap();
    assert!(attached < deleted && deleted < resumed);
}

#[tokio::test]
async fn a_train_job_that_exists_keeps_an_annotation_and_a_manifest_is_as_it_was() {
    let [mut written, runtime] = train_job();
    written["spec"]["runtimePatches"] = json!([]);
    let capacity = capacity(|it| it.class(GKE).train_job(&written, &runtime), "first").await;
    let mut manifest = written.clone();
    capacity.attach_workload(&mut manifest).unwrap();
    let mut live = manifest.clone();
    detach(&mut manifest).unwrap();
    assert_eq!(manifest, written);

    live["metadata"]["uid"] = json!("u");
    detach(&mut live).unwrap();
    let detached = live.clone();
    let patches = live["spec"]["runtimePatches"].as_array().unwrap();
    let job = &patches[0]["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"][0];
    let annotated = json!({ "metadata": { "annotations": { "provreq/detached": "true" } } });
    assert_eq!(
        (patches.len(), &job["template"]["spec"]["template"]),
        (1, &annotated)
    );

    capacity.attach_workload(&mut live).unwrap();
    detach(&mut live).unwrap();
    assert_eq!(live, detached);
}

#[tokio::test]
async fn a_ray_jobs_submitter_follows_a_new_image_unless_it_was_edited_itself() {
    const HEAD: &str = "/spec/rayClusterSpec/headGroupSpec/template/spec/containers/0/image";
    const SUBMITTER: &str = "/spec/submitterPodTemplate/spec/containers/0/image";
    let mut ray_job = workload("rayjob-suspended");
    ray_job["spec"]["shutdownAfterJobFinishes"] = json!(true);
    let capacity = capacity(|it| it.workload(&ray_job), "first").await;
    capacity.attach_workload(&mut ray_job).unwrap();
    for (edited, left) in [(HEAD, None), (SUBMITTER, Some(&json!("new")))] {
        let mut ray_job = ray_job.clone();
        *ray_job.pointer_mut(edited).unwrap() = json!("new");
        detach(&mut ray_job).unwrap();
        assert_eq!(ray_job.pointer(SUBMITTER), left);
    }
}

#[tokio::test]
async fn a_pod_that_exists_cannot_lose_its_selector() {
    let mut pod = workload("app-wrapper")["spec"]["components"][2]["template"].take();
    let capacity = capacity(|it| it.workload(&pod), "first").await;
    capacity.attach_workload(&mut pod).unwrap();
    pod["metadata"]["uid"] = json!("u");
    assert!(matches!(
        detach(&mut pod),
        Err(WorkloadError::Immutable { .. })
    ));
}
