//! An HTTP proxy on loopback that damages lists and watches.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

const EXPIRED: &str =
    r#"{"kind":"Status","status":"Failure","reason":"Expired","code":410,"message":"too old"}"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Damage {
    None,
    CutList,
    CutWatch,
    Stall,
    ExpireAtStart,
    ExpireInStream,
}

/// Chooses the damage for a watch, or for any other call.
type Chooser = Box<dyn FnMut(bool) -> Damage + Send>;

pub struct Proxy {
    pub client: kube::Client,
    state: Arc<Mutex<State>>,
}

struct State {
    choose: Chooser,
    done: HashMap<Damage, usize>,
}

impl Proxy {
    pub async fn start(
        upstream: kube::Client,
        choose: impl FnMut(bool) -> Damage + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(
            format!("http://{}", listener.local_addr().unwrap())
                .parse()
                .unwrap(),
        );
        let state = Arc::new(Mutex::new(State {
            choose: Box::new(choose),
            done: HashMap::new(),
        }));
        let shared = state.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let upstream = upstream.clone();
                let state = shared.clone();
                let service =
                    service_fn(move |request| forward(upstream.clone(), state.clone(), request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        });
        Self {
            client: config.try_into().unwrap(),
            state,
        }
    }

    pub fn count(&self, damage: Damage) -> usize {
        self.state
            .lock()
            .unwrap()
            .done
            .get(&damage)
            .copied()
            .unwrap_or(0)
    }

    pub fn heal(&self) {
        self.state.lock().unwrap().choose = Box::new(|_| Damage::None);
    }
}

type Body = StreamBody<stream::BoxStream<'static, io::Result<Frame<Bytes>>>>;

async fn forward(
    upstream: kube::Client,
    state: Arc<Mutex<State>>,
    request: http::Request<Incoming>,
) -> io::Result<http::Response<Body>> {
    let is_watch = request
        .uri()
        .query()
        .is_some_and(|query| query.contains("watch=true"));
    let damage = {
        let state = &mut *state.lock().unwrap();
        let damage = (state.choose)(is_watch);
        *state.done.entry(damage).or_default() += 1;

        damage
    };
    let (mut head, body) = request.into_parts();
    head.headers.remove("host");
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let (mut head, body) = upstream
        .send(http::Request::from_parts(head, body.into()))
        .await
        .map_err(io::Error::other)?
        .into_parts();
    head.headers.remove("content-length");

    let chunks = body.into_data_stream().map_err(io::Error::other);
    let text = |text: String| stream::iter([Ok(Bytes::from(text))]);
    let moment = || tokio::time::sleep(Duration::from_millis(300));
    let cut = || stream::once(moment()).map(|()| Err(io::ErrorKind::ConnectionReset.into()));
    let chunks = match damage {
        Damage::None => chunks.boxed(),
        Damage::CutList => chunks
            .take(1)
            .map_ok(|chunk| chunk.slice(..chunk.len() * 2 / 3))
            .boxed(),
        Damage::CutWatch => chunks
            .take_until(moment())
            .chain(text(r#"{"type":"DELETED","obj"#.into()))
            .chain(cut())
            .boxed(),
        Damage::Stall => chunks.take_until(moment()).chain(stream::pending()).boxed(),
        Damage::ExpireInStream => {
            text(format!("{{\"type\":\"ERROR\",\"object\":{EXPIRED}}}\n")).boxed()
        }
        Damage::ExpireAtStart => {
            head.status = http::StatusCode::GONE;
            text(EXPIRED.into()).boxed()
        }
    };
    Ok(http::Response::from_parts(
        head,
        StreamBody::new(chunks.map_ok(Frame::data).boxed()),
    ))
}
