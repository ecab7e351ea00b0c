//! Choosing the cluster as kubectl does.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::SignedDuration;
use kube::config::KubeConfigOptions;
use provreq_client::{
    Clientset,
    internal::{Flags, sign_in, with_call_log},
};
use provreq_schema::internal::text::Plain;
use tokio::sync::OnceCell;

use crate::output::{self, Usage};

/// From this level on, kubectl shows each call.
const CALLS_LEVEL: u8 = 6;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    /// The namespace; by default the context's, or any in files
    #[arg(long, short, global = true)]
    namespace: Option<String>,
    /// The kubeconfig context; by default the current one
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file; by default those in KUBECONFIG, or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The kubeconfig cluster, in place of the context's
    #[arg(long, global = true)]
    cluster: Option<String>,
    /// The kubeconfig user, in place of the context's
    #[arg(long, global = true)]
    user: Option<String>,
    /// The API server, in place of the cluster's
    #[arg(long, short, global = true, value_name = "URL")]
    server: Option<String>,
    /// The certificates to verify the server with
    #[arg(long, global = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// Do not verify the server
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
    /// A bearer token, in place of the user's
    #[arg(long, global = true)]
    token: Option<String>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// Act as a member of this group; may be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// How long the server may stay silent in one call; by default 30s, and 0 is for ever
    #[arg(long, global = true, value_name = "DURATION", value_parser = seconds_or_duration)]
    request_timeout: Option<Duration>,
    /// From 6 on, print each call
    #[arg(long = "v", short = 'v', global = true, value_name = "LEVEL")]
    verbosity: Option<u8>,
    /// One connection serves the whole command, so that a credential plugin runs once.
    #[arg(skip)]
    clients: OnceCell<Clientset>,
}

impl Cluster {
    pub async fn connect(&self) -> Result<Clientset> {
        self.clients
            .get_or_try_init(|| self.sign_in())
            .await
            .cloned()
    }

    pub fn given_namespace(&self) -> Option<String> {
        given(&self.namespace)
    }

    /// The namespace that was given, or else the context's.
    pub fn namespace(&self, clients: &Clientset) -> String {
        self.given_namespace()
            .unwrap_or_else(|| clients.connection().client().default_namespace().into())
    }

    async fn sign_in(&self) -> Result<Clientset> {
        let flags = self.flags();
        if let Some(path) = &flags.kubeconfig {
            path.metadata()
                .with_context(|| Usage(format!("--kubeconfig: cannot read {}", path.display())))?;
        }
        let connection = async { sign_in(flags.config()?).await };
        let mut connection = connection.await.context("cannot use the kubeconfig")?;
        if let Some(timeout) = self.request_timeout {
            let timeout = if timeout.is_zero() {
                Duration::MAX
            } else {
                timeout
            };
            connection = connection.with_timeout(timeout);
        }
        if self.verbosity >= Some(CALLS_LEVEL) {
            connection = with_call_log(connection, |line| output::note(Plain(line)));
        }
        let connection = connection
            .with_warning_handler(|text| output::note(format!("Warning: {}", Plain(text))));
        Ok(connection.into())
    }

    fn flags(&self) -> Flags {
        Flags {
            kubeconfig: given(&self.kubeconfig).map(Into::into),
            names: KubeConfigOptions {
                context: given(&self.context),
                cluster: given(&self.cluster),
                user: given(&self.user),
            },
            server: given(&self.server),
            certificate_authority: given(&self.certificate_authority),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify == Some(true),
            token: given(&self.token),
            as_user: given(&self.as_user),
            as_groups: self.as_group.clone(),
        }
    }
}

/// Scripts pass an unset variable as an empty value, which kubectl ignores.
fn given(flag: &Option<String>) -> Option<String> {
    flag.clone().filter(|value| !value.is_empty())
}

pub fn duration(text: &str) -> Result<Duration> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    Ok(text.parse::<SignedDuration>()?.try_into()?)
}

fn seconds_or_duration(text: &str) -> Result<Duration> {
    match text.parse() {
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => duration(text),
    }
}
