//! The benchmarks behind `cargo xtask bench`. Every target is a ratio within one run, or a bound from one.

mod contender;
mod data;
mod fake;
mod informer;
mod manifest;
mod process;
mod report;
mod step;
mod validation;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use report::Report;

#[derive(Parser)]
enum Command {
    /// Run benchmarks; exit 1 if a target is missed
    Run { suites: Vec<Suite> },
    /// Be one measured process
    Contender {
        client: contender::Client,
        kubeconfig: PathBuf,
        /// After the first sync, wait for this many events
        #[arg(default_value_t = 0)]
        events: usize,
    },
    /// Be one measured process that reads a manifest
    Read { shape: manifest::Shape, megabytes: usize },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    Fake,
    Validation,
    Manifest,
    Step,
    Informer,
    Scale,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let suites = match Command::parse() {
        Command::Contender { client, kubeconfig, events } => {
            return contender::run(client, &kubeconfig, events).await;
        }
        Command::Read { shape, megabytes } => return manifest::read(shape, megabytes),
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
    if wants(Suite::Step) {
        step::run(&mut report).await?;
    }
    if wants(Suite::Informer) || wants(Suite::Scale) {
        informer::run(&mut report, wants(Suite::Informer), wants(Suite::Scale)).await?;
    }
    Ok(report.finish())
}
