//! Runs the benchmarks, which are a program of their own because they link the client.

use anyhow::Result;

use crate::{cargo, succeeds};

#[derive(clap::Args)]
pub struct Args {
    /// Which to run: informer, link, events, scale, validation, manifest, fake, step, pods, large, scarce; all of them if none is given
    suites: Vec<String>,
}

pub fn run(args: &Args) -> Result<bool> {
    succeeds(cargo("run --profile bench --package provreq-bench -- run").args(&args.suites))
}
