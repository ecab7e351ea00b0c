//! `run`: from manifests to running pods, whole or not at all.

mod flags;
mod object;
mod rollout;
mod workload;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use flags::{Flags, class};
use futures::future::try_join_all;
use object::{KindAndName, Object, Write};
use provreq_client::{Clientset, internal};
use provreq_schema::internal::text::with_causes;
use provreq_workload::Kind;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use workload::{Action, Workload};

use crate::{
    cluster::Cluster,
    input, new_nodes,
    output::{Format, Usage},
    progress::Progress,
    wait::Goal,
};

/// The kinds whose objects must exist before the server accepts an object that refers to them.
const PREREQUISITES: [&str; 6] = [
    "ClusterTrainingRuntime",
    "Namespace",
    "PriorityClass",
    "RuntimeClass",
    "ServiceAccount",
    "TrainingRuntime",
];
/// How long the server and its webhooks may take to notice such an object.
const PREREQUISITE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long withdrawing the requests may take.
const WITHDRAW_TIMEOUT: Duration = Duration::from_secs(20);

struct Run<'a> {
    clients: Clientset,
    flags: &'a Flags,
    input: &'a [Value],
    /// The namespace for the manifests that name none.
    namespace: String,
    progress: Progress,
    /// The kinds and names of the objects other than workloads that have been applied.
    applied: Vec<String>,
    /// The workloads that may have been changed in the cluster. It is empty until all have been planned.
    workloads: Vec<Workload>,
}

pub async fn run(
    cluster: &Cluster,
    files: &[PathBuf],
    flags: &Flags,
    format: Option<Format>,
) -> Result<()> {
    let input: Vec<_> = input::read(files)?
        .into_iter()
        .map(|document| document.into_value())
        .collect();
    ensure!(
        input.iter().any(is_workload),
        "the input holds no workload of a known kind"
    );
    let given = cluster.given_namespace();
    for manifest in &input {
        if let Some(own) = object::namespace_of(manifest)
            && let Some(given) = &given
        {
            ensure!(
                own == given,
                Usage(format!(
                    "{} is in the namespace {own:?}, and not in {given:?}",
                    KindAndName(manifest)
                ))
            );
        }
    }

    let limit = flags.timeout.unwrap_or(Duration::MAX);
    let started = Instant::now();
    let timed_out = || anyhow!("timed out after {}s", limit.as_secs_f32());
    let clients = timeout(limit, cluster.connect())
        .await
        .map_err(|_| timed_out())??;
    let mut run = Run {
        namespace: cluster.namespace(&clients),
        clients,
        flags,
        input: &input,
        progress: Progress::new(format),
        applied: Vec::new(),
        workloads: Vec::new(),
    };
    let result = tokio::select! {
        biased;
        () = interruption() => Err(anyhow!("interrupted")),
        () = sleep(limit.saturating_sub(started.elapsed())) => Err(timed_out()),
        result = run.reach_the_goal() => result,
    };
    if result.is_err() {
        tokio::select! {
            () = run.withdraw() => {}
            () = interruption() => {}
        }
    }
    result
}

