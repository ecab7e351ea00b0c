//! Sending a call again, by client-go's rules.
//!
//! kube's own layer repeats any call after 429, 503 or 504. That can create an object twice, and it goes on for so long
//! that the caller sees silence and not the server's answer.

use std::{io, time::Duration};

use http::{Method, Request, Response, StatusCode, header::RETRY_AFTER};
use http_body_util::BodyExt;
use kube::client::Body;
use provreq_schema::internal::text::causes;
use tokio::time::{Instant, sleep};
use tower::BoxError;

use super::limit::Permit;
use crate::kubectl::Credentials;

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RETRIES: u32 = 10;
const BROKEN_CONNECTION_DELAY: Duration = Duration::from_secs(1);

/// How long a call's sender waits for an answer. Retries end before that.
#[derive(Clone, Copy)]
pub(super) struct CallTimeout(pub Duration);

/// Builds a client that sends its calls with these credentials, and retries them if `has_retries` is set.
pub(crate) fn with_retries(
    credentials: Credentials,
    has_retries: bool,
    namespace: String,
) -> kube::Client {
    let service = tower::service_fn(move |request| {
        let credentials = credentials.clone();
        async move {
            let response = if has_retries {
                send(credentials, request).await
            } else {
                credentials.send(request).await
            };
            response.map(|response| response.map(|body| body.map_err(unwrap_service_error)))
        }
    });
    kube::Client::new(service, namespace)
}

/// Each client that a body passes through wraps its errors once more.
pub(super) fn unwrap_service_error(error: kube::Error) -> BoxError {
    match error {
        kube::Error::Service(cause) => cause,
        other => other.into(),
    }
}

async fn send(credentials: Credentials, request: Request<Body>) -> kube::Result<Response<Body>> {
    let started = Instant::now();
    let timeout = match request.extensions().get() {
        Some(CallTimeout(timeout)) => *timeout,
        None => DEFAULT_TIMEOUT,
    };
    let (head, mut body) = request.into_parts();
    let mut retries = 0;
    loop {
        let copy = body.try_clone();
        let sent = Instant::now();
        let result = credentials
            .send(Request::from_parts(head.clone(), body))
            .await;
        // A streaming body cannot be sent twice.
        let Some(copy) = copy else {
            return result;
        };
        let Some(delay) = retry_delay(&head.method, &result) else {
            return result;
        };
        // The next attempt may be slower than this one, so allow it twice the time.
        let expected_total = delay.saturating_add(started.elapsed() + 2 * sent.elapsed());
        if retries >= MAX_RETRIES || expected_total >= timeout {
            return result;
        }
        drop(result);
        match head.extensions.get::<Permit>() {
            Some(permit) => permit.sleep(delay).await,
            None => sleep(delay).await,
        }
        body = copy;
        retries += 1;
    }
}

/// How long to wait before a retry, or `None` if the call must not be retried.
fn retry_delay(method: &Method, result: &kube::Result<Response<Body>>) -> Option<Duration> {
    match result {
        Ok(response) => retry_after(response),
        // A write may have been made before the connection broke, so only reads are retried.
        Err(error) if method == Method::GET && is_broken_connection(error) => {
            Some(BROKEN_CONNECTION_DELAY)
        }
        Err(_) => None,
    }
}

/// The server sends `Retry-After` only if it has not acted on the call.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let status = response.status();
    if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
        return None;
    }
    let header = response.headers().get(RETRY_AFTER)?;
    let seconds = header.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

/// Whether a connection that had been made was reset or closed.
fn is_broken_connection(error: &kube::Error) -> bool {
    causes(error).any(|cause| {
        if let Some(error) = cause.downcast_ref::<io::Error>() {
            matches!(
                error.kind(),
                io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof
            )
        } else if let Some(error) = cause.downcast_ref::<hyper::Error>() {
            error.is_incomplete_message()
        } else {
            false
        }
    })
}
