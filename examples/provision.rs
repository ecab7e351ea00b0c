//! Starts a training Job once there is room for all of its pods, and shows its progress.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Parser;
use futures::TryStreamExt;
use k8s_openapi::api::batch::v1::Job;
use provreq_api::{
    classes, conditions::reasons, kueue::v1beta2::ProvisioningRequestConfig, manifest,
};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::{Stage, Until},
};
use provreq_examples::{console, sample, target::Target};

/// Starts a training Job once there is room for all of its pods
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    target: Target,
    /// The namespace; by default the context's
    #[arg(long, short)]
    namespace: Option<String>,
    /// The Job's name
    #[arg(long, default_value = "train-llm")]
    name: String,
    /// The provisioning class
    #[arg(long, default_value = classes::BEST_EFFORT_ATOMIC_SCALE_UP)]
    class: String,
    /// How many pods, each with one GPU
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(i32).range(1..))]
    pods: i32,
    /// How many seconds to wait; by default 1800, or 10 on the fake
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
}

#[tokio::main]
async fn main() -> ExitCode {
    console::exit_code(run(Args::parse()).await)
}

async fn run(args: Args) -> Result<()> {
    let (clients, fake) = args.target.connect().await?;
    let deadline =
        Duration::from_secs(
            args.timeout
                .unwrap_or(if fake.is_some() { 10 } else { 1800 }),
        );
    let _autoscaler = fake
        .as_ref()
        .map(|cluster| autoscaler().spawn(cluster.unobserved_client()));
    let namespace = args
        .namespace
        .as_deref()
        .unwrap_or(clients.connection().client().default_namespace());

    let config = ProvisioningRequestConfig::builder("gpus")
        .provisioning_class(args.class)
        .managed_resource(sample::GPU)
        .backoff_base_seconds(2)
        .build();
    let job = sample::job(namespace, &args.name, args.pods, sample::pod_template());
    let provision = clients
        .provision(namespace, &args.name)
        .config(&config)
        .workload(&job);

    let mut progress = provision.progress(Until::Started, deadline);
    let mut warned = 0;
    while let Some(status) = progress.try_next().await? {
        for warning in status.warnings.iter().skip(warned) {
            eprintln!("{warning}");
        }
        warned = status.warnings.len();
        match &status.trouble {
            Some(cause) => eprintln!("Warning: {cause}"),
            None => eprintln!("{status}"),
        }
        // The fake makes no pods for the scheduler to see.
        if fake.is_some() && matches!(status.stage, Stage::Starting) {
            break;
        }
    }
    let started: Job = clients
        .connection()
        .namespaced(namespace)
        .get(&args.name)
        .await?;
    console::print(&manifest::to_yaml([started])?)
}

/// Fails the first attempt, and provisions the second.
fn autoscaler() -> ScriptedAutoscaler {
    let moment = Duration::from_millis(300);
    let accepted = Script::new().wait(moment).accept().wait(moment);
    ScriptedAutoscaler::new(
        accepted
            .clone()
            .no_capacity()
            .wait(moment)
            .fail(reasons::EXPIRED, "No room was found in time."),
    )
    .then(accepted.provision())
}
