//! Keeps spare room for GPU pods with a buffer, under a quota on the GPUs.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use k8s_openapi::api::core::v1::PodTemplate;
use kube::api::{ObjectMeta, Patch, PatchParams};
use provreq_api::{
    buffer::{SizeRule, v1beta1::CapacityBuffer},
    quota::v1beta1::CapacityQuota,
    resources::Resources,
};
use provreq_examples::{console, sample, target::Target};

const NAME: &str = "spare-gpus";

/// Applies a PodTemplate, a CapacityBuffer and a CapacityQuota named spare-gpus, and says where they stand
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    target: Target,
    /// The namespace; by default the context's
    #[arg(long, short)]
    namespace: Option<String>,
    /// For how many pods to keep room, each with one GPU
    #[arg(long, default_value_t = 2)]
    pods: i32,
    /// The most GPUs that the nodes labelled pool=spare-gpus may have together
    #[arg(long, default_value_t = 16)]
    max_gpus: u32,
}

#[tokio::main]
async fn main() -> ExitCode {
    console::exit_code(run(Args::parse()).await)
}

async fn run(args: Args) -> Result<()> {
    let (clients, _) = args.target.connect().await?;
    let namespace = args
        .namespace
        .as_deref()
        .unwrap_or(clients.connection().client().default_namespace());
    let params = PatchParams::apply("spare-example");

    let quota = CapacityQuota::builder(NAME)
        .match_label("pool", NAME)
        .limit(sample::GPU, args.max_gpus.to_string());
    let quota = clients
        .autoscaling()
        .capacity_quotas()
        .patch(NAME, &params, &Patch::Apply(quota.build()))
        .await?;

    let mut shape = sample::pod_template();
    let pod = shape.spec.get_or_insert_default();
    pod.node_selector = Some([("pool".into(), NAME.into())].into());
    let pod = pod.clone();
    let metadata = ObjectMeta {
        name: Some(NAME.into()),
        ..Default::default()
    };
    let template = PodTemplate {
        metadata,
        template: Some(shape),
    };
    clients
        .connection()
        .namespaced::<PodTemplate>(namespace)
        .patch(NAME, &params, &Patch::Apply(template))
        .await?;

    let buffer = CapacityBuffer::builder(NAME)
        .pod_template(NAME)
        .replicas(args.pods)
        .build();
    let buffer = clients
        .autoscaling()
        .capacity_buffers(namespace)
        .patch(NAME, &params, &Patch::Apply(buffer))
        .await?;

    let size = buffer.size(&pod, None, SizeRule::Current)?;
    let each = Resources::of_pod(&pod)?;
    console::print(&format!(
        "The buffer is for {size} pods of {each}, and is {}\n",
        buffer.state().state
    ))?;
    console::print(&match quota.remaining()? {
        Some(left) if quota.is_enforced() => format!("The quota has {left} left\n"),
        _ => "The quota is not enforced until an autoscaler has checked it\n".into(),
    })
}
