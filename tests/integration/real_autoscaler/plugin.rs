//! `kubectl provreq` on what a real autoscaler writes.

use provreq_api::{
    buffer::v1beta1::CapacityBuffer,
    quota::{self, v1beta1::CapacityQuota},
};
use provreq_control_plane::{NODE_GROUP_LABEL, User};
use provreq_examples::sample;
use serde_json::{Value, json};

use super::world::{Boot, World, plane};
use crate::support::{
    eventually,
    program::{plugin, run},
};

fn said(world: &World, arguments: &str) -> String {
    let mut command = plugin(&format!("{arguments} -n {}", world.cluster.namespace));
    run(
        command.env("KUBECONFIG", plane().kubeconfig(User::Admin)),
        "",
    )
    .stdout
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs cluster-autoscaler"]
async fn the_events_on_a_request_and_on_a_buffer_are_quoted() {
    let world = World::new(Boot::Succeeds).await;
    let job = sample::job(&world.cluster.namespace, "train", 8, sample::pod_template());
    world.provision(&job).submit().await.unwrap();
    world.create(json!(
        CapacityBuffer::builder("spare")
            .pod_template("ppt-train-1-main")
            .replicas(1)
            .build()
    ));
    for subject in ["train", "buffer/spare"] {
        let is_quoted = async || {
            said(&world, &format!("explain {subject}")).contains("Insufficient nvidia.com/gpu")
        };
        eventually(&format!("the Event on {subject} is quoted"), is_quoted).await;
    }
    println!("{}{}", said(&world, "get"), said(&world, "explain train"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs cluster-autoscaler"]
async fn the_quota_that_stops_a_request_is_named() {
    let world = World::new(Boot::Succeeds).await;
    let quota = CapacityQuota::builder(&world.group)
        .match_label(NODE_GROUP_LABEL, &world.group)
        .limit(quota::NODES, "1");
    world
        .cluster
        .clients
        .autoscaling()
        .capacity_quotas()
        .create(&Default::default(), &quota.build())
        .await
        .unwrap();
    eventually("the quota is enforced", async || {
        said(&world, &format!("explain quota/{}", world.group)).contains("is Enforced")
    })
    .await;
    world
        .provision(&world.job(2, Some("3")))
        .submit()
        .await
        .unwrap();
    // The quota is a suspect until an Event names it, and then the cause. The two have different words.
    let names_it = |finding: &Value| {
        finding["cause"] == "capacity-quota"
            && finding["description"]
                .as_str()
                .unwrap()
                .contains(&world.group)
    };
    eventually("the quota is named", async || {
        let report: Value = serde_json::from_str(&said(&world, "explain train -o json")).unwrap();
        report["findings"].as_array().unwrap().iter().any(names_it)
    })
    .await;
}
