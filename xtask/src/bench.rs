//! Runs the benchmarks, which are a program of their own because they link the client.

use anyhow::Result;

use crate::{cargo, succeeds};

#[derive(clap::Args)]
pub struct Args {
    /// Which to run: informer, link, events, scale, validation, manifest, fake, step, pods, large, scarce; all of them if none is given
    suites: Vec<String>,
}

pub fn run(args: &Args) -> Result<bool> {
    let mut build_all_programs = cargo("build --profile bench --package provreq-bench");
    let mut run = cargo("run --profile bench --package provreq-bench --bin provreq-bench -- run");
    Ok(succeeds(&mut build_all_programs)? && succeeds(run.args(&args.suites))?)
}
