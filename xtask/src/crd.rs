//! Printing and comparing CRDs.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::ResourceExt;
use provreq_codegen::crd;

use crate::codegen;

#[derive(clap::Args)]
pub struct PrintArgs {
    /// Leave out what this version, such as 1.21, does not know
    #[arg(long, value_name = "VERSION", value_parser = minor_version)]
    kubernetes: Option<u32>,
    /// Print the CRDs of CapacityBuffer and CapacityQuota instead
    #[arg(long)]
    capacity: bool,
}

#[derive(clap::Args)]
pub struct DiffArgs {
    /// A file or a folder of CRDs
    old: PathBuf,
    /// A file or a folder of CRDs
    new: PathBuf,
}

pub fn print(args: &PrintArgs) -> Result<bool> {
    let kinds = if args.capacity {
        codegen::capacity()
    } else {
        codegen::requests()
    };
    let (yaml, lost) = render(
        &codegen::generator_for(kinds).crds()?,
        args.kubernetes.unwrap_or(u32::MAX),
    )?;
    for loss in &lost {
        eprintln!("lost: {loss}");
    }
    std::io::stdout().write_all(yaml.as_bytes())?;
    Ok(true)
}

pub fn diff(args: &DiffArgs) -> Result<bool> {
    let changes = crd::diff(&crd::read(&args.old)?, &crd::read(&args.new)?);
    for change in &changes {
        println!("{change}");
    }
    if changes.is_empty() {
        println!("no changes");
    }
    Ok(changes.iter().all(|change| !change.is_breaking))
}

/// The YAML for a Kubernetes minor version, and the guarantees that it loses.
pub fn render(crds: &[Crd], minor: u32) -> Result<(String, Vec<String>)> {
    let mut documents = Vec::new();
    let mut lost = Vec::new();
    for full in crds {
        let downgraded = crd::for_kubernetes(full, minor)?;
        documents.push(crd::to_yaml(&downgraded.crd)?);
        lost.extend(
            downgraded
                .lost
                .iter()
                .map(|loss| format!("{} {loss}", full.name_any())),
        );
    }
    Ok((documents.join("---\n"), lost))
}

pub fn minor_version(text: &str) -> Result<u32> {
    let minor = text
        .trim_start_matches('v')
        .strip_prefix("1.")
        .and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.context("expected a version such as 1.21")
}
