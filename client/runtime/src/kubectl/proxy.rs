//! Choosing the proxy.

use std::net::IpAddr;

use http::Uri;
use kube::Config;

/// Corrects the proxy of a config that kube has read from the environment and a kubeconfig, which may name one.
pub(super) fn correct(config: &mut Config, named: Option<&str>) {
    // kube sends calls to loopback through HTTPS_PROXY, and applies NO_PROXY to a proxy that the kubeconfig names.
    let mut proxy = config.proxy_url.take();
    if is_loopback(&config.cluster_url) {
        proxy = None;
    }
    if let Some(named) = named
        && let Ok(named) = named.parse()
    {
        proxy = Some(named);
    }
    config.proxy_url = proxy.map(with_scheme);
}

/// kube refuses a proxy without a scheme, and panics on such a server.
pub(super) fn with_scheme(url: Uri) -> Uri {
    match url.scheme() {
        Some(_) => url,
        None => format!("http://{url}").parse().unwrap_or(url),
    }
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
