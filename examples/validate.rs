//! Finds what kubectl would refuse, and what it would accept although it can never work.

use std::{path::PathBuf, process::ExitCode};

use clap::Parser;
use kubectl_provreq::{
    manifests::{self, Listing},
    output,
};

/// Checks manifests offline. Exits 1 on an error, and 2 for bad usage or an unreadable file
#[derive(Parser)]
struct Args {
    /// Count warnings as errors
    #[arg(long)]
    deny_warnings: bool,
    /// Print each valid object of our kinds after defaulting, one JSON object a line
    #[arg(long)]
    print: bool,
    /// YAML or JSON files, in the order in which they will be applied; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let listing = if args.print { Listing::FindingsAndObjects } else { Listing::Findings };
    output::exit_code(manifests::validate(&args.files, None, listing, args.deny_warnings))
}
