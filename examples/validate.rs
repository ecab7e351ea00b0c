//! Finds what kubectl would refuse, and what it would accept although it can never work.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;
use provreq_examples::console::{self, Format};
use provreq_workload::lint::{Severity, review};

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
    console::exit_code(run(Args::parse()))
}

fn run(args: Args) -> Result<()> {
    let review = review::validate(console::read_each(&args.files)?, None);
    let printed = if args.print {
        console::print_objects(&review, Format::Json)
    } else {
        Ok(())
    };
    // The verdict stands whether or not anybody read it all.
    console::report(&review)?;
    let warnings = review.count(Severity::Warning);
    ensure!(
        warnings == 0 || !args.deny_warnings,
        "found {warnings} warning(s), and warnings are denied"
    );
    printed
}
