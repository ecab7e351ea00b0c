//! What our own crates add to the build of someone who wants only the types, beside the last release.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result};

use crate::{
    cargo, must_succeed, release,
    report::{Report, Target, median},
    root,
};

const ROUNDS: usize = 7;
/// Linux reports times in these, whatever its own tick is.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn run(report: &mut Report) -> Result<()> {
    let workspaces = [root(), release::unpack()?];
    // This builds the third-party crates, which are not timed.
    for workspace in &workspaces {
        must_succeed(&mut in_workspace(workspace, "build --package provreq-api"))?;
    }
    let mut ratios = Vec::new();
    for _ in 0..ROUNDS {
        let today = cpu_seconds_to_rebuild(&workspaces[0])?;
        let released = cpu_seconds_to_rebuild(&workspaces[1])?;
        println!(
            "provreq-api and provreq-schema: {today:.1} s, and {released:.1} s at {}",
            release::COMMIT
        );
        ratios.push(today / released);
    }
    let target = Target::AtMost {
        goal: 0.33,
        limit: 0.4,
    };
    report.add(
        "Compiling provreq-api, CPU / the last release's",
        median(ratios),
        target,
    );
    Ok(())
}

fn cpu_seconds_to_rebuild(workspace: &Path) -> Result<f64> {
    must_succeed(&mut in_workspace(
        workspace,
        "clean --package provreq-api --package provreq-schema",
    ))?;
    let before = cpu_seconds_of_children()?;
    must_succeed(&mut in_workspace(workspace, "build --package provreq-api"))?;
    Ok(cpu_seconds_of_children()? - before)
}

fn in_workspace(workspace: &Path, arguments: &str) -> Command {
    let mut command = cargo(arguments);
    // Cargo does not build a dependency incrementally.
    command
        .arg("--quiet")
        .current_dir(workspace)
        .env("CARGO_INCREMENTAL", "0");
    command.env("CARGO_TARGET_DIR", root().join("target/compile-time"));
    command
}

/// The user and system time of all processes that this one has waited for.
fn cpu_seconds_of_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat").context("the benchmarks need Linux")?;
    let (_, after_name) = stat
        .rsplit_once(") ")
        .context("no name in /proc/self/stat")?;
    let mut ticks = 0.0;
    // These are `cutime` and `cstime` in proc_pid_stat(5).
    for field in after_name.split(' ').skip(13).take(2) {
        ticks += field.parse::<f64>()?;
    }
    Ok(ticks / TICKS_PER_SECOND)
}
