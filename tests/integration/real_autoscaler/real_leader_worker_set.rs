//! LeaderWorkerSets, under their real controller.

use std::sync::LazyLock;

use provreq_client::provision::DryRun;
use provreq_control_plane::LEADER_WORKER_SET;

use super::{
    operator::{plane_with, workload},
    world::{Boot, World, settle},
};
use crate::support::{PATIENCE, Plane};

#[tokio::test]
#[ignore = "needs cluster-autoscaler and lws"]
async fn exclusive_subgroups_pass_the_dry_run_and_get_a_node_each_before_they_exist() {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| plane_with(&[LEADER_WORKER_SET]));
    let world = World::on(&PLANE, Boot::Succeeds).await;
    let provision = world
        .cluster
        .clients
        .provision(&world.cluster.namespace, "l");
    let provision = provision
        .workload(&workload(&world, "lws-subgroup"))
        .dry_run(DryRun::Strict);
    provision.wait(PATIENCE).await.unwrap();
    assert_eq!(world.node_count().await, 2);

    provision.wait_until_running(PATIENCE).await.unwrap();
    world.running(4).await;
    settle().await;
    assert_eq!(world.node_count().await, 2);
}
