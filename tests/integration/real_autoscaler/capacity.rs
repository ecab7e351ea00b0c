//! Buffers that add nodes, and quotas that stop them.

use provreq_api::{
    buffer::{SizeRule, State, v1beta1::CapacityBuffer},
    conditions::{self, reasons},
    quota::{self, v1beta1::CapacityQuota},
};
use provreq_control_plane::NODE_GROUP_LABEL;
use serde_json::json;

use super::world::{Boot, World};
use crate::support::{PATIENCE, eventually};

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_buffer_adds_nodes_for_its_size() {
    let world = World::new(Boot::Succeeds).await;
    let template = world.job(1, Some("3")).spec.unwrap().template;
    world.create(json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": "shape" }, "template": template }));
    let buffers = world
        .cluster
        .clients
        .autoscaling()
        .capacity_buffers(&world.cluster.namespace);
    let buffer = CapacityBuffer::builder("spare")
        .pod_template("shape")
        .replicas(5)
        .limit("cpu", "7")
        .build();
    buffers.create(&Default::default(), &buffer).await.unwrap();

    let is_requested =
        async || buffers.get("spare").await.unwrap().state().state == State::Requested;
    eventually("the autoscaler counts its pods", is_requested).await;
    eventually("there are nodes", async || world.node_count().await > 0).await;
    assert_eq!(
        buffer.size(&template.spec.unwrap(), None, SizeRule::Autoscaler136),
        Ok(2)
    );
    assert_eq!(
        buffers.get("spare").await.unwrap().status.unwrap().replicas,
        Some(2)
    );
    eventually("each pod has a node", async || {
        world.node_count().await == 2
    })
    .await;
}

#[tokio::test]
#[ignore = "needs cluster-autoscaler"]
async fn a_quota_stops_a_request_that_exceeds_it() {
    let world = World::new(Boot::Succeeds).await;
    let quotas = world.cluster.clients.autoscaling().capacity_quotas();
    let quota = CapacityQuota::builder(&world.group).match_label(NODE_GROUP_LABEL, &world.group);
    quotas
        .create(&Default::default(), &quota.limit(quota::NODES, "2").build())
        .await
        .unwrap();
    let has_left = async |expected: &str| {
        let quota = quotas.get(&world.group).await.unwrap();
        quota.is_enforced()
            && quota
                .remaining()
                .unwrap()
                .is_some_and(|left| left.to_string() == expected)
    };
    eventually("the quota is enforced", async || has_left("nodes=2").await).await;

    let too_large = world.provision(&world.job(3, Some("3")));
    too_large.submit().await.unwrap();
    eventually("the request is turned down", async || {
        let request = world.request().await.unwrap();
        conditions::obstacle(request.conditions())
            .is_some_and(|found| found.reason == reasons::CAPACITY_IS_NOT_FOUND)
    })
    .await;
    assert_eq!(world.node_count().await, 0);

    too_large.release().await.unwrap();
    world
        .provision(&world.job(2, Some("3")))
        .wait(PATIENCE)
        .await
        .unwrap();
    eventually("the quota is used up", async || has_left("nodes=0").await).await;
}
