//! A launcher and its workers, each time beside plain Jobs.

use k8s_openapi::api::batch::v1::Job;
use provreq_client::provision::Provision;
use provreq_control_plane::NODE_GROUP_LABEL;
use serde_json::{Value, json};

use super::{
    nodes::TAINT,
    world::{How, World, beside_plain, settle},
};
use crate::support::PATIENCE;

fn job(world: &World, name: &str, pods: i32, placement: Value) -> Job {
    let mut job = json!(world.gang(name, pods));
    let pod = &mut job["spec"]["template"]["spec"];
    pod["nodeSelector"] = placement["nodeSelector"].clone();
    pod["tolerations"] = placement["tolerations"].clone();
    pod["containers"][0]["resources"]["limits"] = placement["limits"].clone();
    serde_json::from_value(job).unwrap()
}

fn provision(world: &World, jobs: &[Job; 2]) -> Provision {
    let mut provision = world
        .cluster
        .clients
        .provision(&world.cluster.namespace, "train");
    for job in jobs {
        let spec = job.spec.clone().unwrap();
        provision = provision.pod_set(
            job.metadata.name.clone().unwrap(),
            spec.parallelism.unwrap(),
            spec.template,
        );
    }
    provision
}

/// `selectors` gives the launcher's and the workers' for the name of a pair of groups.
async fn both_start(selectors: fn(&str) -> [Value; 2], limits: Value) {
    let nodes = beside_plain(async |how| {
        let world = World::pair().await;
        let [of_launcher, of_workers] = selectors(&world.group);
        let tolerations = json!([{ "key": TAINT, "operator": "Exists" }]);
        let jobs = [
            job(
                &world,
                "launcher",
                1,
                json!({ "nodeSelector": of_launcher }),
            ),
            job(
                &world,
                "workers",
                2,
                json!({ "nodeSelector": of_workers, "tolerations": tolerations, "limits": limits }),
            ),
        ];
        let provision = provision(&world, &jobs);
        if how == How::Provisioned {
            provision.wait(PATIENCE).await.unwrap();
        }
        for job in &jobs {
            world.start(job, How::Plain).await;
        }
        world.running(3).await;
        provision.release().await.unwrap();
        world.node_count().await
    });
    assert_eq!(nodes.await, [3, 3]);
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn they_start_in_two_empty_groups_however_they_are_kept_apart() {
    let one_key = |pair: &str| {
        ["cpus", "tainted"].map(|role| json!({ NODE_GROUP_LABEL: format!("{pair}-{role}") }))
    };
    let two_keys = |pair: &str| [json!({ "cpus-of": pair }), json!({ "tainted-of": pair })];
    let only_a_taint = |pair: &str| [json!({ "pair": pair }), json!({ "pair": pair })];
    let device = json!({ "example.com/accelerator": "1" });
    tokio::join!(
        both_start(one_key, Value::Null),
        both_start(two_keys, Value::Null),
        both_start(only_a_taint, device)
    );
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn in_one_group_that_is_too_small_they_buy_nothing() {
    let nodes = beside_plain(async |how| {
        let world = World::small().await;
        let selector = json!({ NODE_GROUP_LABEL: world.group });
        let jobs = [
            job(&world, "launcher", 1, json!({ "nodeSelector": selector })),
            job(
                &world,
                "workers",
                2,
                json!({ "nodeSelector": selector, "limits": { "example.com/accelerator": "1" } }),
            ),
        ];
        if how == How::Provisioned {
            provision(&world, &jobs)
                .wait(std::time::Duration::from_secs(20))
                .await
                .unwrap_err();
        } else {
            for job in &jobs {
                world.start(job, how).await;
            }
            world.running(2).await;
        }
        settle().await;
        world.node_count().await
    });
    assert_eq!(nodes.await, [2, 0]);
}
