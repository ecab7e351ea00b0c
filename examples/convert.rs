//! Prints manifests with their requests and configs in another API version.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use provreq_examples::console::{self, Format};
use provreq_workload::lint::review;

/// Prints manifests as YAML with requests and configs in another version. Comments are not kept
#[derive(Parser)]
struct Args {
    /// The version; by default each kind's newest
    #[arg(long, value_name = "VERSION", value_parser = ["v1", "v1alpha1", "v1beta1", "v1beta2"])]
    to: Option<String>,
    /// YAML or JSON files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

fn main() -> ExitCode {
    console::exit_code(run(Args::parse()))
}

fn run(args: Args) -> Result<()> {
    let review = review::convert(console::read(&args.files)?, args.to.as_deref());
    console::report(&review)?;
    console::print_objects(&review, Format::Yaml)
}
