//! Stores, compare-and-swaps and watches a key.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use futures::StreamExt;
use kube::api::PostParams;
use provreq_runtime::{
    Error,
    crd::{self, IfExists},
    fake::FakeServer,
    informer::Event,
};
use vitess_topo::{Clientset, crds, object_name, v1beta1::VitessTopoNode};

const KEY: &str = "/provreq-example/keyspaces/commerce";

/// Stores, compare-and-swaps, watches and deletes one key
#[derive(Parser)]
struct Args {
    /// Use the current kubeconfig context, and not an in-memory fake. Installs the CRD if it is absent
    #[arg(long)]
    cluster: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let clients = if Args::parse().cluster {
        eprintln!("Using the cluster of the current context");
        let clients = Clientset::try_default().await?;
        crd::install(
            clients.connection(),
            &crds::vitess_topo_nodes(),
            IfExists::Keep,
        )
        .await?;
        clients
    } else {
        eprintln!("Using an in-memory fake cluster; pass --cluster for your current context");
        let cluster = FakeServer::new();
        cluster.add_crd(&crds::vitess_topo_nodes())?;
        Clientset::new(cluster.client())
    };
    let namespace = clients.connection().client().default_namespace();
    let name = object_name(KEY);
    let params = PostParams::default();
    let nodes = clients.topo_v1beta1().vitess_topo_nodes(namespace);
    let informer = nodes.informer();
    informer.wait_for_sync(Duration::from_secs(30)).await?;
    let mut events = informer.events_for(namespace, &name);

    let stored = nodes
        .create(&params, &VitessTopoNode::holding(KEY, b"one shard"))
        .await?;
    // The resource version in the metadata is what makes a replace a compare-and-swap.
    let swap = |value: &[u8]| VitessTopoNode {
        metadata: stored.metadata.clone(),
        ..VitessTopoNode::holding(KEY, value)
    };
    nodes.replace(&name, &params, &swap(b"two shards")).await?;
    match nodes.replace(&name, &params, &swap(b"three shards")).await {
        Err(Error::Conflict { .. }) => println!("a swap from a stale version was refused"),
        other => bail!("expected a conflict, got {other:?}"),
    }
    nodes.delete(&name, &Default::default()).await?;

    loop {
        match events.next().await.context("the watch ended")? {
            Event::Deleted(_) => break println!("{KEY} deleted"),
            event => println!(
                "{KEY} = {}",
                String::from_utf8_lossy(&event.object().value()?)
            ),
        }
    }
    Ok(())
}
