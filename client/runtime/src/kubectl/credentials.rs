//! A client whose credentials stay fresh.
//!
//! kube never renews a certificate or a token without an expiry, and renews nothing after a 401. So it is given only
//! fixed credentials, and a new client is built when they change.

use std::{sync::Arc, thread, time::Duration};

use futures::channel::oneshot;
use http::{Request, Response, StatusCode};
use kube::{Config, client::Body};
use tokio::time::{Instant, timeout_at};

use super::issuer::{Issuer, Session};
use crate::clock;

/// How long calls wait for a renewal before they try the credentials that there are.
const RENEWAL_GRACE: Duration = Duration::from_secs(2);

/// Sends calls with the latest credentials.
#[derive(Clone)]
pub(crate) struct Credentials {
    issuer: Arc<Issuer>,
    state: Arc<parking_lot::Mutex<State>>,
    /// Locked during a renewal, so that one serves all the calls that need it.
    renewing: Arc<tokio::sync::Mutex<()>>,
}

struct State {
    session: Arc<Session>,
    /// When the renewal that is under way began.
    renewing_since: Option<Instant>,
}

impl Credentials {
    /// Blocks while a plugin runs.
    pub fn new(config: Config) -> kube::Result<Self> {
        let issuer = Issuer::new(config)?;
        let state = State {
            session: issuer.session(None)?.into(),
            renewing_since: None,
        };
        Ok(Self {
            issuer: issuer.into(),
            state: Arc::new(state.into()),
            renewing: Arc::default(),
        })
    }

    /// A call that is refused with 401 is sent once more, if renewing gives other credentials.
    pub async fn send(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        let used = self.latest().await?;
        let (head, body) = request.into_parts();
        let copy = body.try_clone();
        let response = used
            .client
            .send(Request::from_parts(head.clone(), body))
            .await?;
        if response.status() != StatusCode::UNAUTHORIZED || !self.issuer.can_renew() {
            return Ok(response);
        }
        let renewed = self.renew(&used).await?;
        match copy {
            Some(body) if renewed.secret != used.secret => {
                renewed.client.send(Request::from_parts(head, body)).await
            }
            _ => Ok(response),
        }
    }

    /// The current session, renewed first if it has expired.
    ///
    /// If the renewal is slow, this returns the expired session. Plugins report an expiry with time to
    /// spare, so the server may still accept it.
    async fn latest(&self) -> kube::Result<Arc<Session>> {
        let (session, renewing_since) = {
            let state = self.state.lock();
            (state.session.clone(), state.renewing_since)
        };
        if session
            .expires_at
            .is_none_or(|expiry| expiry > clock::now())
        {
            return Ok(session);
        }
        let deadline = renewing_since.unwrap_or_else(Instant::now) + RENEWAL_GRACE;
        match timeout_at(deadline, self.renew(&session)).await {
            Ok(renewed) => renewed,
            Err(_) => Ok(session),
        }
    }

    async fn renew(&self, stale: &Arc<Session>) -> kube::Result<Arc<Session>> {
        let renewing = self.renewing.clone().lock_owned().await;
        let latest = self.state.lock().session.clone();
        // Another call may have renewed the session while this one waited for the lock.
        if !Arc::ptr_eq(&latest, stale) {
            return Ok(latest);
        }
        self.state.lock().renewing_since = Some(Instant::now());
        let Self { issuer, state, .. } = self.clone();
        // The renewal continues if this call times out, so that a slow login is not restarted by every call.
        let renewal = spawn_detached(move || {
            let _renewing = renewing;
            let renewed = issuer.session(Some(&latest)).map(Arc::new);
            let mut state = state.lock();
            state.renewing_since = None;
            state.session = renewed?;
            Ok(state.session.clone())
        });
        renewal.await?
    }
}

/// Runs blocking work on a new thread. `spawn_blocking` would not do: a runtime waits for its blocking
/// tasks when it shuts down, and a plugin may hang.
pub(crate) async fn spawn_detached<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> kube::Result<T> {
    let (sender, receiver) = oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    let spawned = thread::Builder::new().spawn(move || {
        // kube's client starts a task.
        let _runtime = runtime.enter();
        drop(sender.send(work()));
    });
    spawned.map_err(|error| kube::Error::Service(error.into()))?;
    receiver
        .await
        .map_err(|error| kube::Error::Service(error.into()))
}
