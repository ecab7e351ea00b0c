//! Offline validation beside the server's dry run.

use std::{hint::black_box, time::Instant};

use anyhow::Result;
use kube::api::PostParams;
use provreq_api::{v1::ProvisioningRequest, validation::Validate};

use crate::{
    data,
    report::{Report, Target, median},
};

pub async fn run(report: &mut Report) -> Result<()> {
    let (_plane, clients) = data::control_plane().await?;
    let client = clients
        .autoscaling_v1()
        .provisioning_requests(data::NAMESPACE);
    let requests: Vec<_> = (0..200)
        .map(|index| ProvisioningRequest {
            status: None,
            ..data::request(index)
        })
        .collect();
    let dry_run = PostParams {
        dry_run: true,
        ..Default::default()
    };
    let mut offline = Vec::new();
    let mut online = Vec::new();
    for _ in 0..7 {
        let started = Instant::now();
        for request in &requests {
            client.create(&dry_run, request).await?;
        }
        online.push(requests.len() as f64 / started.elapsed().as_secs_f64());

        let started = Instant::now();
        let count = 20_000;
        for request in requests.iter().cycle().take(count) {
            black_box(request).validate()?;
        }
        offline.push(count as f64 / started.elapsed().as_secs_f64());
    }
    let offline = median(offline);
    let online = median(online);
    println!("\nValidation: {offline:.0} a second offline, {online:.0} a second by dry run");
    report.add(
        "Requests validated a second, on one core",
        offline,
        Target::AtLeast {
            goal: 50_000.0,
            limit: 55_000.0,
        },
    );
    report.add(
        "Validation, times faster than dry runs",
        offline / online,
        Target::AtLeast {
            goal: 100.0,
            limit: 200.0,
        },
    );
    Ok(())
}
