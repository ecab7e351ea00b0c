//! Choosing between the fake and a real cluster.

use anyhow::Result;
use provreq_client::{Clientset, Connection, fake::FakeCluster};

/// The flag of every example that talks to a cluster.
#[derive(Debug, clap::Args)]
pub struct Target {
    /// Use the current kubeconfig context, and not an in-memory fake
    #[arg(long)]
    pub cluster: bool,
}

impl Target {
    /// Connects and says to what. The fake is returned too, for the example to set up.
    pub async fn connect(&self) -> Result<(Clientset, Option<FakeCluster>)> {
        let (connection, fake) = if self.cluster {
            let config = Connection::infer_config(&Default::default())?;
            eprintln!("Using the cluster at {}", config.cluster_url);
            (Connection::from_config(config)?, None)
        } else {
            eprintln!("Using an in-memory fake cluster; pass --cluster for your current context");
            let fake = FakeCluster::new();
            (Connection::new(fake.client()), Some(fake))
        };
        Ok((
            connection
                .with_warning_handler(|text| eprintln!("Warning: {text}"))
                .into(),
            fake,
        ))
    }
}
