//! A client whose credentials stay fresh.
//!
//! kube never renews a certificate or a token without an expiry, and renews nothing after a 401. So it is given only
//! fixed credentials, and a new client is built when they change.

use std::{env, fs, path::Path, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderValue, Request, Response, StatusCode, header::USER_AGENT};
use jiff::{SignedDuration, Timestamp};
use kube::{
    Client, Config,
    client::{AuthError, Body},
    config::{AuthInfo, ExecConfig},
};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{
    plugin::{self, Issued, Secret},
    proxy::with_scheme,
};
use crate::clock;

/// How often a token file is read.
const FILE_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

/// Sends calls with the latest credentials.
#[derive(Clone)]
pub(crate) struct Credentials {
    issuer: Arc<Issuer>,
    /// Locked during a renewal, so that one serves all the calls that need it.
    latest: Arc<Mutex<Arc<Session>>>,
}

struct Issuer {
    /// It names neither a token file nor a plugin.
    config: Config,
    source: Option<Source>,
}

enum Source {
    File(String),
    Plugin(Box<ExecConfig>),
}

struct Session {
    client: Client,
    /// `None` if they are the config's own.
    secret: Option<Secret>,
    until: Option<Timestamp>,
}

impl Credentials {
    /// Blocks while a plugin runs.
    pub fn new(mut config: Config) -> kube::Result<Self> {
        if config.cluster_url.scheme().is_none() {
            // kubectl takes it for plain HTTP, and sends no credentials over that.
            config.cluster_url = with_scheme(config.cluster_url);
            let AuthInfo {
                impersonate,
                impersonate_groups,
                ..
            } = config.auth_info;
            config.auth_info = AuthInfo {
                impersonate,
                impersonate_groups,
                ..Default::default()
            };
        }
        if config.cluster_url.host().is_none_or(str::is_empty) {
            return Err(kube::Error::Service(
                format!("the server {} has no host", config.cluster_url).into(),
            ));
        }
        // kube sends none, and the server then calls the field manager "unknown".
        if !config.headers.iter().any(|(name, _)| name == USER_AGENT) {
            config.headers.push((USER_AGENT, user_agent()));
        }
        let source = Source::take(&mut config.auth_info);
        let issuer = Issuer { config, source };
        Ok(Self {
            latest: Arc::new(Mutex::new(issuer.session(None)?.into())),
            issuer: issuer.into(),
        })
    }

    /// A call that is refused with 401 is sent once more, if renewing gives other credentials.
    pub async fn send(&self, request: Request<Body>) -> kube::Result<Response<Body>> {
        let has_expired =
            |session: &Arc<Session>| session.until.is_some_and(|until| until <= clock::now());
        let used = self.renewed_if(has_expired).await?;
        let (head, body) = request.into_parts();
        let copy = self.issuer.source.as_ref().and_then(|_| body.try_clone());
        let response = used
            .client
            .send(Request::from_parts(head.clone(), body))
            .await?;
        if response.status() != StatusCode::UNAUTHORIZED || self.issuer.source.is_none() {
            return Ok(response);
        }
        let renewed = self.renewed_if(|latest| Arc::ptr_eq(latest, &used)).await?;
        match copy.filter(|_| renewed.secret != used.secret) {
            Some(body) => renewed.client.send(Request::from_parts(head, body)).await,
            None => Ok(response),
        }
    }

    async fn renewed_if(
        &self,
        is_stale: impl Fn(&Arc<Session>) -> bool,
    ) -> kube::Result<Arc<Session>> {
        let mut latest = self.latest.clone().lock_owned().await;
        if !is_stale(&latest) {
            return Ok(latest.clone());
        }
        // It goes on if the call times out, so that a slow login is not begun again and again.
        let issuer = self.issuer.clone();
        let renewal = spawn_blocking(move || {
            *latest = issuer.session(Some(&latest))?.into();
            Ok(latest.clone())
        });
        renewal
            .await
            .map_err(|error| kube::Error::Service(error.into()))?
    }
}

