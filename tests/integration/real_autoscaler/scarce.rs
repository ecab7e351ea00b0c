//! A first choice that is out of stock, and room that is freed.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodTemplateSpec};
use provreq_api::classes;
use provreq_client::{
    fake,
    provision::{Alternative, Provision},
};
use provreq_control_plane::NODE_GROUP_LABEL;
use provreq_workload::{
    explain::{Code, inspect::Query},
    internal::is_backing_off,
};
use serde_json::json;

use super::world::{Boot, JOB, SOLD_OUT, World, settle};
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
    let provision = world
        .provision(&job)
        .alternative(Alternative::new("as-written").patience(Duration::from_secs(15)));
    let provision = provision
        .alternative(Alternative::new("elsewhere").node_selector(NODE_GROUP_LABEL, &world.group));

    provision.start(PATIENCE).await.unwrap();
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
    let provision = provision(&world, JOB).pod_set("w", 2, pods);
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
            .map(|found| found.code)
            .collect::<Vec<_>>()
    };
    let asleep = provision.submit().await.unwrap().unwrap();
    eventually("it finds no room", async || {
        world.request().await.is_some_and(|it| is_backing_off(&it))
    })
    .await;
    let while_full = causes().await;
    assert!(
        while_full.contains(&Code::NoCapacity) && !while_full.contains(&Code::BackingOff),
        "{while_full:?}"
    );
    // This begins the watch for freed room.
    provision.advance().await.unwrap();
    settle().await;
    world
        .pods()
        .delete_collection(&Default::default(), &Default::default())
        .await
        .unwrap();
    world.all_run(0).await;
    assert_eq!(causes().await, [Code::BackingOff]);

    let capacity = provision.wait(PATIENCE).await.unwrap();
    assert_ne!(
        capacity.request().unwrap().metadata.uid,
        asleep.metadata.uid
    );
}
