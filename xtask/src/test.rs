//! The one test command.

use std::{env, path, process::Command};

use anyhow::Result;
use provreq_control_plane::{AUTOSCALER_VARIABLE, Binaries};

use crate::{cargo, root, succeeds};

/// Other people's data, which is not in the repository: the tests that need it, what they do, and its path.
const OUTSIDE_DATA: [(&str, &str, &str); 3] = [
    ("recordings::", "the comparison with the autoscaler's recordings", "../shared/autoscaler"),
    ("recordings::capacity", "the comparison with recorded buffers and quotas", "../shared/capacity"),
    ("corpus", "the checks on other projects' CRDs", "../shared/crd-corpus"),
];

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
    for (tests, what, path) in OUTSIDE_DATA {
        if !root().join(path).exists() {
            test.arg(format!("--skip={tests}"));
            skipped.push(format!("{what}: {path} is not there"));
        }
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
