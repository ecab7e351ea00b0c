//! Runs the controller of `src/job_controller.rs`, which gets capacity for suspended Jobs.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Parser;
use futures::StreamExt;
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod, events::v1::Event};
use kubectl_provreq::output;
use provreq_api::{classes, manifest};
use provreq_client::fake::{Script, ScriptedAutoscaler};
use provreq_examples::{job_controller, sample, target::Target};

/// Gets capacity for suspended Jobs labelled example.com/provisioning-class=CLASS, then resumes them
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    target: Target,
    /// The namespace; by default the context's
    #[arg(long, short)]
    namespace: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    output::exit_code(run(Args::parse()).await)
}

async fn run(args: Args) -> Result<()> {
    let (clients, fake) = args.target.connect().await?;
    let namespace =
        args.namespace.unwrap_or_else(|| clients.connection().client().default_namespace().into());
    // Informers retry in silence, so a bad namespace, or a missing CRD or right, is best found now.
    clients
        .autoscaling()
        .provisioning_requests(&namespace)
        .list(&kube::api::ListParams::default().limit(1))
        .await?;
    let controller = job_controller::run(clients.clone(), namespace.clone());
    let Some(cluster) = fake else {
        eprintln!("Watching {namespace} for suspended Jobs labelled {}", job_controller::CLASS_LABEL);
        controller.await;
        return Ok(());
    };

    // On the fake, see one Job through and stop.
    cluster.add_builtin::<Job>();
    cluster.add_builtin::<Pod>();
    cluster.add_builtin::<Event>();
    let job = sample::job(&namespace, "train-llm", 8, sample::pod_template());
    cluster.seed(&job_controller::opt_in(job, classes::BEST_EFFORT_ATOMIC_SCALE_UP))?;
    let script = Script::new().wait(Duration::from_millis(500)).provision();
    let _autoscaler = ScriptedAutoscaler::new(script).spawn(cluster.unobserved_client());
    tokio::spawn(controller);
    eprintln!("The Job train-llm is suspended, and waits for capacity");
    let mut events = clients.connection().namespaced::<Job>(&namespace).informer().events();
    while let Some(event) = events.next().await {
        if event.object().spec.as_ref().is_some_and(|spec| spec.suspend == Some(false)) {
            eprintln!("The controller has resumed it:");
            return output::print(&manifest::to_yaml([&**event.object()])?);
        }
    }
    Ok(())
}
