//! The one test command.

use std::{env, path, process::Command};

use anyhow::Result;
use provreq_control_plane::{AUTOSCALER_VARIABLE, Binaries};

use crate::{cargo, root, succeeds};

/// The autoscaler's recordings, which are other people's words and so not in the repository.
const RECORDINGS: &str = "../shared/autoscaler/traces.jsonl";

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose names contain one of these
    filters: Vec<String>,
}

pub fn run(args: &Args) -> Result<bool> {
    let mut test = cargo("test --workspace --no-fail-fast --");
    test.args(&args.filters);
    let mut skipped = Vec::new();
    match env::var_os(AUTOSCALER_VARIABLE).filter(|binary| !binary.is_empty()) {
        // The tests run in another folder.
        Some(binary) => {
            test.env(AUTOSCALER_VARIABLE, path::absolute(binary)?);
        }
        None => {
            test.arg("--skip=real_autoscaler::");
            skipped.push(format!("the suite against a real autoscaler: {AUTOSCALER_VARIABLE} names no cluster-autoscaler binary"));
        }
    }
    if !root().join(RECORDINGS).exists() {
        test.arg("--skip=recordings::");
        skipped.push(format!("the comparison with the autoscaler's recordings: {RECORDINGS} is not there"));
    }

    let passed = run_with_a_server(&mut test)?;
    for what in skipped {
        eprintln!("SKIPPED {what}");
    }
    Ok(passed)
}

fn run_with_a_server(test: &mut Command) -> Result<bool> {
    match Binaries::find() {
        Ok(binaries) => succeeds(test.arg("--include-ignored").env("KUBEBUILDER_ASSETS", binaries.dir())),
        Err(error) => {
            let passed = succeeds(test)?;
            eprintln!(
                "\nSKIPPED every test that needs a real API server (marked \"ignored\" above): {error:#}"
            );
            let is_ci = env::var("CI").is_ok_and(|value| value == "true");
            if is_ci {
                eprintln!("With CI=true that is a failure.");
            }
            Ok(passed && !is_ci)
        }
    }
}
