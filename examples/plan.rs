//! Prints the objects that Kueue would create for a workload.

use std::{num::NonZeroU32, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use provreq_api::{
    kueue::{self, Workload},
    manifest::{self, Document},
    validation::{Validate, Validator},
};
use provreq_examples::input;
use serde_json::json;

/// Reads one ProvisioningRequestConfig and one Kueue Workload, and prints the PodTemplates and the request
#[derive(Parser)]
struct Args {
    /// The name of the AdmissionCheck
    #[arg(long, value_name = "NAME", default_value = "prov")]
    check: String,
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

#[derive(Clone, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

fn main() -> ExitCode {
    input::exit_code(run(&Args::parse()))
}

fn run(args: &Args) -> Result<()> {
    let documents = input::read(&args.files)?;
    let document = the_one(&documents, "ProvisioningRequestConfig")?;
    // A mistyped field would otherwise be dropped, and change the plan in silence.
    let unknown = Validator::for_object(document.value())
        .map(|validator| validator.normalize(&mut document.value().clone()));
    for fault in unknown.iter().flatten() {
        eprintln!("{}:{}: warning: {fault}", document.file(), document.line_of(&fault.path));
    }
    let config = document.config()?.context("expected a config")?;
    let workload: Workload = the_one(&documents, "Workload")?.decode()?;

    let Some(plan) = kueue::plan(&config, &workload, &args.check, args.attempt.get())? else {
        eprintln!("No request is needed: no pod set has both pods and a managed resource.");
        return Ok(());
    };
    plan.request.validate().context("the server would refuse the request")?;
    let objects = plan.templates().map(|template| json!(template)).chain([json!(plan.request)]);
    input::print(&match args.output {
        Format::Yaml => manifest::to_yaml(objects)?,
        Format::Json => objects.map(|object| object.to_string() + "\n").collect(),
    })
}

fn the_one<'a>(documents: &'a [Document], kind: &str) -> Result<&'a Document> {
    match documents
        .iter()
        .filter(|found| found.group() == "kueue.x-k8s.io" && found.kind() == kind)
        .collect::<Vec<_>>()[..]
    {
        [document] => Ok(document),
        ref found => bail!("the input must hold exactly one {kind}, and holds {}", found.len()),
    }
}
