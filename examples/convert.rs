//! Prints manifests with their requests and configs in another API version.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use kubectl_provreq::{
    manifests::{self, versions},
    output::{self, Format},
};

/// Prints manifests as YAML with requests and configs in another version. Comments are not kept
#[derive(Parser)]
struct Args {
    /// The version; by default each kind's newest
    #[arg(long, value_name = "VERSION", value_parser = versions())]
    to: Option<String>,
    /// YAML or JSON files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    output::exit_code(manifests::convert(&args.files, args.to.as_deref(), Format::Yaml))
}
