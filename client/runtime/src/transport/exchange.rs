//! One exchange with the server. Every call's deadlines are kept here.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use kube::client::Body;
use tokio::time::{error::Elapsed, timeout};
use tower::BoxError;

use super::{retry::Patience, warnings::Warnings};
use crate::{
    Call, Error,
    clock::{self, ServerClock},
};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// What kube asks for by default. It is assumed for a watch that leaves its length to the server.
const DEFAULT_WATCH: Duration = Duration::from_secs(290);

/// A [`kube::Client`] with deadlines, whose warnings are reported.
#[derive(Clone)]
pub(crate) struct Transport {
    pub client: kube::Client,
    /// How long the server may stay silent.
    pub timeout: Duration,
    pub warnings: Arc<Warnings>,
    pub clock: Arc<ServerClock>,
}

/// A body, as it arrives.
pub(super) type Chunks = BoxStream<'static, Result<Bytes, Broken>>;

/// Why an answer did not come, or did not come whole.
#[derive(Debug, thiserror::Error)]
pub(super) enum Broken {
    #[error("no answer within {0:?}")]
    Silent(Duration, #[source] Elapsed),
    #[error(transparent)]
    Failed(#[from] kube::Error),
}

impl Transport {
    pub(super) async fn exchange(
        &self,
        mut request: http::Request<Body>,
    ) -> Result<http::Response<Chunks>, Broken> {
        request.extensions_mut().insert(Patience(self.timeout));
        let silence = self.timeout.saturating_add(watch_length(request.uri()));
        let sent = clock::now();
        let response = within(self.timeout, self.client.send(request)).await??;
        if let Some(date) = response.headers().get(http::header::DATE) {
            self.clock.observe(date.as_bytes(), sent, clock::now());
        }
        self.warnings.report(response.headers());
        let next_chunk = move |mut body: Body| async move {
            let Some(frame) = within(silence, body.frame()).await? else { return Ok(None) };
            Ok(Some((frame?.into_data().unwrap_or_default(), body)))
        };
        Ok(response.map(|body| stream::try_unfold(body, next_chunk).boxed()))
    }

    /// A client for plain `Api<K>` calls, which go through this transport.
    pub fn wrapped_client(&self) -> kube::Client {
        let transport = self.clone();
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let transport = transport.clone();
            async move {
                let response = transport.exchange(request).await.map_err(Broken::into_cause)?;
                let frames = |chunks: Chunks| chunks.map_ok(Frame::data).map_err(Broken::into_cause);
                Ok::<_, BoxError>(response.map(|chunks| StreamBody::new(frames(chunks))))
            }
        });
        kube::Client::new(service, self.client.default_namespace())
    }
}

impl Broken {
    pub fn during(self, call: &Call) -> Error {
        let call = Box::new(call.clone());
        match self {
            Self::Silent(after, _) => Error::Timeout { call, after },
            Self::Failed(source) => Error::Transport { call, source: source.into() },
        }
    }

    /// kube recognizes its own errors, and hands them on unwrapped.
    fn into_cause(self) -> BoxError {
        match self {
            Self::Silent(_, elapsed) => elapsed.into(),
            Self::Failed(error) => error.into(),
        }
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Broken> {
    timeout(limit, work).await.map_err(|elapsed| Broken::Silent(limit, elapsed))
}

/// How long a watch may rightly have nothing to say. Zero for other calls.
fn watch_length(uri: &http::Uri) -> Duration {
    let mut pairs = uri.query().unwrap_or_default().split('&');
    match pairs.find_map(|pair| pair.strip_prefix("timeoutSeconds=")?.parse().ok()) {
        None => Duration::ZERO,
        Some(0) => DEFAULT_WATCH,
        Some(seconds) => Duration::from_secs(seconds),
    }
}
