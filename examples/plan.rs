//! Prints the objects that Kueue would create for a workload.

use std::{num::NonZeroU32, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use provreq_examples::console::{self, Format};
use provreq_workload::lint::review::{self, PlanOptions};

/// Reads a ProvisioningRequestConfig and a workload, and prints the PodTemplates and the request
#[derive(Parser)]
struct Args {
    /// The name of the AdmissionCheck; by default that of the one in the input, or else prov
    #[arg(long, value_name = "NAME")]
    check: Option<String>,
    /// The attempt, from 1
    #[arg(long, value_name = "N", default_value = "1")]
    attempt: NonZeroU32,
    /// JSON is one object a line
    #[arg(long, short, value_enum, default_value = "yaml")]
    output: Format,
    /// YAML or JSON files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

fn main() -> ExitCode {
    console::exit_code(run(Args::parse()))
}

fn run(args: Args) -> Result<()> {
    let mut options = PlanOptions::default();
    options.check = args.check;
    options.attempt = Some(args.attempt);
    let review = review::plan(&console::read(&args.files)?, &options);
    console::report(&review)?;
    console::print_objects(&review, args.output)
}
