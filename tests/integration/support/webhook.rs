//! Webhooks on loopback.

use std::{convert::Infallible, future, sync::Arc};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::ring, pki_types::PrivateKeyDer},
};

use super::{Cluster, shared};

#[derive(Clone, Copy, Debug)]
pub enum Trouble {
    Hangs,
    Refuses(u16),
}

/// For a server on loopback, with its own certificate as PEM.
pub fn acceptor() -> (TlsAcceptor, String) {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(pair.signing_key.serialize_der().into());
    #[allow(
        deprecated,
        reason = "ring is the provider that kube builds with by default"
    )]
    let tls = ServerConfig::builder_with_provider(ring::default_provider().into());
    let tls = tls
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let tls = tls.with_single_cert(vec![pair.cert.der().clone()], key);
    (TlsAcceptor::from(Arc::new(tls.unwrap())), pair.cert.pem())
}

/// Answers each review over TLS, or hangs where `reply` gives nothing. Returns its `clientConfig`.
pub async fn serve(reply: impl Fn(Value) -> Option<Value> + Clone + Send + 'static) -> Value {
    let (acceptor, certificate) = acceptor();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let Ok(stream) = acceptor.accept(socket).await else {
                continue;
            };
            let reply = reply.clone();
            let service = service_fn(move |request| answer(request, reply.clone()));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    json!({ "url": url, "caBundle": ByteString(certificate.into()) })
}

/// Has the shared server ask an admission webhook that is in trouble about each new pod of the cluster's namespace.
pub async fn for_pods(cluster: &Cluster, trouble: Trouble) {
    let refuse = move |mut review: Value| {
        let Trouble::Refuses(code) = trouble else {
            return None;
        };
        let status = json!({ "code": code, "message": "busy" });
        review["response"] =
            json!({ "uid": review["request"]["uid"], "allowed": false, "status": status });
        Some(review)
    };
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": { "name": cluster.namespace },
        "webhooks": [{
            "name": "troubled.example.com",
            "clientConfig": serve(refuse).await,
            "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"] }],
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": cluster.namespace } },
            "timeoutSeconds": 30,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    });
    shared()
        .kubectl(&["create", "-f", "-"], configuration.to_string())
        .unwrap();
}

async fn answer(
    request: http::Request<Incoming>,
    reply: impl Fn(Value) -> Option<Value>,
) -> Result<http::Response<Full<Bytes>>, Infallible> {
    let body = request.collect().await.unwrap().to_bytes();
    let Some(review) = reply(serde_json::from_slice(&body).unwrap()) else {
        return future::pending().await;
    };
    let response = http::Response::builder().header("content-type", "application/json");
    Ok(response.body(review.to_string().into()).unwrap())
}
