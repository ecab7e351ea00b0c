//! Choosing the cluster as kubectl does.

use std::path::PathBuf;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use provreq_client::{Clientset, Connection};
use provreq_schema::text::Plain;

use crate::output::{self, Usage};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    /// The namespace; by default the context's, or any in files
    #[arg(long, short, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context; by default the current one
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file; by default those in KUBECONFIG, or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Cluster {
    pub async fn connect(&self) -> Result<Clientset> {
        let connection = self.connection().await.context("cannot use the kubeconfig")?;
        Ok(connection.with_warning_handler(|text| output::note(format!("Warning: {}", Plain(text)))).into())
    }

    /// The namespace that was given, or else the context's.
    pub fn namespace(&self, clients: &Clientset) -> String {
        self.namespace.clone().unwrap_or_else(|| clients.connection().client().default_namespace().into())
    }

    async fn connection(&self) -> Result<Connection> {
        let kubeconfig = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Kubeconfig::read_from(path).context(Usage("--kubeconfig".into()))?,
            (None, Some(_)) => Kubeconfig::read()?,
            (None, None) => return Ok(Connection::try_default().await?),
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Ok(Connection::from_kubeconfig(kubeconfig, &options).await?)
    }
}
