//! Project automation: `cargo xtask --help`.

mod bench;
mod builtin_table;
mod cluster;
mod codegen;
mod compat;
mod compile_time;
mod crd_diff;
mod dist;
mod matrix;
mod package;
mod release;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../bench/src/report.rs"]
mod report;
mod test;
#[path = "../../tests/integration/support/tutorial.rs"]
mod tutorial;

// The types are compiled from their source files and not through their crates. Generated code is then
// no part of this build, and cannot break the command that fixes it.
#[allow(dead_code)]
#[path = "../../api/src/types/mod.rs"]
mod api_types;
#[allow(dead_code)]
#[path = "../../examples/src/widgets/mod.rs"]
mod widget_types;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(
    name = "cargo xtask",
    bin_name = "cargo xtask",
    about = "Project automation"
)]
enum Task {
    /// Regenerate CRDs, conversions and clients from the Rust types
    Codegen(codegen::Args),
    /// Derive provreq-schema's table of Kubernetes' own types from the test server
    BuiltinTable(builtin_table::Args),
    /// Run all tests, those that need a real API server included
    Test(test::Args),
    /// Run a control plane with our CRDs, and print the path of its kubeconfig
    Cluster,
    /// List the changes between two CRD files or folders; exit 1 if one is breaking
    CrdDiff(crd_diff::Args),
    /// Try the CRDs and clients on real servers of each Kubernetes version
    Matrix(matrix::Args),
    /// Compare speed and memory with kube's, and print the ratios; exit 1 if one is past its limit
    Bench(bench::Args),
    /// Build the plugin's archive for this machine, a krew manifest and the CRD files, in target/dist
    Dist,
    /// Package the crates and the plugin's archive, and use them from outside the workspace
    Package,
    /// Build the samples of the last release's docs against today's libraries
    Compat,
}

fn main() -> ExitCode {
    let passed = match Task::parse() {
        Task::Codegen(args) => codegen::run(&args),
        Task::BuiltinTable(args) => builtin_table::run(&args),
        Task::Test(args) => test::run(&args),
        Task::Cluster => cluster::run(),
        Task::CrdDiff(args) => crd_diff::run(&args),
        Task::Matrix(args) => matrix::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Dist => dist::run(),
        Task::Package => package::run(),
        Task::Compat => compat::run(),
    };
    match passed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// The workspace. Cargo says where at run time, which stays right when the folder is copied or moved.
fn root() -> PathBuf {
    let xtask =
        env::var_os("CARGO_MANIFEST_DIR").map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from);
    xtask.parent().map_or(xtask.clone(), Path::to_owned)
}

fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command
        .args(arguments.split_whitespace())
        .current_dir(root());
    // Build scripts such as ring's run again when these differ from a build started in the shell.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            command.env_remove(name);
        }
    }
    command
}

fn succeeds(command: &mut Command) -> Result<bool> {
    Ok(command
        .status()
        .with_context(|| format!("cannot run {:?}", command.get_program()))?
        .success())
}

fn must_succeed(command: &mut Command) -> Result<()> {
    ensure!(
        succeeds(command)?,
        "{:?} {:?} failed",
        command.get_program(),
        command.get_args().collect::<Vec<_>>()
    );
    Ok(())
}
