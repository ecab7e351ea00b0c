//! The fake cluster's start-up, and its speed when full.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Resource,
    api::{DeleteParams, ListParams, Patch},
};
use provreq_client::fake::FakeCluster;
use serde_json::json;

use crate::{
    data,
    report::{Report, Target, median},
};

const STORED: usize = 100_000;
const ROUNDS: usize = 2_000;

pub async fn run(report: &mut Report) -> Result<()> {
    let client = |cluster: &FakeCluster| {
        cluster
            .clientset()
            .autoscaling_v1()
            .provisioning_requests(data::NAMESPACE)
    };
    let mut starts = Vec::new();
    for _ in 0..100 {
        let started = Instant::now();
        client(&FakeCluster::new())
            .create(&Default::default(), &data::request(0))
            .await?;
        starts.push(started.elapsed().as_secs_f64() * 1e3);
    }
    report.add(
        "Fake, start and one create, ms",
        median(starts),
        Target::AtMost {
            goal: 5.0,
            limit: 6.5,
        },
    );

    let empty = FakeCluster::new();
    let full = FakeCluster::new();
    for index in 0..STORED {
        full.seed(&data::request(index * 2))?;
    }
    let clients = [client(&empty), client(&full)];
    let mut samples: [[Vec<f64>; 2]; 3] = Default::default();
    for round in 0..ROUNDS {
        let index = round * 7919 % STORED * 2 + 1;
        let request = data::request(index);
        let name = data::name(index);
        for (side, client) in clients.iter().enumerate() {
            let mut last = Instant::now();
            let mut lap = |verb: usize| {
                samples[verb][side].push(
                    std::mem::replace(&mut last, Instant::now())
                        .elapsed()
                        .as_secs_f64(),
                )
            };
            client.create(&Default::default(), &request).await?;
            lap(0);
            client.get(&name).await?;
            lap(1);
            client.delete(&name, &Default::default()).await?;
            lap(2);
        }
    }
    for (verb, [empty, full]) in ["create", "get", "delete"]
        .into_iter()
        .zip(samples.map(|sides| sides.map(median)))
    {
        println!(
            "Fake {verb}: {:.0} µs when empty, {:.0} µs with {STORED} objects",
            empty * 1e6,
            full * 1e6
        );
        report.add(
            &format!("Fake {verb} with 100,000 objects / when empty"),
            full / empty,
            Target::AtMost {
                goal: 1.3,
                limit: 1.3,
            },
        );
    }

    let mut rounds = Vec::new();
    for _ in 0..5 {
        rounds.push([per_dependent(1_000).await?, per_dependent(10_000).await?]);
    }
    for (index, what) in ["paging by 10", "foreground deletion"]
        .into_iter()
        .enumerate()
    {
        let ratio = median(rounds.iter().map(|[few, many]| many[index] / few[index]));
        report.add(
            &format!("Fake {what}, per object at 10,000 / at 1,000"),
            ratio,
            Target::AtMost {
                goal: 1.5,
                limit: 1.5,
            },
        );
    }
    Ok(())
}

/// The seconds that each of an owner's dependents adds to listing them in pages, and to a foreground deletion that
/// waits for their finalizers.
async fn per_dependent(count: usize) -> Result<[f64; 2]> {
    let cluster = FakeCluster::new();
    let client = cluster
        .clientset()
        .autoscaling_v1()
        .provisioning_requests(data::NAMESPACE);
    let owner = client
        .create(&Default::default(), &data::request(count))
        .await?;
    let reference = owner.owner_ref(&()).map(|it| OwnerReference {
        block_owner_deletion: Some(true),
        ..it
    });
    for index in 0..count {
        let mut dependent = data::request(index);
        dependent.metadata.owner_references = Some(reference.iter().cloned().collect());
        dependent.metadata.finalizers = Some(vec!["example.com/held".into()]);
        cluster.seed(&dependent)?;
    }

    let started = Instant::now();
    let listed = client
        .list_stream(&ListParams::default().limit(10))
        .count()
        .await;
    let paging = started.elapsed();
    ensure!(listed == count + 1);

    let started = Instant::now();
    client
        .delete(&data::name(count), &DeleteParams::foreground())
        .await?;
    let release = Patch::Merge(json!({ "metadata": { "finalizers": null } }));
    for index in 0..count {
        client
            .patch(&data::name(index), &Default::default(), &release)
            .await?;
    }
    let deletion = started.elapsed();
    ensure!(client.get_opt(&data::name(count)).await?.is_none());
    Ok([paging, deletion].map(|time| time.as_secs_f64() / count as f64))
}
