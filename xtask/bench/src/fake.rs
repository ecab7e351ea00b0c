//! The fake cluster's start-up, and its speed when full.

use std::time::Instant;

use anyhow::Result;
use provreq_client::fake::FakeCluster;

use crate::{
    data,
    report::{Report, Target, median},
};

const STORED: usize = 100_000;
const ROUNDS: usize = 2_000;

pub async fn run(report: &mut Report) -> Result<()> {
    let client =
        |cluster: &FakeCluster| cluster.clientset().autoscaling_v1().provisioning_requests(data::NAMESPACE);
    let mut starts = Vec::new();
    for _ in 0..100 {
        let started = Instant::now();
        client(&FakeCluster::new()).create(&Default::default(), &data::request(0)).await?;
        starts.push(started.elapsed().as_secs_f64() * 1e3);
    }
    report.add("Fake, start and one create, ms", median(starts), Target::AtMost(5.0));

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
                samples[verb][side].push(std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64())
            };
            client.create(&Default::default(), &request).await?;
            lap(0);
            client.get(&name).await?;
            lap(1);
            client.delete(&name, &Default::default()).await?;
            lap(2);
        }
    }
    for (verb, [empty, full]) in
        ["create", "get", "delete"].into_iter().zip(samples.map(|sides| sides.map(median)))
    {
        println!("Fake {verb}: {:.0} µs when empty, {:.0} µs with {STORED} objects", empty * 1e6, full * 1e6);
        report.add(
            &format!("Fake {verb} with 100,000 objects / when empty"),
            full / empty,
            Target::AtMost(1.3),
        );
    }
    Ok(())
}
