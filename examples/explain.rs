//! Explains requests, from a cluster or from a saved dump.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;
use jiff::Timestamp;
use provreq_api::v1::ProvisioningRequest;
use provreq_examples::{console, target::Target};
use provreq_workload::explain::{
    Code,
    inspect::{Dump, Query, Report},
};

/// Says why a ProvisioningRequest is where it is, and what to do next
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    target: Target,
    /// Read the output of `kubectl get provreq,podtemplate -o yaml`, and no cluster; - is standard input
    #[arg(long, short, conflicts_with = "cluster")]
    file: Vec<PathBuf>,
    /// The namespace; by default the context's, or all that a dump holds
    #[arg(long, short)]
    namespace: Option<String>,
    /// The request, a provision, or a workload such as job/NAME; by default all requests
    name: Option<Query>,
}

#[tokio::main]
async fn main() -> ExitCode {
    console::exit_code(run(Args::parse()).await)
}

async fn run(args: Args) -> Result<()> {
    let mut query = args.name.unwrap_or_default();
    query.namespace = args.namespace;
    if !args.file.is_empty() {
        let objects = console::read(&args.file)?
            .into_iter()
            .map(|document| document.into_value());
        let mut dump = Dump::new(objects);
        dump.saved_at = Some(Timestamp::now());
        return print(&dump.explain(&query, Timestamp::now()));
    }

    let (clients, fake) = args.target.connect().await?;
    let namespace = query
        .namespace
        .get_or_insert_with(|| clients.connection().client().default_namespace().into());
    if let Some(cluster) = fake {
        let stuck = ProvisioningRequest::builder(query.name.as_deref().unwrap_or("train-llm"))
            .namespace(&*namespace)
            .provisioning_class("atomic-scale-up.autoscaling.x-k8s.io")
            .pod_set("workers", 8);
        cluster.seed(&stuck.build())?;
        eprintln!("The request is a sample, made with a retired class");
    }
    print(
        &clients
            .gather(&query)
            .await?
            .explain(&query, clients.connection().now()),
    )
}

fn print(reports: &[Report]) -> Result<()> {
    ensure!(!reports.is_empty(), "there is no such request");
    for report in reports {
        console::print(&format!("{report}\n"))?;
    }
    let findings = reports.iter().flat_map(|report| &report.findings);
    let unread = findings
        .filter(|found| found.code == Code::Undecodable)
        .count();
    ensure!(unread == 0, "{unread} object(s) could not be read");
    Ok(())
}
