//! Shows requests and their phases from an informer with default settings.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Parser;
use futures::StreamExt;
use kube::ResourceExt;
use provreq_api::{classes, conditions::BOOKING_DURATION};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    informer::Event,
};
use provreq_examples::{console, sample, target::Target};

/// Shows the ProvisioningRequests of all namespaces as their phases change
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    target: Target,
    /// Print the number of cached requests after the first sync, and exit
    #[arg(long)]
    once: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    console::exit_code(tokio::select! {
        result = run(Args::parse()) => result,
        closed = console::until_closed() => closed,
    })
}

async fn run(args: Args) -> Result<()> {
    let (clients, fake) = args.target.connect().await?;
    let mut _autoscaler = None;
    if let Some(cluster) = fake {
        let script = Script::new()
            .accept()
            .wait(Duration::from_secs(1))
            .provision()
            .wait(BOOKING_DURATION)
            .expire_booking();
        _autoscaler = Some(ScriptedAutoscaler::new(script).spawn(cluster.unobserved_client()));
        for name in ["train-llm", "train-vision"] {
            clients
                .provision("ml", name)
                .class(classes::CHECK_CAPACITY)
                .pod_set("workers", 8, sample::pod_template())
                .submit()
                .await?;
        }
    }

    let informer = clients.autoscaling().all_provisioning_requests().informer();
    // The informer would go on trying, but here a failure is worth hearing of at once.
    while let Err(error) = informer.wait_for_sync(Duration::from_secs(1)).await {
        anyhow::ensure!(informer.last_error().is_none(), error);
    }
    for bad in informer.undecodable() {
        eprintln!("Skipped {}/{}: {}", bad.namespace, bad.name, bad.problem);
    }
    if args.once {
        return console::print(&format!("{}\n", informer.lister().len()));
    }
    let mut events = informer.events();
    while let Some(event) = events.next().await {
        let request = event.object();
        let detail = event.object().phase();
        let state = match &event {
            Event::Updated { old, .. } if old.phase() == detail => continue,
            Event::Deleted(_) => "deleted".into(),
            _ => format!("{} {}", detail.phase, detail.reason),
        };
        console::print(&format!(
            "{}/{} {}\n",
            request.namespace().unwrap_or_default(),
            request.name_any(),
            state.trim_end().escape_debug()
        ))?;
    }
    Ok(())
}
