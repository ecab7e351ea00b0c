//! Explains requests, from a cluster or from a saved dump.

use std::{collections::HashSet, path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;
use kube::ResourceExt;
use provreq_api::{explain::explain, v1::ProvisioningRequest};
use provreq_client::provision::PROVISION_LABEL;
use provreq_examples::{input, target::Target};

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
    /// The request, or a provision; by default all requests
    name: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    input::exit_code(if args.file.is_empty() { from_cluster(args).await } else { from_dump(&args) })
}

async fn from_cluster(args: Args) -> Result<()> {
    let (clients, fake) = args.target.connect().await?;
    let namespace = args.namespace.as_deref().unwrap_or(clients.connection().client().default_namespace());
    if let Some(cluster) = fake {
        let stuck = ProvisioningRequest::builder(args.name.as_deref().unwrap_or("train-llm"))
            .namespace(namespace)
            .provisioning_class("atomic-scale-up.autoscaling.x-k8s.io")
            .pod_set("workers", 8);
        cluster.seed(&stuck.build())?;
        eprintln!("The request is a sample, made with a retired class");
    }
    let names = match args.name {
        Some(name) => vec![name],
        None => {
            let requests =
                clients.autoscaling().provisioning_requests(namespace).list(&Default::default()).await?;
            requests.iter().map(ResourceExt::name_any).collect()
        }
    };
    ensure!(!names.is_empty(), "there is no ProvisioningRequest in {namespace}");
    for name in names {
        input::print(&format!("{}\n", clients.explain(namespace, &name).await?))?;
    }
    Ok(())
}

fn from_dump(args: &Args) -> Result<()> {
    let documents = input::read(&args.file)?;
    let metadata = documents
        .iter()
        .filter(|found| found.kind() == "PodTemplate")
        .map(|found| &found.value()["metadata"]);
    let templates: HashSet<_> =
        metadata.map(|found| (found["namespace"].as_str(), found["name"].as_str())).collect();
    let mut requests = documents
        .iter()
        .filter_map(|document| document.request().transpose())
        .collect::<Result<Vec<_>, _>>()?;
    let is_wanted = |wanted: &Option<String>, found: &Option<String>| wanted.is_none() || wanted == found;
    requests.retain(|found| is_wanted(&args.namespace, &found.metadata.namespace));
    if requests.iter().any(|found| is_wanted(&args.name, &found.metadata.name)) {
        requests.retain(|found| is_wanted(&args.name, &found.metadata.name));
    } else {
        requests.retain(|found| found.labels().get(PROVISION_LABEL) == args.name.as_ref());
    }
    ensure!(!requests.is_empty(), "the input holds no matching ProvisioningRequest");
    for request in &requests {
        // A dump without any template says nothing about them.
        let is_missing = |name: &&str| {
            !templates.is_empty() && !templates.contains(&(request.metadata.namespace.as_deref(), Some(name)))
        };
        let missing: Vec<_> = request.template_names().filter(is_missing).collect();
        input::print(&format!("{}\n", explain(request, &missing, jiff::Timestamp::now())))?;
    }
    Ok(())
}
