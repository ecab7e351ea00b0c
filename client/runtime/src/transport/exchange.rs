//! One exchange with the server. Every call's deadlines are kept here.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream, stream::BoxStream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use kube::client::Body;
use tokio::time::{Instant, error::Elapsed, timeout};
use tower::BoxError;
use tracing::Instrument;

use super::{
    limit::InFlightLimit,
    retry::{CallTimeout, unwrapped},
    warnings::Warnings,
};
use crate::{
    Call, Error,
    clock::{self, ServerClock},
};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// What kube asks for by default. It is assumed for a watch that leaves its length to the server.
const DEFAULT_WATCH_TIMEOUT: Duration = Duration::from_secs(290);

/// How late the end of a watch may come before its connection counts as dead. kube has no pings to tell that.
const WATCH_GRACE: Duration = Duration::from_secs(15);

/// A [`kube::Client`] with deadlines, whose warnings are reported.
#[derive(Clone)]
pub(crate) struct Transport {
    pub client: kube::Client,
    /// How long the server may stay silent.
    pub timeout: Duration,
    pub warnings: Arc<Warnings>,
    pub clock: Arc<ServerClock>,
    pub in_flight: Arc<InFlightLimit>,
    pub log: Option<fn(&str)>,
}

/// A body, as it arrives.
pub(super) type Chunks = BoxStream<'static, Result<Bytes, ExchangeError>>;

/// Why an answer did not come, or did not come whole.
#[derive(Debug, thiserror::Error)]
pub(super) enum ExchangeError {
    #[error("no answer within {0:?}")]
    Timeout(Duration, #[source] Elapsed),
    #[error(transparent)]
    Failed(#[from] kube::Error),
}

impl Transport {
    pub(super) async fn exchange(
        &self,
        mut request: http::Request<Body>,
    ) -> Result<http::Response<Chunks>, ExchangeError> {
        request.extensions_mut().insert(CallTimeout(self.timeout));
        let length = watch_timeout(request.uri());
        let is_watch = has_option(request.uri(), "watch");
        let overtime = if is_watch && !length.is_zero() {
            WATCH_GRACE
        } else {
            Duration::MAX
        };
        let silence = self.timeout.min(overtime).saturating_add(length);
        let is_endless = is_watch || has_option(request.uri(), "follow");
        let response = if is_endless {
            self.send(request).await?
        } else {
            self.send_with_permit(request).await?
        };
        self.warnings.report(response.headers());
        let next_chunk = move |mut body: Body| async move {
            let Some(frame) = within(silence, body.frame()).await? else {
                return Ok(None);
            };
            Ok(Some((frame?.into_data().unwrap_or_default(), body)))
        };
        Ok(response.map(|body| stream::try_unfold(body, next_chunk).boxed()))
    }

    /// This takes a task, since a caller may leave a call unpolled while it makes another, as `buffered` does.
    async fn send_with_permit(
        &self,
        mut request: http::Request<Body>,
    ) -> Result<http::Response<Body>, ExchangeError> {
        let transport = self.clone();
        let call = async move {
            let turn = transport.in_flight.take(transport.timeout).await;
            let turn =
                turn.map_err(|elapsed| ExchangeError::Timeout(transport.timeout, elapsed))?;
            request.extensions_mut().insert(turn.clone());
            let response = transport.send(request).await;
            turn.end();
            response.inspect(|_| transport.in_flight.record_response())
        };
        let (call, response) = call.in_current_span().remote_handle();
        tokio::spawn(call);
        response.await
    }

    async fn send(
        &self,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, ExchangeError> {
        let logged = self.log.map(|log| {
            (
                log,
                format!("{} {}", request.method(), request.uri()),
                Instant::now(),
            )
        });
        let sent = clock::now();
        let response = within(self.timeout, self.client.send(request))
            .await
            .and_then(|sent| Ok(sent?));
        if let Some((log, call, sent)) = logged {
            let outcome = response
                .as_ref()
                .map_or_else(ToString::to_string, |it| it.status().to_string());
            log(&format!(
                "{call}: {outcome} after {} ms",
                sent.elapsed().as_millis()
            ));
        }
        if let Some(date) = response
            .as_ref()
            .ok()
            .and_then(|it| it.headers().get(http::header::DATE))
        {
            self.clock.observe(date.as_bytes(), sent, clock::now());
        }
        response
    }

    /// A client for plain `Api<K>` calls, which go through this transport.
    pub fn wrapped_client(&self) -> kube::Client {
        let transport = self.clone();
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let transport = transport.clone();
            async move {
                let response = transport
                    .exchange(request)
                    .await
                    .map_err(ExchangeError::into_cause)?;
                let frames = |chunks: Chunks| {
                    chunks
                        .map_ok(Frame::data)
                        .map_err(ExchangeError::into_cause)
                };
                Ok::<_, BoxError>(response.map(|chunks| StreamBody::new(frames(chunks))))
            }
        });
        kube::Client::new(service, self.client.default_namespace())
    }
}

impl ExchangeError {
    pub fn during(self, call: &Call) -> Error {
        let call = Box::new(call.clone());
        match self {
            Self::Timeout(after, _) => Error::Timeout { call, after },
            Self::Failed(source) => Error::Transport {
                call,
                source: source.into(),
            },
        }
    }

    fn into_cause(self) -> BoxError {
        match self {
            Self::Timeout(_, elapsed) => elapsed.into(),
            Self::Failed(error) => unwrapped(error),
        }
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = T>,
) -> Result<T, ExchangeError> {
    timeout(limit, work)
        .await
        .map_err(|elapsed| ExchangeError::Timeout(limit, elapsed))
}

fn has_option(uri: &http::Uri, name: &str) -> bool {
    let mut pairs = uri.query().unwrap_or_default().split('&');
    pairs.any(|pair| matches!(pair.strip_prefix(name), Some("=true" | "=1")))
}

/// How long a watch may rightly have nothing to say. Zero for other calls.
fn watch_timeout(uri: &http::Uri) -> Duration {
    let mut pairs = uri.query().unwrap_or_default().split('&');
    match pairs.find_map(|pair| pair.strip_prefix("timeoutSeconds=")?.parse().ok()) {
        None => Duration::ZERO,
        Some(0) => DEFAULT_WATCH_TIMEOUT,
        Some(seconds) => Duration::from_secs(seconds),
    }
}
