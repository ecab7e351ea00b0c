//! Runs the benchmarks. Those that link the client are a program of their own.

use std::process::ExitCode;

use anyhow::Result;

use crate::{cargo, compile_time, report::Report, succeeds};

#[derive(clap::Args)]
pub struct Args {
    /// Which to run: compile, informer, link, events, scale, validation, manifest, plan, fake, step, pods, large, scarce; all of them if none is given
    suites: Vec<String>,
}

pub fn run(args: &Args) -> Result<bool> {
    let is_all = args.suites.is_empty();
    let (compile, others): (Vec<_>, Vec<_>) =
        args.suites.iter().partition(|suite| *suite == "compile");
    let mut passed = true;
    if is_all || !compile.is_empty() {
        let mut report = Report::default();
        compile_time::run(&mut report)?;
        passed &= report.finish() == ExitCode::SUCCESS;
    }
    if is_all || !others.is_empty() {
        passed &= run_program(&others)?;
    }
    Ok(passed)
}

fn run_program(suites: &[&String]) -> Result<bool> {
    let mut build_all_programs = cargo("build --profile bench --package provreq-bench");
    let mut run = cargo("run --profile bench --package provreq-bench --bin provreq-bench -- run");
    Ok(succeeds(&mut build_all_programs)? && succeeds(run.args(suites))?)
}
