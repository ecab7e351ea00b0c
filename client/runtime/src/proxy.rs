//! Choosing the proxy as kubectl does, where kube chooses otherwise.

use std::net::IpAddr;

use http::Uri;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};

/// Corrects the proxy of a config that kube has read from this kubeconfig and the environment.
pub(crate) fn correct(config: &mut Config, kubeconfig: &Kubeconfig, options: &KubeConfigOptions) {
    // NO_PROXY says nothing about a proxy that the kubeconfig names.
    let from_the_environment = config.proxy_url.take().filter(|_| !is_loopback(&config.cluster_url));
    let proxy = named(kubeconfig, options).or(from_the_environment);
    config.proxy_url = proxy.map(|proxy| match proxy.scheme() {
        Some(_) => proxy,
        None => format!("http://{proxy}").parse().unwrap_or(proxy),
    });
}

fn named(kubeconfig: &Kubeconfig, options: &KubeConfigOptions) -> Option<Uri> {
    let context = options.context.as_ref().or(kubeconfig.current_context.as_ref());
    let context = kubeconfig.contexts.iter().find(|named| Some(&named.name) == context)?.context.as_ref()?;
    let name = options.cluster.as_ref().unwrap_or(&context.cluster);
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == *name)?.cluster.as_ref()?;
    cluster.proxy_url.as_ref()?.parse().ok()
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
