//! Gets capacity for a training job, showing progress, and prints the Job ready to submit.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Parser;
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use provreq_api::{
    classes, conditions::reasons, kueue::v1beta2::ProvisioningRequestConfig, manifest,
};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::Progress,
};
use provreq_examples::{console, sample, target::Target};

/// Gets capacity for a training job, and prints the Job ready to submit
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
    let _autoscaler = fake.map(|cluster| {
        cluster.add_builtin::<Pod>();
        autoscaler().spawn(cluster.unobserved_client())
    });
    let namespace = args
        .namespace
        .as_deref()
        .unwrap_or(clients.connection().client().default_namespace());

    let config = ProvisioningRequestConfig::builder("gpus")
        .provisioning_class(args.class)
        .managed_resource(sample::GPU)
        .backoff_base_seconds(2)
        .build();
    let mut template = sample::pod_template();
    let provision = clients
        .provision(namespace, &args.name)
        .config(&config)
        .pod_set("workers", args.pods, template.clone());

    let mut progress = provision.progress(deadline);
    while let Some(item) = progress.try_next().await? {
        match item {
            Progress::Update(update) => {
                if let Some(failure) = &update.dry_run_failure {
                    eprintln!("Warning: {failure}");
                }
                eprintln!("{update}");
            }
            Progress::RetryIn(delay) => eprintln!("Trying again in {delay:.1?}"),
            Progress::Trouble(cause) => eprintln!("Warning: {cause}"),
            Progress::Warning(warning) => eprintln!("Warning: {warning}"),
            Progress::Ready(capacity) => {
                if let Some(end) = capacity.booking_end() {
                    eprintln!("Submit this Job before {end}:");
                }
                capacity.attach("workers", &mut template)?;
            }
            _ => {}
        }
    }
    console::print(&manifest::to_yaml([sample::job(
        namespace, &args.name, args.pods, template,
    )])?)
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
