//! The one call of a program, each time beside a plain workload.

use std::time::Duration;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Namespace};
use kube::{ResourceExt, api::Patch};
use provreq_client::provision::{ProvisionError, Stage};
use serde_json::json;

use super::world::{Boot, How, JOB, World, beside_plain, settle};
use crate::support::{PATIENCE, eventually};

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_job_that_loses_a_node_or_a_pod_heals() {
    let nodes = beside_plain(async |how| {
        let world = World::new(Boot::Succeeds).await;
        world.start(&world.gang(JOB, 3), how).await;
        let pods = world.running(3).await;
        assert_eq!((world.node_count().await, world.request().await), (3, None));
        world.lose_node_of(&pods[0]).await;
        world
            .pods()
            .delete(&pods[1].name_any(), &Default::default())
            .await
            .unwrap();
        eventually("both are replaced", async || {
            let now = world.running(3).await;
            now.iter()
                .filter(|pod| pods.iter().any(|old| old.uid() == pod.uid()))
                .count()
                == 1
        })
        .await;
        world.node_count().await
    });
    assert_eq!(nodes.await, [3, 3]);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_deployments_next_rollout_finishes() {
    let nodes = beside_plain(async |how| {
        let world = World::new(Boot::Succeeds).await;
        let mut template = json!(world.job(2, Some("3")).spec.unwrap().template);
        template["metadata"] = json!({ "labels": { "app": "web" } });
        template["spec"]["restartPolicy"].take();
        let spec = json!({ "replicas": 2, "selector": { "matchLabels": { "app": "web" } }, "template": template });
        let web = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" }, "spec": spec });
        let provision = world
            .cluster
            .clients
            .provision(&world.cluster.namespace, "web")
            .workload(&web);
        match how {
            How::Plain => world.create(web),
            How::Provisioned => drop(provision.wait_until_running(PATIENCE).await.unwrap()),
        }
        world.running(2).await;
        provision.start(PATIENCE).await.unwrap();
        let before = world.node_count().await;

        let deployments = world
            .cluster
            .clients
            .connection()
            .namespaced::<Deployment>(&world.cluster.namespace);
        let next =
            json!({ "spec": { "template": { "metadata": { "labels": { "version": "2" } } } } });
        deployments
            .patch("web", &Default::default(), &Patch::Merge(next))
            .await
            .unwrap();
        eventually("the rollout finishes", async || {
            world
                .running(2)
                .await
                .iter()
                .all(|pod| pod.labels().contains_key("version"))
        })
        .await;
        before
    });
    assert_eq!(nodes.await, [2, 2]);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn three_jobs_in_a_row_use_the_nodes_of_one_also_in_a_full_group() {
    let in_a_row = async |world: World, how| {
        for name in ["first", "second", "third"] {
            world.start(&world.gang(name, 2), how).await;
            world.end(&world.running(2).await, "Succeeded").await;
        }
        world.node_count().await
    };
    let roomy = beside_plain(async |how| in_a_row(World::new(Boot::Succeeds).await, how).await);
    let full = beside_plain(async |how| in_a_row(World::small().await, how).await);
    assert_eq!(tokio::join!(roomy, full), ([2, 2], [2, 2]));
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_wait_that_timed_out_buys_nothing_later() {
    let nodes = beside_plain(async |how| {
        let world = World::small().await;
        world.start(&world.gang("other", 1), How::Plain).await;
        let other = world.running(1).await;
        let job = world.gang(JOB, 2);
        if how == How::Plain {
            world.start(&job, how).await;
        } else {
            let result = world.provision(&job).start(Duration::from_secs(10)).await;
            assert!(matches!(result, Err(ProvisionError::TimedOut { .. })));
            assert_eq!(world.request().await, None);
        }
        world.end(&other, "Succeeded").await;
        settle().await;
        world.node_count().await
    });
    assert_eq!(nodes.await, [2, 1]);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_that_are_refused_buy_nothing() {
    let refused = async |how, by_quota| {
        let world = World::new(Boot::Succeeds).await;
        if by_quota {
            world.create(json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "team" }, "spec": { "hard": { "pods": "1" } } }));
        } else {
            let enforce = json!({ "metadata": { "labels": { "pod-security.kubernetes.io/enforce": "restricted" } } });
            let namespaces = world
                .cluster
                .clients
                .connection()
                .cluster_scoped::<Namespace>();
            namespaces
                .patch(
                    &world.cluster.namespace,
                    &Default::default(),
                    &Patch::Merge(enforce),
                )
                .await
                .unwrap();
        }
        settle().await;
        let job = world.gang(JOB, 2);
        match how {
            How::Plain => world.start(&job, how).await,
            How::Provisioned => drop(world.provision(&job).start(PATIENCE).await.unwrap_err()),
        }
        if how == How::Plain && by_quota {
            world.running(1).await;
        }
        settle().await;
        world.node_count().await
    };
    let by_quota = beside_plain(async |how| refused(how, true).await);
    let by_pod_security = beside_plain(async |how| refused(how, false).await);
    assert_eq!(tokio::join!(by_quota, by_pod_security), ([1, 0], [0, 0]));
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_second_run_buys_nothing_for_a_job_that_runs_or_has_failed_and_books_for_a_new_one() {
    let nodes = beside_plain(async |how| {
        let world = World::new(Boot::Succeeds).await;
        let mut job = world.gang(JOB, 2);
        job.spec.as_mut().unwrap().backoff_limit = Some(0);
        world.start(&job, how).await;
        let pods = world.running(2).await;
        let provision = world.provision(&job);
        if how == How::Provisioned {
            assert!(matches!(
                provision.start(PATIENCE).await.unwrap().stage,
                Stage::Started
            ));
            assert_eq!(provision.wait(PATIENCE).await.unwrap().request(), None);
        }
        world.end(&pods, "Failed").await;
        if how == How::Provisioned {
            eventually("it has failed", async || {
                provision.start(PATIENCE).await.is_err()
            })
            .await;
        }
        settle().await;
        let after_failure = world.node_count().await;

        world
            .jobs()
            .delete(JOB, &kube::api::DeleteParams::background())
            .await
            .unwrap();
        world.start(&job, how).await;
        world.running(2).await;
        let bookings = world
            .bookings(if how == How::Plain { 0 } else { 2 })
            .await
            .len();
        (after_failure, world.node_count().await, bookings)
    });
    assert_eq!(nodes.await, [(2, 2, 0), (2, 2, 2)]);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn nodes_that_never_come_leave_an_ordinary_job_and_say_so() {
    let world = World::new(Boot::Hangs).await;
    let provision = world.provision(&world.gang(JOB, 2));
    provision.start(PATIENCE).await.unwrap();
    let error = provision
        .wait_until_running(Duration::from_secs(8))
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("0 of 2 pods are ready (2 created, 0 scheduled)"),
        "{error}"
    );
    assert_eq!((world.node_count().await, world.request().await), (2, None));
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn pods_are_asked_for_as_a_limit_range_will_make_them() {
    let world = World::new(Boot::Succeeds).await;
    let limits = json!([{ "type": "Container", "defaultRequest": { "cpu": "3" } }]);
    world.create(json!({ "apiVersion": "v1", "kind": "LimitRange", "metadata": { "name": "defaults" }, "spec": { "limits": limits } }));
    settle().await;
    world
        .provision(&world.job(3, None))
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_eq!(world.node_count().await, 3);
}
