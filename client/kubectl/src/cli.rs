//! The command line.

use std::{
    env,
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use clap::{
    CommandFactory, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};
use provreq_client::{Error, internal};
use provreq_workload::{
    explain::inspect::{Kind, Query},
    lint::review::PlanOptions,
};
use tokio::time::timeout;

use crate::{
    cluster::{Cluster, duration},
    completion, crds,
    explain::{self, Source},
    get::{self, Style},
    input, manifests,
    output::{self, Format, Usage},
    run, subjects,
    table::Columns,
    wait,
};

/// Starts a workload once there is room for all of its pods, and says why one has none. Only run writes to a cluster
#[derive(Parser)]
#[command(
    name = "kubectl-provreq",
    bin_name = "kubectl provreq",
    version,
    args_override_self = true
)]
#[command(after_help = "The exit code is 0, or 1 for findings or a failure, or 2 for bad usage.")]
struct Args {
    #[command(subcommand)]
    command: Command,
    /// How to print; JSON is one object a line, and wide and name are for get
    #[arg(long, short, global = true, value_enum)]
    output: Option<Output>,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Yaml,
    Json,
    Wide,
    Name,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Apply manifests, and start their workloads once there is room for all of their pods
    Run {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        flags: run::Flags,
    },
    /// List requests, buffers or quotas
    Get {
        #[command(flatten)]
        selection: Selection,
        /// Go on to print each change
        #[arg(long, short, conflicts_with = "filename")]
        watch: bool,
        #[command(flatten)]
        flags: get::Flags,
    },
    /// Say why a workload or a request is where it is, and what to do next; `explain jobs` lists all that are not running
    Explain(Selection),
    /// Wait until a request is provisioned or a workload runs, showing its progress
    Wait {
        /// The request or provision, or a workload such as job/NAME
        #[arg(value_name = "WHAT", required = true, num_args = 1..=2)]
        words: Vec<String>,
        /// What to wait for
        #[arg(long = "for", value_enum, default_value = "provisioned")]
        goal: wait::Goal,
        /// How long, as in 90s or 1h30m; 0 looks once
        #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
        timeout: Duration,
    },
    /// Check manifests, each by itself and against the others
    Validate {
        #[command(flatten)]
        files: Files,
        /// Count warnings as errors
        #[arg(long)]
        deny_warnings: bool,
    },
    /// Print the PodTemplates and the request for a workload
    Plan {
        #[command(flatten)]
        files: Files,
        /// Show what run would ask for with this class, and use no config; atomic, check and gke are short names
        #[arg(long, value_parser = run::class)]
        class: Option<String>,
        /// The AdmissionCheck; by default that of the workload's queue, or the one in the input
        #[arg(long, value_name = "NAME")]
        check: Option<String>,
        /// The attempt; by default the first
        #[arg(long, value_name = "N")]
        attempt: Option<NonZeroU32>,
        /// Ask only for the pod sets that use this resource, as in nvidia.com/gpu; may be repeated
        #[arg(long, value_name = "NAME", requires = "class")]
        managed_resource: Vec<String>,
    },
    /// Print manifests with our kinds in another version. Comments are not kept
    Convert {
        #[command(flatten)]
        files: Files,
        /// The version; by default each kind's newest
        #[arg(long, value_name = "VERSION", value_parser = manifests::versions())]
        to: Option<String>,
    },
    /// Print the CRDs of ProvisioningRequest and ProvisioningRequestConfig
    Crds(crds::Flags),
    /// Print a completion script for kubectl-provreq
    Completion { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct Filenames {
    /// A YAML or JSON file, a folder of them, or - for standard input. Except by run, no cluster is then contacted
    #[arg(long, short, value_name = "PATH")]
    filename: Vec<PathBuf>,
    /// Also read the folders within a folder
    #[arg(long, short = 'R')]
    recursive: bool,
}

#[derive(clap::Args)]
struct Files {
    #[command(flatten)]
    flags: Filenames,
    /// The same as --filename
    #[arg(value_name = "PATH", required_unless_present = "filename")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
struct Selection {
    /// KIND, or one or more of NAME or KIND/NAME, or KIND NAME..., where KIND is request, buffer, quota, pod, workload for Kueue's, or a kind of workload such as job; by default all requests
    #[arg(value_name = "WHAT")]
    words: Vec<String>,
    /// Look in every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Keep only the objects with these labels, as in team=ml,tier!=test
    #[arg(long, short = 'l')]
    selector: Option<String>,
    #[command(flatten)]
    files: Filenames,
}

pub async fn run() -> Result<()> {
    let mut words = env::args_os();
    if words.next().is_some_and(|name| {
        Path::new(&name)
            .file_stem()
            .is_some_and(|stem| stem == completion::COMPLETER)
    }) {
        let words: Vec<_> = words.map(|word| word.to_string_lossy().into()).collect();
        return completion::print_candidates(Args::command(), &words);
    }

    let Args {
        command,
        output,
        cluster,
    } = Args::try_parse().unwrap_or_else(|error| with_advice(error).exit());
    match dispatch(command, output, &cluster).await {
        Err(error) => Err(for_this_autoscaler(error, &cluster).await),
        done => done,
    }
}

/// kubectl has more formats, such as jsonpath.
fn with_advice(mut error: clap::Error) -> clap::Error {
    let is_format = error
        .get(ContextKind::InvalidArg)
        .is_some_and(|flag| flag.to_string().starts_with("--output"));
    if is_format && error.kind() == ErrorKind::InvalidValue {
        let advice = "for jsonpath, templates or custom columns, use -o json and pipe it to jq";
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![advice.into()]),
        );
    }
    error
}

/// On Karpenter it is no use to install a CRD that only Cluster Autoscaler reads.
async fn for_this_autoscaler(error: anyhow::Error, cluster: &Cluster) -> anyhow::Error {
    let cause = match error.downcast_ref() {
        Some(Error::NotSynced { source, .. }) => source.as_deref(),
        cause => cause,
    };
    let Some(cause @ Error::CrdNotInstalled { crd, .. }) = cause else {
        return error;
    };
    if !(crd.starts_with("provisioningrequests.") || crd.starts_with("capacityquotas.")) {
        return error;
    }
    let has_karpenter =
        async { anyhow::Ok(internal::has_karpenter(&cluster.connect().await?).await) };
    match timeout(Duration::from_secs(1), has_karpenter).await {
        Ok(Ok(true)) => {
            anyhow!(
                "the cluster has no {crd}, and Karpenter, which has made its nodes, would never act on one"
            )
        }
        _ => anyhow!("{cause}; that helps under Cluster Autoscaler, and not under Karpenter"),
    }
}

async fn dispatch(command: Command, output: Option<Output>, cluster: &Cluster) -> Result<()> {
    let style = match output {
        None => Style::Table(Columns::Usual),
        Some(Output::Wide) => Style::Table(Columns::Wide),
        Some(Output::Name) => Style::Names,
        Some(Output::Yaml) => Style::Data(Format::Yaml),
        Some(Output::Json) => Style::Data(Format::Json),
    };
    let output = match style {
        Style::Data(format) => Some(format),
        _ if output.is_none() || matches!(command, Command::Get { .. }) => None,
        _ => return Err(Usage("-o wide and -o name are only for get".into()).into()),
    };
    let as_manifests = output.unwrap_or(Format::Yaml);
    match command {
        Command::Run { files, flags } => run::run(cluster, &files.expand()?, &flags, output).await,
        Command::Get {
            selection,
            watch,
            flags,
        } => match selection.open(cluster).await? {
            (Source::Cluster(clients), queries) if watch => {
                ensure!(
                    queries.len() == 1,
                    Usage("--watch takes at most one name".into())
                );
                output::until_stdout_closes(get::watch(&clients, &queries[0], style, &flags)).await
            }
            (source, queries) => get::run(&source, &queries, style, &flags).await,
        },
        Command::Explain(selection) => {
            let (source, queries) = selection.open(cluster).await?;
            explain::run(&source, &queries, output).await
        }
        Command::Wait {
            words,
            goal,
            timeout,
        } => {
            let query = words
                .join("/")
                .parse::<Query>()
                .map_err(|error| Usage(error.to_string()))?;
            wait::run(cluster, query, goal, timeout, output).await
        }
        Command::Validate {
            files,
            deny_warnings,
        } => manifests::validate(
            &files.expand()?,
            cluster.given_namespace().as_deref(),
            output,
            deny_warnings,
        ),
        Command::Plan {
            files,
            class,
            check,
            attempt,
            managed_resource,
        } => {
            let mut options = PlanOptions::default();
            options.class = class;
            options.check = check;
            options.managed_resources = managed_resource;
            options.attempt = attempt;
            options.namespace = cluster.given_namespace();
            manifests::plan(&files.expand()?, &options, as_manifests)
        }
        Command::Convert { files, to } => {
            manifests::convert(&files.expand()?, to.as_deref(), as_manifests)
        }
        Command::Crds(flags) => crds::print(&flags, as_manifests),
        Command::Completion { shell } => completion::print_script(shell, Args::command()),
    }
}

impl Files {
    fn expand(self) -> Result<Vec<PathBuf>> {
        input::expand(
            &[self.flags.filename, self.paths].concat(),
            self.flags.recursive,
        )
    }
}

impl Selection {
    async fn open(self, cluster: &Cluster) -> Result<(Source, Vec<Query>)> {
        let selector = self
            .selector
            .as_deref()
            .filter(|selector| !selector.is_empty());
        let mut queries = subjects::queries(&self.words, selector)?;
        let (namespace, source) = if self.files.filename.is_empty() {
            let clients = cluster.connect().await?;
            (Some(cluster.namespace(&clients)), Source::Cluster(clients))
        } else {
            (
                cluster.given_namespace(),
                Source::Files(input::expand(&self.files.filename, self.files.recursive)?),
            )
        };
        for query in queries
            .iter_mut()
            .filter(|query| !self.all_namespaces && query.kind != Kind::Quota)
        {
            query.namespace.clone_from(&namespace);
        }
        Ok((source, queries))
    }
}
