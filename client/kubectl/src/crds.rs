//! `crds`: printing the CustomResourceDefinitions.

use anyhow::{Context, Result};
use kube::ResourceExt;
use provreq_api::crds;
use provreq_codegen::crd::for_kubernetes;
use provreq_schema::internal::crd::to_json;

use crate::output::{self, Format, Usage};

#[derive(clap::Args)]
pub struct Flags {
    /// Leave out what a server of this version, such as 1.21, does not know
    #[arg(long, value_name = "VERSION", value_parser = minor_version)]
    kubernetes: Option<u32>,
    /// Print the CRDs of CapacityBuffer and CapacityQuota instead
    #[arg(long)]
    capacity: bool,
}

pub fn print(flags: &Flags, format: Format) -> Result<()> {
    let crds = if flags.capacity {
        crds::capacity::all()
    } else {
        vec![
            crds::provisioning_requests(),
            crds::provisioning_request_configs(),
        ]
    };
    let mut objects = Vec::new();
    for mut crd in crds {
        if let Some(minor) = flags.kubernetes {
            let reduced = for_kubernetes(&crd, minor).map_err(|error| Usage(error.to_string()))?;
            for loss in reduced.lost {
                output::note(format!("lost: {} {loss}", crd.name_any()));
            }
            crd = reduced.crd;
        }
        objects.push(to_json(&crd));
    }
    output::print_objects(&objects, format)
}

/// The 21 of `1.21`, or of `v1.21.3-gke.100` as `kubectl version` prints it.
fn minor_version(text: &str) -> Result<u32> {
    let mut parts = text.trim_start_matches('v').split('.');
    let minor = match (parts.next(), parts.next()) {
        (Some("1"), Some(minor)) => minor.parse().ok(),
        _ => None,
    };
    minor.context("expected a version such as 1.21")
}
