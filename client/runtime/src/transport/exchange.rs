//! One exchange with the server. This module enforces every call's timeouts.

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
    retry::{CallTimeout, unwrap_service_error},
    warnings::Warnings,
};
use crate::{
    Call, Error,
    clock::{self, ServerClock},
};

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
        let read_timeout = self.read_timeout(request.uri());
        let is_long_running =
            has_option(request.uri(), "watch") || has_option(request.uri(), "follow");
        let response = if is_long_running {
            self.send(request).await?
        } else {
            self.send_with_permit(request).await?
        };
        self.warnings.report(response.headers());
        let next_chunk = move |mut body: Body| async move {
            let Some(frame) = within(read_timeout, body.frame()).await? else {
                return Ok(None);
            };
            Ok(Some((frame?.into_data().unwrap_or_default(), body)))
        };
        Ok(response.map(|body| stream::try_unfold(body, next_chunk).boxed()))
    }

    /// How long the server may send nothing while the body is read.
    fn read_timeout(&self, uri: &http::Uri) -> Duration {
        let watch_timeout = watch_timeout(uri);
        let grace = if has_option(uri, "watch") && !watch_timeout.is_zero() {
            self.timeout.min(WATCH_GRACE)
        } else {
            self.timeout
        };
        watch_timeout.saturating_add(grace)
    }

    /// Sends the request once the in-flight limit allows it.
    ///
    /// The call runs in its own task. A caller may leave one call unpolled while it awaits another,
    /// as `buffered` does, and the unpolled call would otherwise never release its permit.
    async fn send_with_permit(
        &self,
        mut request: http::Request<Body>,
    ) -> Result<http::Response<Body>, ExchangeError> {
        let transport = self.clone();
        let call = async move {
            let permit = transport
                .in_flight
                .acquire(transport.timeout)
                .await
                .map_err(|elapsed| ExchangeError::Timeout(transport.timeout, elapsed))?;
            request.extensions_mut().insert(permit.clone());
            let response = transport.send(request).await;
            permit.release();
            if response.is_ok() {
                transport.in_flight.record_response();
            }
            response
        };
        let (call, response) = call.in_current_span().remote_handle();
        tokio::spawn(call);
        response.await
    }

    async fn send(
        &self,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, ExchangeError> {
        let sent = clock::now();
        let response = match self.log {
            Some(log) => self.send_and_log(request, log).await?,
            None => self.send_within_timeout(request).await?,
        };
        if let Some(date) = response.headers().get(http::header::DATE) {
            self.clock.observe(date.as_bytes(), sent, clock::now());
        }
        Ok(response)
    }

    async fn send_and_log(
        &self,
        request: http::Request<Body>,
        log: fn(&str),
    ) -> Result<http::Response<Body>, ExchangeError> {
        let call = format!("{} {}", request.method(), request.uri());
        let started = Instant::now();
        let result = self.send_within_timeout(request).await;
        let outcome = match &result {
            Ok(response) => response.status().to_string(),
            Err(error) => error.to_string(),
        };
        let milliseconds = started.elapsed().as_millis();
        log(&format!("{call}: {outcome} after {milliseconds} ms"));
        result
    }

    async fn send_within_timeout(
        &self,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, ExchangeError> {
        let result = within(self.timeout, self.client.send(request)).await?;
        Ok(result?)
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
                Ok::<_, BoxError>(response.map(|chunks| {
                    let frames = chunks
                        .map_ok(Frame::data)
                        .map_err(ExchangeError::into_cause);
                    StreamBody::new(frames)
                }))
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
            Self::Failed(error) => unwrap_service_error(error),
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

/// The `timeoutSeconds` of a watch, during which it may have no events. It is zero for other calls.
fn watch_timeout(uri: &http::Uri) -> Duration {
    let mut pairs = uri.query().unwrap_or_default().split('&');
    match pairs.find_map(|pair| pair.strip_prefix("timeoutSeconds=")?.parse().ok()) {
        None => Duration::ZERO,
        Some(0) => DEFAULT_WATCH_TIMEOUT,
        Some(seconds) => Duration::from_secs(seconds),
    }
}