impl Run<'_> {
    async fn reach_the_goal(&mut self) -> Result<()> {
        self.check().await?;
        if self.flags.dry_run {
            return Ok(());
        }
        for manifest in self.input.iter().filter(|manifest| !is_workload(manifest)) {
            let done = self
                .retry_for_prerequisites(manifest, async || self.apply(manifest, Write::Real).await)
                .await?;
            self.progress
                .note(format!("{} {done}", KindAndName(manifest)));
            self.applied.push(KindAndName(manifest).to_string());
        }
        let mut workloads = Vec::new();
        for manifest in self.input.iter().filter(|manifest| is_workload(manifest)) {
            let workload = self
                .retry_for_prerequisites(manifest, async || self.plan(manifest).await)
                .await?;
            workloads.push(workload);
        }
        self.workloads = workloads;

        let progress = &self.progress;
        self.for_each(async |workload| workload.prepare(progress).await)
            .await?;
        if self.workloads.len() > 1 {
            self.book_all().await?;
        }
        let goal = self.flags.goal;
        self.for_each(async |workload| {
            let starting = workload.start(&self.clients, goal, progress);
            new_nodes::counting(&self.clients, &workload.query()?, progress, starting).await
        })
        .await?;
        let reached = match goal {
            Goal::Provisioned => "has its room",
            Goal::Running => "is running",
            Goal::Finished => "has finished",
        };
        for workload in &self.workloads {
            progress.note(format!("{} {reached}", workload.kind_and_name()));
        }
        Ok(())
    }

    /// Waits until all workloads are booked at the same time.
    ///
    /// One booking may expire while another is waited for, so this repeats until a round in which none had to wait.
    async fn book_all(&self) -> Result<()> {
        loop {
            let had_to_wait = self
                .for_each(async |workload| workload.book(&self.progress).await)
                .await?;
            if !had_to_wait.contains(&true) {
                return Ok(());
            }
        }
    }

    /// Has the server check the whole input in a dry run, as far as it can before any of it exists.
    async fn check(&self) -> Result<()> {
        let mut problems = Vec::new();
        for manifest in self.input {
            let subject = KindAndName(manifest);
            let outcome = match self.dry_run(manifest).await {
                Ok(outcome) => outcome,
                Err(error) if self.lacks_prerequisite(manifest, &error) => {
                    "can be checked only once the rest exists"
                }
                Err(error) => {
                    problems.push(format!("{subject}: {}", with_causes(error.as_ref())));
                    continue;
                }
            };
            if self.flags.dry_run {
                self.progress.note(format!("{subject} {outcome} (dry run)"));
            }
        }
        if !problems.is_empty() {
            bail!("{}\n  nothing was changed", problems.join("\n  "));
        }
        Ok(())
    }

    /// Says what a real run would do with the manifest.
    async fn dry_run(&self, manifest: &Value) -> Result<&'static str> {
        if !is_workload(manifest) {
            return self.apply(manifest, Write::DryRun).await;
        }
        let workload = self.plan(manifest).await?;
        Ok(match workload.action {
            Action::Create if workload.provision.is_none() => "created, for Kueue to start",
            Action::Create => "created once it has room",
            Action::Unchanged => "unchanged",
            Action::Patch(_) => "configured",
            Action::Replace(_) => "replaced",
        })
    }

    /// Whether the error is because another object of the input does not exist yet.
    fn lacks_prerequisite(&self, manifest: &Value, error: &anyhow::Error) -> bool {
        let message = with_causes(error.as_ref());
        let is_lacking = ["not found", "cannot find the kind", "was found"]
            .iter()
            .any(|phrase| message.contains(phrase));
        let is_needed = |other: &Value| match other["kind"].as_str().unwrap_or_default() {
            "CustomResourceDefinition" => other["spec"]["names"]["kind"] == manifest["kind"],
            kind => PREREQUISITES.contains(&kind) && message.contains(object::name(other)),
        };
        is_lacking && self.input.iter().any(is_needed)
    }

    /// Runs `work`, and retries it for a while if the server has not yet noticed another object of the input.
    async fn retry_for_prerequisites<T>(
        &self,
        manifest: &Value,
        work: impl AsyncFn() -> Result<T>,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            match work().await {
                Err(error)
                    if started.elapsed() < PREREQUISITE_TIMEOUT
                        && self.lacks_prerequisite(manifest, &error) =>
                {
                    sleep(Duration::from_millis(500)).await;
                }
                result => return result.with_context(|| KindAndName(manifest).to_string()),
            }
        }
    }

    async fn apply(&self, manifest: &Value, write: Write) -> Result<&'static str> {
        let object = self.locate(manifest).await?;
        Ok(object.apply(write).await?)
    }

    async fn locate(&self, manifest: &Value) -> Result<Object> {
        Object::locate(
            self.clients.connection().client(),
            manifest,
            &self.namespace,
        )
        .await
    }

    async fn plan(&self, manifest: &Value) -> Result<Workload> {
        let kind = Kind::of(manifest).context("it is not a workload")?;
        Workload::plan(
            &self.clients,
            self.locate(manifest).await?,
            kind,
            self.input,
            self.flags,
        )
        .await
    }

    /// Works on all workloads at once, until one fails.
    async fn for_each<T>(&self, work: impl AsyncFn(&Workload) -> Result<T>) -> Result<Vec<T>> {
        let futures = self.workloads.iter().map(async |workload| {
            let result = work(workload).await;
            result.with_context(|| workload.kind_and_name().to_string())
        });
        try_join_all(futures).await
    }

    /// Deletes the requests that no pod depends on, and says what is left.
    async fn withdraw(&self) {
        let mut left = self.applied.clone();
        let deadline = Instant::now() + WITHDRAW_TIMEOUT;
        for workload in &self.workloads {
            let subject = workload.kind_and_name();
            if let Some(provision) = &workload.provision {
                let failure = match timeout_at(deadline, internal::withdraw(provision)).await {
                    Ok(Ok(())) => None,
                    Ok(Err(error)) => Some(with_causes(&error)),
                    Err(_) => Some("the cluster does not answer".into()),
                };
                if let Some(why) = failure {
                    left.push(format!(
                        "the request of {subject}, which `get` shows ({why})"
                    ));
                }
            }
            match timeout_at(deadline, workload.object.read()).await {
                Ok(Ok(None)) => {}
                Ok(Ok(Some(_))) => left.push(subject.to_string()),
                _ => left.push(format!("perhaps {subject}")),
            }
        }
        if !left.is_empty() {
            self.progress
                .note(format!("Left in the cluster: {}", left.join(", ")));
        } else if !self.workloads.is_empty() {
            self.progress.note("Nothing is left in the cluster.");
        }
    }
}

fn is_workload(manifest: &Value) -> bool {
    Kind::of(manifest).is_some()
}

/// Ends at Ctrl-C, or when the process is told to terminate.
async fn interruption() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
        if let [Ok(mut interrupt), Ok(mut terminate)] = kinds.map(signal) {
            tokio::select! {
                _ = interrupt.recv() => return,
                _ = terminate.recv() => return,
            }
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
