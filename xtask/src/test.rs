//! The one test command.

use std::env;

use anyhow::Result;
use provreq_control_plane::Binaries;

use crate::{cargo, succeeds};

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose names contain one of these
    filters: Vec<String>,
}

pub fn run(args: &Args) -> Result<bool> {
    let mut test = cargo("test --workspace --no-fail-fast --");
    test.args(&args.filters);
    match Binaries::find() {
        Ok(binaries) => succeeds(test.arg("--include-ignored").env("KUBEBUILDER_ASSETS", binaries.dir())),
        Err(error) => {
            let passed = succeeds(&mut test)?;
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
