//! Prints the objects that Kueue would create for a workload.

use std::{num::NonZeroU32, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use provreq_api::{
    kueue::{self, Workload},
    lint,
    manifest::{self, Document},
    validation::{Validate, Validator},
};
use provreq_examples::input;
use serde_json::{Value, json};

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
    // A mistyped field or policy would otherwise change the plan in silence.
    let verdict =
        Validator::for_object(document.value()).map(|validator| validator.create(document.value().clone()));
    if let Some(Err(faults)) = verdict {
        for fault in faults.iter() {
            warn(document, &fault.path, &fault.message);
        }
    }
    let config = document.config()?.context("expected a config")?;
    for warning in lint::config(&config) {
        warn(document, &warning.path, &format!("{}; {}", warning.message, warning.fix));
    }
    let document = the_one(&documents, "Workload")?;
    let workload: Workload = document.decode()?;
    for (index, set) in workload.pod_sets.iter().enumerate() {
        let written = &document.value()["spec"]["podSets"][index]["template"];
        warn_of_dropped(
            document,
            &format!("spec.podSets[{index}].template"),
            written,
            Some(&json!(set.template)),
        );
    }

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

fn warn(document: &Document, path: &str, message: &str) {
    eprintln!("{}:{}: warning: {path}: {message}", document.file(), document.line_of(path));
}

fn warn_of_dropped(document: &Document, path: &str, written: &Value, kept: Option<&Value>) {
    let descend =
        |step: String, written, kept| warn_of_dropped(document, &format!("{path}{step}"), written, kept);
    match (written, kept) {
        (Value::Null, _) => {}
        (_, None) => warn(document, path, "unknown field, left out of the plan"),
        (Value::Object(map), Some(kept)) => {
            for (key, value) in map {
                descend(format!(".{key}"), value, kept.get(key));
            }
        }
        (Value::Array(items), Some(kept)) => {
            for (at, item) in items.iter().enumerate() {
                descend(format!("[{at}]"), item, kept.get(at));
            }
        }
        _ => {}
    }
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
