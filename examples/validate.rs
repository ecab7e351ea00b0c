//! Finds what kubectl would refuse, and what it would accept although it can never work.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;
use provreq_api::{lint, manifest::Document, validation::Validator};
use provreq_examples::input;

/// Checks manifests offline. Exits 1 on an error, and 2 for bad usage or an unreadable file
#[derive(Parser)]
struct Args {
    /// Count warnings as errors
    #[arg(long)]
    deny_warnings: bool,
    /// Print each valid request and config after defaulting, one JSON object a line
    #[arg(long)]
    print: bool,
    /// YAML or JSON files, in the order in which they will be applied; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

fn main() -> ExitCode {
    input::exit_code(run(&Args::parse()))
}

fn run(args: &Args) -> Result<()> {
    let documents = input::read_each(&args.files)?;
    let mut warnings = lint::objects(documents.iter().flatten().map(Document::value)).into_iter();
    let mut error_count = 0;
    let mut warning_count = 0;
    for document in &documents {
        let document = match document {
            Ok(document) => document,
            Err(error) => {
                let separator = if error.path.is_empty() { "" } else { ": " };
                eprintln!(
                    "{}:{}: error[{}]: {}{separator}{}",
                    error.file, error.line, error.kind, error.path, error.message
                );
                error_count += 1;
                continue;
            }
        };
        let place = |path: &str| format!("{}:{}", document.file(), document.line_of(path));
        match Validator::for_object(document.value())
            .map(|validator| validator.create(document.value().clone()))
        {
            Some(Ok(stored)) if args.print => input::print(&format!("{stored}\n"))?,
            Some(Err(faults)) => {
                for fault in faults.iter() {
                    eprintln!("{}: error[{}]: {fault}", place(&fault.path), fault.kind);
                }
                error_count += faults.len();
            }
            _ => {}
        }
        for warning in &warnings.next().unwrap_or_default() {
            eprintln!("{}: warning[{}]: {warning}", place(&warning.path), warning.code);
            warning_count += 1;
        }
    }
    ensure!(error_count == 0, "found {error_count} error(s)");
    ensure!(
        warning_count == 0 || !args.deny_warnings,
        "found {warning_count} warning(s), and warnings are denied"
    );
    Ok(())
}
