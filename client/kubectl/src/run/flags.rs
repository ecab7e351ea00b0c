//! The flags of `run`.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use provreq_api::classes;
use provreq_client::provision::{Alternative, Provision};

use crate::{cluster::duration, wait::Goal};

#[derive(clap::Args)]
pub struct Flags {
    /// The provisioning class; atomic, check and gke are short names
    #[arg(long, default_value = "atomic", value_parser = class)]
    class: String,
    /// A parameter of the request; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    parameter: Vec<(String, String)>,
    /// Ask only for the pod sets that use this resource, as in nvidia.com/gpu; may be repeated
    #[arg(long, value_name = "NAME")]
    managed_resource: Vec<String>,
    /// The node labels to try next, if there is no room as the workload is written; may be repeated, best first
    #[arg(long, value_name = "KEY=VALUE,...", value_parser = Fallback::parse)]
    fallback: Vec<Fallback>,
    /// How long to try each choice of nodes before the next
    #[arg(long, value_name = "DURATION", requires = "fallback", value_parser = duration)]
    fallback_after: Option<Duration>,
    /// When to return; with provisioned, once the workloads have their room and are started
    #[arg(long = "for", value_enum, default_value = "running")]
    pub(super) goal: Goal,
    /// How long, as in 90s or 1h30m; by default for ever
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(super) timeout: Option<Duration>,
    /// Delete a workload that has ended or cannot be changed, and start it again
    #[arg(long)]
    pub(super) replace: bool,
    /// Only check the input with the server, and say what would be done
    #[arg(long)]
    pub(super) dry_run: bool,
}

#[derive(Clone)]
struct Fallback {
    written: String,
    node_selector: Vec<(String, String)>,
}

impl Fallback {
    fn parse(text: &str) -> Result<Self> {
        Ok(Self {
            written: text.into(),
            node_selector: text.split(',').map(pair).collect::<Result<_>>()?,
        })
    }
}

impl Flags {
    /// Sets the provision's class, parameters, managed resources and alternatives from the flags.
    pub(super) fn configure(&self, provision: Provision) -> Provision {
        let mut provision = provision.class(&self.class);
        for (key, value) in &self.parameter {
            provision = provision.parameter(key, value);
        }
        for resource in &self.managed_resource {
            provision = provision.managed_resource(resource);
        }
        if self.fallback.is_empty() {
            return provision;
        }
        provision = provision.alternative(self.alternative("as written"));
        for fallback in &self.fallback {
            let mut alternative = self.alternative(&fallback.written);
            for (key, value) in &fallback.node_selector {
                alternative = alternative.node_selector(key, value);
            }
            provision = provision.alternative(alternative);
        }
        provision
    }

    fn alternative(&self, name: &str) -> Alternative {
        let alternative = Alternative::new(name);
        match self.fallback_after {
            Some(timeout) => alternative.patience(timeout),
            None => alternative,
        }
    }
}

/// Expands the short name of a class. Any other name is returned as it is.
pub fn class(name: &str) -> Result<String, Infallible> {
    let whole = match name {
        "atomic" => classes::BEST_EFFORT_ATOMIC_SCALE_UP,
        "check" => classes::CHECK_CAPACITY,
        "gke" => classes::GKE_QUEUED_PROVISIONING,
        other => other,
    };
    Ok(whole.into())
}

fn pair(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, value) = pair.context("it has to be KEY=VALUE")?;
    Ok((key.into(), value.into()))
}
