//! Serves the generated conversion handler of the Widget API over TLS.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use clap::Parser;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Request, Response, StatusCode,
    body::{Bytes, Incoming},
    header::CONTENT_TYPE,
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use k8s_openapi::{
    ByteString, apiextensions_apiserver::pkg::apis::apiextensions::v1::WebhookClientConfig,
};
use provreq_examples::generated::webhooks::convert_widget;
use tokio::net::TcpListener;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

/// A review holds every object of a list.
const MAX_REVIEW_BYTES: usize = 256 << 20;

/// Serves Widget conversions, and prints the `clientConfig` that reaches them
#[derive(Parser)]
struct Args {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// A PEM certificate chain; by default a self-signed one for the address
    #[arg(long, requires = "key")]
    cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, requires = "cert")]
    key: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let read = |path: PathBuf| {
        std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let (chain, key) = match args.cert.zip(args.key) {
        Some((chain, key)) => (read(chain)?, read(key)?),
        None => {
            let pair = rcgen::generate_simple_self_signed([args.listen.ip().to_string()])?;
            (
                pair.cert.pem().into(),
                pair.signing_key.serialize_pem().into(),
            )
        }
    };
    let certificates = CertificateDer::pem_slice_iter(&chain).collect::<Result<_, _>>()?;
    #[allow(
        deprecated,
        reason = "ring is the provider that kube builds with by default"
    )]
    let tls = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(certificates, PrivateKeyDer::from_pem_slice(&key)?)?;
    let acceptor = TlsAcceptor::from(Arc::new(tls));

    let listener = TcpListener::bind(args.listen)
        .await
        .with_context(|| format!("cannot listen on {}", args.listen))?;
    let url = Some(format!("https://{}/", listener.local_addr()?));
    println!(
        "{}",
        serde_json::to_string(&WebhookClientConfig {
            url,
            ca_bundle: Some(ByteString(chain)),
            service: None
        })?
    );
    loop {
        let handshake = acceptor.accept(listener.accept().await?.0);
        tokio::spawn(async move {
            let serve = async {
                anyhow::Ok(
                    http1::Builder::new()
                        .serve_connection(TokioIo::new(handshake.await?), service_fn(answer))
                        .await?,
                )
            };
            serve
                .await
                .unwrap_or_else(|error| eprintln!("a connection failed: {error:#}"));
        });
    }
}

async fn answer(request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let body = Limited::new(request.into_body(), MAX_REVIEW_BYTES)
        .collect()
        .await
        .map_err(anyhow::Error::from_boxed)?;
    Ok(match serde_json::from_slice(&body.to_bytes()) {
        Ok(review) => Response::builder()
            .header(CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(&convert_widget(review))?.into()),
        Err(error) => Response::builder()
            .status(StatusCode::BAD_REQUEST)
            .body(format!("not a ConversionReview: {error}\n").into()),
    }?)
}
