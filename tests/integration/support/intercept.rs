//! Clients whose calls pass through the test, to a fake or to a real server.

use std::{
    io,
    pin::pin,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use kube::{client::Body, core::Status};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tower::BoxError;

use super::Cluster;

pub const REQUESTS: &str = "provisioningrequests";
pub const TEMPLATES: &str = "podtemplates";

pub type Answer = Result<http::Response<Body>, BoxError>;

/// A call on its way to the server.
pub struct Call {
    pub head: http::request::Parts,
    pub body: Bytes,
    pub upstream: kube::Client,
}

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Send,
    Refuse(u16),
    Disconnect,
    LoseReply,
}

impl Call {
    pub fn is(&self, method: &str, plural: &str) -> bool {
        self.head.method == method && self.head.uri.path().contains(plural)
    }

    pub fn has_option(&self, pair: &str) -> bool {
        self.head
            .uri
            .query()
            .is_some_and(|query| query.split('&').any(|found| found == pair))
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub async fn send(self) -> Answer {
        Ok(self
            .upstream
            .send(http::Request::from_parts(self.head, self.body.into()))
            .await?)
    }

    /// Gives the second answer, as a client does that repeats a call after a gateway's timeout.
    pub async fn send_twice(self) -> Answer {
        self.upstream
            .send(http::Request::from_parts(
                self.head.clone(),
                self.body.clone().into(),
            ))
            .await?;
        self.send().await
    }

    /// Answers 200, and then nothing.
    pub async fn stall(self) -> Answer {
        // Only a client can make a `Body` of a stream.
        let service = tower::service_fn(|_| async {
            let silence = futures::stream::pending::<io::Result<http_body::Frame<Bytes>>>();
            io::Result::Ok(http::Response::new(http_body_util::StreamBody::new(
                silence,
            )))
        });
        Ok(kube::Client::new(service, "default")
            .send(http::Request::new(Body::empty()))
            .await?)
    }

    pub async fn meet(self, fate: Fate) -> Answer {
        let broken = || Err(io::Error::from(io::ErrorKind::ConnectionReset).into());
        match fate {
            Fate::Send => self.send().await,
            Fate::Refuse(code) => {
                let status = json!(Status::failure("the test refuses it", "").with_code(code));
                Ok(http::Response::builder()
                    .status(code)
                    .body(status.to_string().into_bytes().into())?)
            }
            Fate::Disconnect => broken(),
            Fate::LoseReply => self.send().await.and_then(|_| broken()),
        }
    }
}

impl Cluster {
    /// The same cluster as another process sees it, whose calls all go through `handle`.
    pub fn through<F>(&self, handle: impl Fn(Call) -> F + Send + Sync + 'static) -> Cluster
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        let upstream = self.client.clone();
        let handle = Arc::new(handle);
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let upstream = upstream.clone();
            let handle = handle.clone();
            async move {
                let (head, body) = request.into_parts();
                handle(Call {
                    head,
                    body: body.collect_bytes().await?,
                    upstream,
                })
                .await
            }
        });
        Cluster::new(kube::Client::new(service, "default"), &self.namespace)
    }

    /// Runs `slow`, and holds up its first call that `is_held` picks until `meanwhile` has decided its fate.
    pub async fn interleave<T>(
        &self,
        is_held: impl Fn(&Call) -> bool + Send + Sync + 'static,
        slow: impl AsyncFnOnce(&Cluster) -> T,
        meanwhile: impl AsyncFnOnce() -> Fate,
    ) -> T {
        let (reach, reached) = oneshot::channel();
        let (decide, decided) = oneshot::channel();
        let hold = Mutex::new(Some((reach, decided)));
        let held = self.through(move |call| {
            let hold = if is_held(&call) {
                hold.lock().unwrap().take()
            } else {
                None
            };
            async move {
                let Some((reach, decided)) = hold else {
                    return call.send().await;
                };
                reach.send(()).unwrap();
                call.meet(decided.await?).await
            }
        });
        let mut slow = pin!(slow(&held));
        tokio::select! {
            _ = &mut slow => panic!("it ended before the call that was to be held"),
            _ = reached => {}
        }
        decide.send(meanwhile().await).unwrap();
        slow.await
    }
}