impl Source {
    /// kube prefers a `token` to the file that is meant to replace it, and runs a plugin beside a certificate.
    fn take(user: &mut AuthInfo) -> Option<Self> {
        let (file, plugin) = (user.token_file.take(), user.exec.take());
        let has_certificate =
            user.client_certificate.is_some() || user.client_certificate_data.is_some();
        let needs_plugin = user.token.is_none() && user.password.is_none() && !has_certificate;
        let source = file.map(Self::File).or(plugin
            .filter(|_| needs_plugin)
            .map(|it| Self::Plugin(it.into())));
        source.filter(|_| user.auth_provider.is_none())
    }
}

impl Issuer {
    fn session(&self, earlier: Option<&Session>) -> kube::Result<Session> {
        let (secret, until) = match &self.source {
            None => (None, None),
            Some(Source::File(path)) => (
                self.read(path, earlier)?,
                clock::now().checked_add(FILE_INTERVAL).ok(),
            ),
            Some(Source::Plugin(plugin)) => {
                let Issued {
                    secret,
                    expiration_timestamp,
                } = plugin::run(plugin).map_err(kube::Error::Auth)?;
                (Some(secret), expiration_timestamp)
            }
        };
        let client = match earlier.filter(|earlier| earlier.secret == secret) {
            Some(earlier) => earlier.client.clone(),
            None => self.client(secret.clone().unwrap_or_default())?,
        };
        Ok(Session {
            client,
            secret,
            until,
        })
    }

    /// While the file is missing or empty, the last token stays in use.
    fn read(&self, path: &str, earlier: Option<&Session>) -> kube::Result<Option<Secret>> {
        // kube sends the final newline along.
        match (
            fs::read_to_string(path).map(|text| text.trim().to_owned()),
            earlier,
        ) {
            (Ok(token), _) if !token.is_empty() => Ok(Some(Secret {
                token: Some(token),
                ..Default::default()
            })),
            (_, Some(earlier)) => Ok(earlier.secret.clone()),
            (Err(error), None) if self.config.auth_info.token.is_none() => Err(kube::Error::Auth(
                AuthError::ReadTokenFile(error, path.into()),
            )),
            (_, None) => Ok(None),
        }
    }

    fn client(&self, secret: Secret) -> kube::Result<Client> {
        let mut config = self.config.clone();
        let user = &mut config.auth_info;
        if let Some(token) = secret.token.filter(|token| !token.is_empty()) {
            user.token = Some(token.into());
        }
        if let Some((certificate, key)) = secret.client_certificate_data.zip(secret.client_key_data)
        {
            user.client_certificate_data = Some(STANDARD.encode(certificate));
            user.client_key_data = Some(STANDARD.encode(key).into());
        }
        // kube panics on a token that cannot be a header.
        let fields = serde_json::to_value(&*user).map_err(kube::Error::SerdeError)?;
        if let Some(Err(error)) = fields["token"].as_str().map(HeaderValue::from_str) {
            return Err(kube::Error::Auth(AuthError::InvalidBearerToken(error)));
        }
        Client::try_from(config)
    }
}

/// The server takes what is before the first slash for the field manager, which is the program's name as in Go.
fn user_agent() -> HeaderValue {
    const LIBRARY: &str = concat!("provreq/", env!("CARGO_PKG_VERSION"));
    let path = env::args_os().next().unwrap_or_default();
    let program = Path::new(&path)
        .file_stem()
        .and_then(|name| name.to_str())
        .unwrap_or("provreq");
    let agent = format!(
        "{program}/v0 ({}/{}) {LIBRARY}",
        env::consts::OS,
        env::consts::ARCH
    );
    agent
        .try_into()
        .unwrap_or(HeaderValue::from_static(LIBRARY))
}
