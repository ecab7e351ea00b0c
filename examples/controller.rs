//! Runs the controller of `src/job_controller.rs`, which gets capacity for suspended Jobs.
//!
//! A copy needs provreq-client's feature `unstable-runtime`. `controller.yaml` deploys it.

use std::{collections::BTreeSet, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Parser;
use futures::{StreamExt, future::join_all};
use k8s_openapi::api::{batch::v1::Job, events::v1::Event};
use provreq_api::{classes, manifest};
use provreq_client::fake::{Script, ScriptedAutoscaler};
use provreq_examples::{console, job_controller, sample, target::Target};

/// Gets capacity for suspended Jobs labelled example.com/provisioning-class=CLASS, then resumes them
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    target: Target,
    /// A namespace to watch, which may be repeated; by default the context's
    #[arg(long, short)]
    namespace: Vec<String>,
    /// Watch all namespaces
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .init();
    console::exit_code(run(Args::parse()).await)
}

async fn run(args: Args) -> Result<()> {
    let (clients, fake) = args.target.connect().await?;
    let mut namespaces = args.namespace;
    if namespaces.is_empty() {
        namespaces.push(clients.connection().client().default_namespace().into());
    }
    // Informers retry in silence, so a bad namespace, or a missing CRD or permission, is best found now.
    let requests = clients.autoscaling().all_provisioning_requests();
    let one = kube::api::ListParams::default().limit(1);
    let (watched, place) = if args.all_namespaces {
        requests.list(&one).await?;
        (BTreeSet::from([None]), "all namespaces".into())
    } else {
        for namespace in &namespaces {
            requests.in_namespace(namespace).list(&one).await?;
        }
        (
            namespaces.iter().cloned().map(Some).collect(),
            namespaces.join(", "),
        )
    };
    let controller = join_all(
        watched
            .into_iter()
            .map(|namespace| job_controller::run(clients.clone(), namespace)),
    );
    let Some(cluster) = fake else {
        eprintln!(
            "Watching {place} for suspended Jobs labelled {}",
            job_controller::CLASS_LABEL
        );
        controller.await;
        return Ok(());
    };

    // On the fake, see one Job through and stop.
    cluster.add_builtin::<Event>();
    let namespace = &namespaces[0];
    let job = sample::job(namespace, "train-llm", 8, sample::pod_template());
    cluster.seed(&job_controller::opt_in(
        job,
        classes::BEST_EFFORT_ATOMIC_SCALE_UP,
    ))?;
    let script = Script::new().wait(Duration::from_millis(500)).provision();
    let _autoscaler = ScriptedAutoscaler::new(script).spawn(cluster.unobserved_client());
    tokio::spawn(controller);
    eprintln!("The Job train-llm is suspended, and waits for capacity");
    let mut events = clients
        .connection()
        .namespaced::<Job>(namespace)
        .informer()
        .events();
    while let Some(event) = events.next().await {
        if event
            .object()
            .spec
            .as_ref()
            .is_some_and(|spec| spec.suspend == Some(false))
        {
            eprintln!("The controller has resumed it:");
            return console::print(&manifest::to_yaml([&**event.object()])?);
        }
    }
    Ok(())
}
