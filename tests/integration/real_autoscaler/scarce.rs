//! Several node groups, a first choice that is out of stock, and room that is freed.

use std::time::Duration;

use futures::stream;
use k8s_openapi::api::core::v1::{Pod, PodTemplateSpec};
use provreq_api::{classes, explain::Cause, inspect::Query};
use provreq_client::{
    fake,
    provision::{Alternative, Provision, ProvisionError},
};
use provreq_control_plane::NODE_GROUP_LABEL;
use serde_json::json;

use super::world::{Boot, JOB, SELECTOR, SOLD_OUT, World};
use crate::support::{PATIENCE, eventually};

/// Pods that need a node of the world's group each.
fn pods_in(world: &World, devices: u32) -> PodTemplateSpec {
    let mut template = json!(world.job(1, Some("3")))["spec"]["template"].take();
    template["metadata"] = json!({ "labels": { "batch.kubernetes.io/job-name": JOB } });
    template["spec"]["containers"][0]["resources"]["limits"] =
        json!({ "example.com/accelerator": devices.to_string() });
    serde_json::from_value(template).unwrap()
}

fn provision(world: &World, name: &str) -> Provision {
    world
        .cluster
        .clients
        .provision(&world.cluster.namespace, name)
        .class(classes::BEST_EFFORT_ATOMIC_SCALE_UP)
}

async fn start(world: &World, name: String, template: &PodTemplateSpec) {
    let mut pod = Pod {
        metadata: template.metadata.clone().unwrap(),
        spec: template.spec.clone(),
        status: None,
    };
    pod.metadata.name = Some(name);
    world
        .pods()
        .create(&Default::default(), &pod)
        .await
        .unwrap();
}

/// One pod with so many devices in an empty group, and two with one each in another. Returns the order of the bookings.
async fn run_in_two_groups(devices: u32) -> Vec<String> {
    let (world, other) = (
        World::new(Boot::Succeeds).await,
        World::new(Boot::Succeeds).await,
    );
    let mut sets = [
        ("launcher", 1, pods_in(&other, devices)),
        ("workers", 2, pods_in(&world, 1)),
    ];
    let whole = sets
        .iter()
        .fold(provision(&world, JOB), |all, (name, count, pods)| {
            all.pod_set(*name, *count, pods.clone())
        });
    whole.submit().await.unwrap();
    eventually("one request finds no room", async || {
        world.request().await.unwrap().is_backing_off()
    })
    .await;
    whole.release().await.unwrap();

    let search = whole.search().in_parts();
    let capacity = search.wait(PATIENCE).await.unwrap();
    for (name, count, pods) in &mut sets {
        capacity.attach(name, pods).unwrap();
        for number in 0..*count {
            start(&world, format!("{name}-{number}"), pods).await;
        }
    }
    let report = search
        .pods(SELECTOR)
        .rescue_stranded()
        .release_when_running()
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_eq!(
        (
            report.ready,
            report.rescued.len(),
            other.node_count().await,
            world.node_count().await
        ),
        (3, 0, 1, 2)
    );
    assert_eq!(
        world
            .cluster
            .requests()
            .list(&Default::default())
            .await
            .unwrap()
            .items,
        []
    );
    world
        .bookings(2)
        .await
        .iter()
        .flat_map(|request| request.template_names().map(Into::into))
        .collect()
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_launcher_and_its_workers_run_in_two_empty_groups() {
    assert_eq!(
        run_in_two_groups(0).await,
        ["ppt-train-1-workers", "ppt-train-launcher-1-launcher"]
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_run_in_two_groups_of_accelerators() {
    assert_eq!(
        run_in_two_groups(1).await,
        ["ppt-train-1-launcher", "ppt-train-workers-1-workers"]
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_whose_first_choice_is_out_of_stock_runs_on_its_second() {
    let world = World::new(Boot::Succeeds).await;
    let mut job = world.job(2, Some("3"));
    job.spec.as_mut().unwrap().suspend = Some(true);
    job.spec
        .as_mut()
        .unwrap()
        .template
        .spec
        .as_mut()
        .unwrap()
        .node_selector = Some([(NODE_GROUP_LABEL.into(), SOLD_OUT.into())].into());
    let job = world
        .jobs()
        .create(&Default::default(), &job)
        .await
        .unwrap();
    let search = world
        .provision(&job)
        .search()
        .alternative(Alternative::new("as-written").patience(Duration::from_secs(15)));
    let search = search
        .alternative(Alternative::new("elsewhere").node_selector(NODE_GROUP_LABEL, &world.group));

    let capacity = search.wait(PATIENCE).await.unwrap();
    assert_eq!(capacity.alternative(), Some("elsewhere"));
    let resume = |job: &mut k8s_openapi::api::batch::v1::Job| {
        capacity.attach_workload(job).unwrap();
        job.spec.as_mut().unwrap().suspend = Some(false);
    };
    world.jobs().modify(JOB, resume).await.unwrap();
    world.all_run(2).await;
    assert_eq!(
        (world.node_count().await, world.bookings(1).await.len()),
        (2, 1)
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_request_sleeps_beside_an_idle_group_until_it_is_asked_for_again() {
    let world = World::new(Boot::Succeeds).await;
    let pods = pods_in(&world, 0);
    for number in 0..10 {
        start(&world, format!("earlier-{number}"), &pods).await;
    }
    world.all_run(10).await;
    let search = provision(&world, JOB).pod_set("w", 2, pods).search();
    let causes = async || {
        let mut query: Query = JOB.parse().unwrap();
        query.namespace = Some(world.cluster.namespace.clone());
        let report = world
            .cluster
            .clients
            .gather(&query)
            .await
            .unwrap()
            .explain(&query, fake::now().0)
            .pop();
        report
            .iter()
            .flat_map(|report| &report.findings)
            .map(|found| found.cause)
            .collect::<Vec<_>>()
    };
    let free_and_ask = async {
        eventually("it finds no room", async || {
            world.request().await.is_some_and(|it| it.is_backing_off())
        })
        .await;
        let while_full = causes().await;
        assert!(
            while_full.contains(&Cause::StillRetrying) && !while_full.contains(&Cause::BackingOff),
            "{while_full:?}"
        );
        world
            .pods()
            .delete_collection(&Default::default(), &Default::default())
            .await
            .unwrap();
        world.all_run(0).await;
        assert_eq!(causes().await, [Cause::BackingOff]);
        let asleep = world.request().await.unwrap();
        world
            .cluster
            .clients
            .ask_again(Some(&world.cluster.namespace), stream::iter([()]))
            .await
            .unwrap();
        Ok::<_, ProvisionError>(asleep)
    };
    let (capacity, asleep) = tokio::try_join!(search.wait(PATIENCE), free_and_ask).unwrap();
    assert_ne!(
        capacity.request().unwrap().metadata.uid,
        asleep.metadata.uid
    );
}
