//! Building a client with the current credentials.

use std::{env, fs, io, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderValue, header::USER_AGENT, uri::Scheme};
use jiff::{SignedDuration, Timestamp};
use kube::{
    Client, Config,
    client::AuthError,
    config::{AuthInfo, ExecConfig},
};

use super::{
    plugin::{self, Secret},
    proxy::with_scheme,
};
use crate::clock;

/// How often credentials are read from their files.
const FILE_INTERVAL: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct Issuer {
    /// It names neither a token file nor a plugin.
    config: Config,
    source: Option<Source>,
}

enum Source {
    Files {
        token: Option<String>,
        /// The paths of the certificate and of its key.
        certificate: Option<(String, String)>,
    },
    Plugin(Box<ExecConfig>),
}

pub(super) struct Session {
    pub client: Client,
    /// The credentials that the client uses in place of the config's own.
    pub secret: Secret,
    pub expires_at: Option<Timestamp>,
}

impl Source {
    /// Takes the token file and the plugin out of the config, and returns the source to renew from.
    ///
    /// kube would prefer a `token` to the file that is meant to replace it, and would run a plugin even beside a certificate.
    fn take(user: &mut AuthInfo) -> Option<Self> {
        let mut token = user.token_file.take();
        let plugin = user.exec.take();
        if user.auth_provider.is_some() {
            token = None;
        }
        let is_inline = user.client_certificate_data.is_some() || user.client_key_data.is_some();
        let certificate = match (&user.client_certificate, &user.client_key) {
            (Some(certificate), Some(key)) if !is_inline => {
                Some((certificate.clone(), key.clone()))
            }
            _ => None,
        };
        if token.is_some() || certificate.is_some() {
            return Some(Self::Files { token, certificate });
        }
        let has_other_credentials = user.token.is_some()
            || user.password.is_some()
            || user.auth_provider.is_some()
            || user.client_certificate.is_some()
            || user.client_certificate_data.is_some();
        if has_other_credentials {
            return None;
        }
        plugin.map(|plugin| Self::Plugin(plugin.into()))
    }
}

impl Issuer {
    pub fn new(mut config: Config) -> kube::Result<Self> {
        config.cluster_url = with_scheme(config.cluster_url);
        if config.cluster_url.host().is_none_or(str::is_empty) {
            return Err(invalid_config(format!(
                "the server {} has no host",
                config.cluster_url
            )));
        }
        if config.cluster_url.scheme() != Some(&Scheme::HTTPS) {
            // kube would send the credentials in clear.
            let user = config.auth_info;
            config.auth_info = AuthInfo {
                impersonate: user.impersonate,
                impersonate_uid: user.impersonate_uid,
                impersonate_groups: user.impersonate_groups,
                impersonate_user_extra: user.impersonate_user_extra,
                ..Default::default()
            };
        } else if config.accept_invalid_certs
            && (config.root_cert.is_some() || config.root_cert_file.is_some())
        {
            // kube would ignore the authority, and send the credentials to any server.
            return Err(invalid_config("insecure-skip-tls-verify cannot be set beside a certificate authority; remove one of them".into()));
        }
        // kube sends none, and the server then calls the field manager "unknown".
        if !config.headers.iter().any(|(name, _)| name == USER_AGENT) {
            config.headers.push((USER_AGENT, user_agent()));
        }
        let source = Source::take(&mut config.auth_info);
        Ok(Self { config, source })
    }

    pub fn can_renew(&self) -> bool {
        self.source.is_some()
    }

    /// Blocks while a plugin runs.
    pub fn session(&self, previous: Option<&Session>) -> kube::Result<Session> {
        match &self.source {
            None => self.session_with(Secret::default(), None, previous),
            Some(Source::Plugin(plugin)) => {
                let issued = plugin::run(plugin, plugin::TIME_LIMIT).map_err(kube::Error::Auth)?;
                self.session_with(issued.secret, issued.expiration_timestamp, previous)
            }
            Some(Source::Files { token, certificate }) => {
                let expires_at = clock::now().checked_add(FILE_INTERVAL).ok();
                let mut secret = Secret::default();
                if let Some(path) = token {
                    secret.token = self.read_token(path, previous)?;
                }
                // Where these fail, kube reads the files itself and says why it cannot.
                if let Some((certificate, key)) = certificate {
                    secret.client_certificate_data = fs::read_to_string(certificate).ok();
                    secret.client_key_data = fs::read_to_string(key).ok();
                }
                let session = self.session_with(secret, expires_at, previous);
                // A certificate and its key are not replaced at the same instant, so they may not match yet.
                if session.is_err()
                    && let Some(previous) = previous
                {
                    return self.session_with(previous.secret.clone(), expires_at, Some(previous));
                }
                session
            }
        }
    }

    fn session_with(
        &self,
        secret: Secret,
        expires_at: Option<Timestamp>,
        previous: Option<&Session>,
    ) -> kube::Result<Session> {
        let client = match previous {
            Some(previous) if previous.secret == secret => previous.client.clone(),
            _ => self.client(secret.clone())?,
        };
        Ok(Session {
            client,
            secret,
            expires_at,
        })
    }

    /// While the file is missing or empty, the last token stays in use.
    fn read_token(&self, path: &str, previous: Option<&Session>) -> kube::Result<Option<String>> {
        // kube sends the final newline along.
        let error = match fs::read_to_string(path) {
            Ok(text) if !text.trim().is_empty() => return Ok(Some(text.trim().into())),
            Ok(_) => io::Error::new(io::ErrorKind::InvalidData, "the file is empty"),
            Err(error) => error,
        };
        match previous {
            Some(previous) => Ok(previous.secret.token.clone()),
            None if self.config.auth_info.token.is_some() => Ok(None),
            None => Err(kube::Error::Auth(AuthError::ReadTokenFile(
                error,
                path.into(),
            ))),
        }
    }

    fn client(&self, secret: Secret) -> kube::Result<Client> {
        let mut config = self.config.clone();
        let user = &mut config.auth_info;
        if let Some(token) = secret.token
            && !token.is_empty()
        {
            user.token = Some(token.into());
        }
        if let Some(certificate) = secret.client_certificate_data
            && let Some(key) = secret.client_key_data
            && !certificate.is_empty()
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

/// The server uses the part before the first slash as the field manager. As in client-go, that is the program's name.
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

fn invalid_config(reason: String) -> kube::Error {
    kube::Error::Service(reason.into())
}
