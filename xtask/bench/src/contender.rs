//! One client in a process of its own, so that its CPU time and peak memory can be told apart.
//!
//! It is a program of its own too. Pages of code count as memory, and those of the other suites are no part of a client.

use std::{env, future, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use http_body_util::BodyExt;
use kube::{
    Api, Resource,
    api::ListParams,
    runtime::{WatchStreamExt, reflector, reflector::Store, watcher},
};
use provreq_api::v1::ProvisioningRequest;
use provreq_client::{Clientset, Connection};
use provreq_control_plane::{ControlPlane, User};

use crate::{
    data,
    link::Link,
    process::{Measured, argument, print_usage},
};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Client {
    Provreq,
    ProvreqUncompressed,
    /// With 1,000 tasks that each wait on an object of their own, as `Provision::wait` does.
    ProvreqThousandWaits,
    KubeDefault,
    KubePagedStripped,
    KubeUnpagedStripped,
    /// It asks for gzip, and does not decompress it.
    DownloadOnly,
    /// It counts the lines of a watch, and decodes none.
    ReceiveOnly,
}

/// Where the client's future runs.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Task {
    Main,
    Spawned,
}

#[derive(Parser)]
struct Args {
    client: Client,
    task: Task,
    kubeconfig: PathBuf,
    /// After the first sync, wait for this many events
    events: usize,
    /// The URL to call, in place of the kubeconfig's
    server: Option<String>,
}

pub fn start(
    plane: &ControlPlane,
    link: Option<&Link>,
    client: Client,
    task: Task,
    events: usize,
) -> Result<Measured> {
    let kubeconfig = plane.kubeconfig(User::Admin).display().to_string();
    let arguments = [
        argument(&client),
        argument(&task),
        kubeconfig,
        events.to_string(),
    ];
    let server = link.map(|link| link.url.clone());
    Measured::start_program(
        &env::current_exe()?.with_file_name("contender"),
        arguments.into_iter().chain(server),
    )
}

/// Is the client that the command line names.
pub async fn run() -> Result<ExitCode> {
    let args = Args::parse();
    match args.task {
        Task::Main => contend(args).await,
        Task::Spawned => tokio::spawn(contend(args)).await?,
    }
}

async fn contend(args: Args) -> Result<ExitCode> {
    let mut config = data::config(&args.kubeconfig).await?;
    if let Some(server) = &args.server {
        config.cluster_url = server.parse()?;
    }
    config.disable_compression = matches!(
        args.client,
        Client::ProvreqUncompressed | Client::DownloadOnly
    );
    let (count, mut changes): (_, BoxStream<()>) = match args.client {
        Client::Provreq | Client::ProvreqUncompressed | Client::ProvreqThousandWaits => {
            let informer = Clientset::from(Connection::from_config(config)?)
                .autoscaling()
                .all_provisioning_requests()
                .informer();
            informer.wait_for_sync(Duration::from_mins(10)).await?;
            let waits = if args.client == Client::ProvreqThousandWaits {
                1000
            } else {
                1
            };
            for index in 0..waits {
                tokio::spawn(
                    informer
                        .events_for(data::NAMESPACE, &data::name(9000 + index))
                        .count(),
                );
            }
            let count = informer.lister().len();
            if args.events == 0 {
                (count, stream::empty().boxed())
            } else {
                let mut events = informer.events();
                events.by_ref().take(count).count().await;
                (count, events.map(drop).boxed())
            }
        }
        Client::DownloadOnly => (download(config.try_into()?).await?, stream::empty().boxed()),
        Client::ReceiveOnly => (0, watch_lines(config.try_into()?).await?),
        _ => kube_reflector(args.client, config.try_into()?)
            .await
            .map(|(store, changes)| (store.len(), changes))?,
    };
    print_usage(count)?;
    if args.events > 0 {
        print_usage(changes.by_ref().take(args.events).count().await)?;
    }
    // Taking the cache apart is no part of any measure.
    std::process::exit(0)
}

async fn download(kube: kube::Client) -> Result<usize> {
    let url = format!(
        "{}?resourceVersion=0",
        ProvisioningRequest::url_path(&(), None)
    );
    let request = http::Request::get(url)
        .header("accept-encoding", "gzip")
        .body(Vec::new().into())?;
    let chunks = kube.send(request).await?.into_body().into_data_stream();
    Ok(chunks
        .try_fold(0, |sum, chunk| future::ready(Ok(sum + chunk.len())))
        .await?)
}

/// An item for each event from now on. A broken watch starts over, which is right until the first event.
async fn watch_lines(kube: kube::Client) -> Result<BoxStream<'static, ()>> {
    let requests = Api::<ProvisioningRequest>::all(kube.clone());
    let version = requests
        .list(&ListParams::default().limit(1))
        .await?
        .metadata
        .resource_version;
    let url = format!(
        "{}?watch=true&resourceVersion={}",
        requests.resource_url(),
        version.unwrap_or_default()
    );
    let watch = move |request: http::Request<Vec<u8>>| {
        let kube = kube.clone();
        async move { kube.send(request.map(Into::into)).await.ok() }
    };
    let responses = stream::repeat(http::Request::get(url).body(Vec::new())?).filter_map(watch);
    let chunks = responses.flat_map(|response| {
        response
            .into_body()
            .into_data_stream()
            .scan((), |(), chunk| future::ready(chunk.ok()))
    });
    Ok(chunks
        .flat_map(|chunk| stream::repeat(()).take(memchr::memchr_iter(b'\n', &chunk).count()))
        .boxed())
}

/// A synced store, and the stream that keeps it so.
pub async fn kube_reflector(
    client: Client,
    kube: kube::Client,
) -> Result<(Store<ProvisioningRequest>, BoxStream<'static, ()>)> {
    let mut config = watcher::Config::default();
    if client == Client::KubeUnpagedStripped {
        config = watcher::Config {
            page_size: None,
            ..config.any_semantic()
        };
    }
    let (store, writer) = reflector::store();
    let strip = move |request: &mut ProvisioningRequest| {
        request
            .metadata
            .managed_fields
            .take_if(|_| client != Client::KubeDefault);
    };
    let mut events = watcher(Api::all(kube), config)
        .modify(strip)
        .reflect(writer)
        .boxed();
    while !matches!(events.try_next().await?, Some(watcher::Event::InitDone)) {}
    Ok((
        store,
        events
            .filter_map(|event| future::ready(event.ok().map(drop)))
            .boxed(),
    ))
}
