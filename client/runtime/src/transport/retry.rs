//! Sending a call again, by client-go's rules.
//!
//! kube's own layer repeats any call after 429, 503 or 504. That can create an object twice, and it goes on for so long
//! that the caller sees silence and not the server's answer.

use std::{error::Error as StdError, io, time::Duration};

use http::{Method, Request, Response, StatusCode, header::RETRY_AFTER};
use http_body_util::BodyExt;
use kube::client::Body;
use provreq_schema::internal::text::causes;
use tokio::time::{Instant, sleep};
use tower::BoxError;

use super::{DEFAULT_TIMEOUT, limit::Permit};
use crate::kubectl::Credentials;

const MAX_RETRIES: u32 = 10;
const AFTER_A_BROKEN_CONNECTION: Duration = Duration::from_secs(1);

/// How long a call's sender waits for an answer. Retries end before that.
#[derive(Clone, Copy)]
pub(super) struct CallTimeout(pub Duration);

/// A client that sends its calls with these credentials, and again if it `has_retries`.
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
            response.map(|response| response.map(|body| body.map_err(unwrapped)))
        }
    });
    kube::Client::new(service, namespace)
}

/// Each client that a body passes through wraps its errors once more.
pub(super) fn unwrapped(error: kube::Error) -> BoxError {
    match error {
        kube::Error::Service(cause) => cause,
        other => other.into(),
    }
}

async fn send(credentials: Credentials, request: Request<Body>) -> kube::Result<Response<Body>> {
    let started = Instant::now();
    let patience = request
        .extensions()
        .get()
        .map_or(DEFAULT_TIMEOUT, |CallTimeout(patience)| *patience);
    let (head, mut body) = request.into_parts();
    let mut retries = 0;
    loop {
        let copy = body.try_clone().filter(|_| retries < MAX_RETRIES);
        let sent = Instant::now();
        let result = credentials
            .send(Request::from_parts(head.clone(), body))
            .await;
        let delay = match &result {
            Ok(response) => retry_after(response),
            Err(error) => (head.method == Method::GET && is_broken(error))
                .then_some(AFTER_A_BROKEN_CONNECTION),
        };
        // The next answer may well take longer than this one did.
        let is_in_time = |delay: &Duration| {
            delay.saturating_add(started.elapsed() + 2 * sent.elapsed()) < patience
        };
        let (Some(copy), Some(delay)) = (copy, delay.filter(is_in_time)) else {
            return result;
        };
        drop(result);
        match head.extensions.get::<Permit>() {
            Some(turn) => turn.sleep(delay).await,
            None => sleep(delay).await,
        }
        body = copy;
        retries += 1;
    }
}

/// The server gives a delay only where it has not acted on the call.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    if response.status() != StatusCode::TOO_MANY_REQUESTS && !response.status().is_server_error() {
        return None;
    }
    response
        .headers()
        .get(RETRY_AFTER)?
        .to_str()
        .ok()?
        .parse()
        .ok()
        .map(Duration::from_secs)
}

/// Whether a connection that had been made was reset or closed.
fn is_broken(error: &kube::Error) -> bool {
    let is_a_break = |cause: &(dyn StdError + 'static)| {
        let kind = cause.downcast_ref().map(io::Error::kind);
        matches!(
            kind,
            Some(io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof)
        ) || cause
            .downcast_ref()
            .is_some_and(hyper::Error::is_incomplete_message)
    };
    causes(error).any(is_a_break)
}
