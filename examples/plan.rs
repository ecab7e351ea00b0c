//! Prints the objects that Kueue would create for a workload.

use std::{num::NonZeroU32, path::PathBuf, process::ExitCode};

use clap::Parser;
use kubectl_provreq::{
    manifests,
    output::{self, Format},
};
use provreq_api::review::PlanOptions;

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
    let args = Args::parse();
    let mut options = PlanOptions::default();
    options.check = args.check;
    options.attempt = Some(args.attempt);
    output::exit_code(manifests::plan(&args.files, &options, args.output))
}
