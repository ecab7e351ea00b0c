//! A `kube::Client` with the connection's deadlines and warnings, for plain `Api<K>` calls.

use std::time::Duration;

use futures::stream;
use http_body_util::{BodyExt, StreamBody};
use kube::client::Body;
use tokio::time::timeout;
use tower::BoxError;

use crate::Connection;

impl Connection {
    pub(crate) fn wrapped_client(&self) -> kube::Client {
        let connection = self.clone();
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let connection = connection.clone();
            async move {
                let silence = connection.timeout.saturating_add(watch_timeout(request.uri()));
                let response = timeout(connection.timeout, connection.client().send(request)).await??;
                connection.warnings.report(response.headers());
                let with_deadline = move |mut body: Body| async move {
                    let frame = timeout(silence, body.frame()).await?.transpose()?;
                    Ok::<_, BoxError>(frame.map(|frame| (frame, body)))
                };
                Ok::<_, BoxError>(
                    response.map(|body| StreamBody::new(stream::try_unfold(body, with_deadline))),
                )
            }
        });
        kube::Client::new(service, self.client().default_namespace())
    }
}

fn watch_timeout(uri: &http::Uri) -> Duration {
    let mut pairs = uri.query().unwrap_or_default().split('&');
    Duration::from_secs(
        pairs.find_map(|pair| pair.strip_prefix("timeoutSeconds=")?.parse().ok()).unwrap_or(0),
    )
}
