//! The benchmarks behind `cargo xtask bench`. Every target is a ratio within one run, or a bound from one.

mod contender;
mod data;
mod fake;
mod first_sync;
mod informer;
mod large;
mod link;
mod manifest;
#[path = "../../../tests/integration/real_autoscaler/nodes.rs"]
#[expect(dead_code, reason = "no benchmark has nodes that hang")]
mod nodes;
mod plan;
mod pods;
mod process;
mod report;
mod scarce;
mod step;
mod validation;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, ValueEnum};
pub use contender::run as run_contender;
use report::Report;

#[derive(Parser)]
enum Command {
    /// Run benchmarks; exit 1 if a figure is past its limit
    Run { suites: Vec<Suite> },
    /// Be one measured process that reads a manifest
    Read {
        shape: manifest::Shape,
        megabytes: usize,
    },
    /// Be one measured process that counts pods
    CountPods {
        counter: pods::Counter,
        kubeconfig: PathBuf,
    },
    /// Be one measured process that explains a request
    ExplainOne { kubeconfig: PathBuf },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    Fake,
    Validation,
    Manifest,
    Plan,
    Step,
    Pods,
    Large,
    Scarce,
    Informer,
    Link,
    Events,
    Scale,
}

/// Does what the command line says.
pub async fn run() -> Result<ExitCode> {
    let suites = match Command::parse() {
        Command::Read { shape, megabytes } => return manifest::read(shape, megabytes),
        Command::CountPods {
            counter,
            kubeconfig,
        } => {
            return pods::count(counter, kubeconfig)
                .await
                .map(|()| ExitCode::SUCCESS);
        }
        Command::ExplainOne { kubeconfig } => {
            return large::explain_one(kubeconfig)
                .await
                .map(|()| ExitCode::SUCCESS);
        }
        Command::Run { suites } => suites,
    };
    let wants = |suite| suites.is_empty() || suites.contains(&suite);
    let mut report = Report::default();
    if wants(Suite::Fake) {
        fake::run(&mut report).await?;
    }
    if wants(Suite::Validation) {
        validation::run(&mut report).await?;
    }
    if wants(Suite::Manifest) {
        manifest::run(&mut report)?;
    }
    if wants(Suite::Plan) {
        plan::run(&mut report)?;
    }
    if wants(Suite::Step) {
        step::run(&mut report).await?;
    }
    if wants(Suite::Pods) {
        pods::run(&mut report).await?;
    }
    if wants(Suite::Large) {
        large::run(&mut report).await?;
    }
    if wants(Suite::Scarce) {
        scarce::run(&mut report).await?;
    }
    if [Suite::Informer, Suite::Link, Suite::Events, Suite::Scale]
        .into_iter()
        .any(wants)
    {
        let (plane, clients) = data::control_plane().await?;
        data::populate(&plane, &clients, 0..data::OBJECTS).await?;
        if wants(Suite::Informer) {
            first_sync::beside_kube(&mut report, &plane)?;
            informer::owner_lookup(&mut report, &clients).await?;
        }
        if wants(Suite::Link) {
            first_sync::on_a_limited_link(&mut report, &plane).await?;
        }
        if wants(Suite::Events) {
            informer::watch_events(&mut report, &plane, &clients).await?;
        }
        if wants(Suite::Scale) {
            first_sync::at_scale(&mut report, &plane, &clients).await?;
        }
    }
    Ok(report.finish())
}
