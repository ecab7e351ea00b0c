//! Counting the nodes that join for a workload while it is waited for.

use std::{collections::HashMap, convert::Infallible, future::pending, time::Duration};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::{
    ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use provreq_client::{
    Clientset, Error,
    internal::{Depth, gather},
};
use provreq_workload::{
    explain::inspect::Query,
    internal::{NodeFilter, NodeInfo},
};
use tokio::time::{MissedTickBehavior, interval};

use crate::progress::{NodeCounts, Progress};

const INTERVAL: Duration = Duration::from_secs(1);

/// Awaits `work`, and meanwhile shows how many of the nodes that join for the query's pods are Ready.
pub async fn counting<T>(
    clients: &Clientset,
    query: &Query,
    progress: &Progress,
    work: impl Future<Output = T>,
) -> T {
    let counter = async {
        // Errors are ignored: the count is optional, and many users may not read nodes.
        let Err(_) = count(clients, query, progress).await;
        pending().await
    };
    tokio::select! {
        biased;
        result = work => result,
        never = counter => never,
    }
}

async fn count(
    clients: &Clientset,
    query: &Query,
    progress: &Progress,
) -> Result<Infallible, Error> {
    let nodes = clients.connection().cluster_scoped::<Node>();
    // A cluster may have thousands of nodes. Only the version to watch from is needed.
    let first = nodes.list(&ListParams::default().limit(1)).await?;
    let mut version = first.metadata.resource_version.unwrap_or_default();
    let mut joined = HashMap::new();
    let mut filter = NodeFilter::default();
    let mut ticks = interval(INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let mut events = nodes
            .watch(&WatchParams::default(), &version)
            .await?
            .boxed();
        loop {
            tokio::select! {
                event = events.try_next() => match event? {
                    Some(event) => record(event, &mut joined, &mut version),
                    None => break,
                },
                _ = ticks.tick(), if !joined.is_empty() => {
                    if filter.is_empty() {
                        filter = NodeFilter::of(&gather(clients, query, Depth::Pods).await?, query);
                    }
                    let name = query.name.as_deref().unwrap_or_default();
                    progress.show_nodes(name, tally(&joined, &filter));
                }
            }
        }
        ticks.tick().await;
    }
}

fn record(event: WatchEvent<Node>, joined: &mut HashMap<String, NodeInfo>, version: &mut String) {
    let is_new = matches!(event, WatchEvent::Added(_));
    match event {
        WatchEvent::Added(node) | WatchEvent::Modified(node) => {
            *version = node.resource_version().unwrap_or_default();
            if is_new || joined.contains_key(&node.name_any()) {
                joined.insert(node.name_any(), NodeInfo::of(node));
            }
        }
        WatchEvent::Deleted(node) => _ = joined.remove(&node.name_any()),
        WatchEvent::Bookmark(bookmark) => *version = bookmark.metadata.resource_version,
        WatchEvent::Error(_) => {}
    }
}

fn tally(joined: &HashMap<String, NodeInfo>, filter: &NodeFilter) -> NodeCounts {
    let matching: Vec<_> = joined
        .values()
        .filter(|node| filter.matches(node))
        .collect();
    NodeCounts {
        joined: matching.len(),
        ready: matching.iter().filter(|node| node.is_ready).count(),
    }
}
