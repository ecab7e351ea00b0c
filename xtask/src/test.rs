//! The one test command.

use std::{env, path, process::Command};

use anyhow::Result;
use provreq_control_plane::{
    AUTOSCALER_VARIABLE, Binaries, JOB_SET, KUBERAY, KUEUE_MANIFESTS_VARIABLE, KUEUE_VARIABLE,
    LEADER_WORKER_SET, TRAINER,
};

use crate::{cargo, root, succeeds};

/// Other people's data, which is not in the repository: the tests that need it, what they do, and its path.
const OUTSIDE_DATA: [(&str, &str, &str); 5] = [
    (
        "recordings::",
        "the comparison with the autoscaler's recordings",
        "../shared/autoscaler",
    ),
    (
        "recordings::capacity",
        "the comparison with recorded buffers and quotas",
        "../shared/capacity",
    ),
    (
        "recordings::kueue",
        "the comparison with Kueue's recordings",
        "../shared/kueue",
    ),
    (
        "recordings::karpenter",
        "the comparison with Karpenter's recordings",
        "../shared/karpenter",
    ),
    (
        "corpus",
        "the checks on other projects' CRDs",
        "../shared/crd-corpus",
    ),
];

/// Other projects' programs: the tests that need them, which program it is, and the variables that say where.
const OUTSIDE_PROGRAMS: [(&str, &str, &[&str]); 6] = [
    ("real_autoscaler::", "autoscaler", &[AUTOSCALER_VARIABLE]),
    (
        "real_kueue::",
        "Kueue",
        &[
            AUTOSCALER_VARIABLE,
            KUEUE_VARIABLE,
            KUEUE_MANIFESTS_VARIABLE,
        ],
    ),
    (
        "real_job_set::",
        "JobSet",
        &[
            AUTOSCALER_VARIABLE,
            JOB_SET.variable,
            JOB_SET.manifests_variable,
        ],
    ),
    (
        "real_trainer::",
        "Trainer",
        &[
            AUTOSCALER_VARIABLE,
            JOB_SET.variable,
            JOB_SET.manifests_variable,
            TRAINER.variable,
            TRAINER.manifests_variable,
        ],
    ),
    (
        "real_kuberay::",
        "KubeRay",
        &[
            AUTOSCALER_VARIABLE,
            KUBERAY.variable,
            KUBERAY.manifests_variable,
        ],
    ),
    (
        "real_leader_worker_set::",
        "LeaderWorkerSet",
        &[
            AUTOSCALER_VARIABLE,
            LEADER_WORKER_SET.variable,
            LEADER_WORKER_SET.manifests_variable,
        ],
    ),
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
    for (tests, program, variables) in OUTSIDE_PROGRAMS {
        for variable in variables {
            let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) else {
                test.arg(format!("--skip={tests}"));
                skipped.push(format!(
                    "the suite against a real {program}: {variable} is not set"
                ));
                break;
            };
            // The tests run in another folder.
            test.env(variable, path::absolute(path)?);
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
        Ok(binaries) => succeeds(
            test.arg("--include-ignored")
                .env("KUBEBUILDER_ASSETS", binaries.dir()),
        ),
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
