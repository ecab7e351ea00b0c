//! One client in a process of its own, so that its CPU time and peak memory can be told apart.

use std::{path::Path, process::ExitCode, time::Duration};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use http_body_util::BodyExt;
use kube::{
    Api, Resource,
    runtime::{WatchStreamExt, reflector, reflector::Store, watcher},
};
use provreq_api::v1::ProvisioningRequest;
use provreq_client::Clientset;

use crate::{data, process::print_usage};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Client {
    Provreq,
    KubeDefault,
    KubePagedStripped,
    KubeUnpagedStripped,
    DownloadOnly,
}

pub async fn run(client: Client, kubeconfig: &Path, events: usize) -> Result<ExitCode> {
    let kube = data::connect(kubeconfig)?;
    let (count, mut changes): (_, BoxStream<()>) = match client {
        Client::Provreq => {
            let informer = Clientset::new(kube).autoscaling().all_provisioning_requests().informer();
            informer.wait_for_sync(Duration::from_mins(10)).await?;
            let count = informer.lister().len();
            (count, informer.events().skip(count).map(drop).boxed())
        }
        Client::DownloadOnly => {
            let url = format!("{}?resourceVersion=0", ProvisioningRequest::url_path(&(), None));
            let body = kube.send(http::Request::get(url).body(Vec::new().into())?).await?.into_body();
            (
                body.into_data_stream().try_fold(0, async |sum, chunk| Ok(sum + chunk.len())).await?,
                futures::stream::empty().boxed(),
            )
        }
        _ => kube_reflector(client, kube).await.map(|(store, changes)| (store.len(), changes))?,
    };
    print_usage(count)?;
    if events > 0 {
        print_usage(changes.by_ref().take(events).count().await)?;
    }
    // Taking the cache apart is no part of any measure.
    std::process::exit(0)
}

/// A synced store, and the stream that keeps it so.
pub async fn kube_reflector(
    client: Client,
    kube: kube::Client,
) -> Result<(Store<ProvisioningRequest>, BoxStream<'static, ()>)> {
    let mut config = watcher::Config::default();
    if client == Client::KubeUnpagedStripped {
        config = watcher::Config { page_size: None, ..config.any_semantic() };
    }
    let (store, writer) = reflector::store();
    let strip = move |request: &mut ProvisioningRequest| {
        request.metadata.managed_fields.take_if(|_| client != Client::KubeDefault);
    };
    let mut events = watcher(Api::all(kube), config).modify(strip).reflect(writer).boxed();
    while !matches!(events.try_next().await?, Some(watcher::Event::InitDone)) {}
    Ok((store, events.map(drop).boxed()))
}
