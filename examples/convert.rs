//! Prints manifests with their requests and configs in another API version.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, builder::PossibleValuesParser};
use provreq_api::{
    crds,
    manifest::{self, Document},
    validation::Validator,
};
use provreq_examples::input;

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
    input::exit_code(run(&Args::parse()))
}

fn run(args: &Args) -> Result<()> {
    let mut documents = input::read(&args.files)?;
    for document in &mut documents {
        document.convert(args.to.as_deref())?;
        // Versions differ in their limits, as with duplicate node selector keys.
        if let Some(Err(faults)) =
            Validator::for_object(document.value()).map(|v| v.create(document.value().clone()))
        {
            eprintln!(
                "{}:{}: warning: the server would refuse this: {faults}",
                document.file(),
                document.line_of(&faults[0].path)
            );
        }
    }
    input::print(&manifest::to_yaml(documents.iter().map(Document::value))?)
}

fn versions() -> PossibleValuesParser {
    let names: std::collections::BTreeSet<_> =
        crds::all_recursive().into_iter().flat_map(|crd| crd.spec.versions).map(|v| v.name).collect();
    PossibleValuesParser::new(names.into_iter().map(|name| &*name.leak()))
}
