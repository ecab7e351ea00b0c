//! `wait`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use futures::StreamExt;
use provreq_client::{
    Clientset,
    internal::{Depth, Grace, gather},
};
use provreq_schema::internal::text::{Plain, with_causes};
use provreq_workload::{
    explain::inspect::{Dump, Kind, Query, Report},
    internal::{Readiness, is_on_a_request, marks::PARENT_LABEL, pod_tally, readiness},
};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    cluster::Cluster,
    explain::{self, Source},
    get, new_nodes,
    output::{self, Format, Usage},
    progress::{Progress, Step},
};

/// How often a workload is polled. A change to its request triggers a poll at once.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How often a request is polled even though it is being watched.
const RESYNC_INTERVAL: Duration = Duration::from_secs(30);
/// How long a provision has to create a request again after deleting it.
const RECREATE_GRACE: Duration = Duration::from_secs(10);
/// How long after the timeout the first poll or the final explanation may still take.
const TIMEOUT_GRACE: Duration = Duration::from_secs(4);

/// What to wait for.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Goal {
    /// It has its booking, has its nodes already, or needs no request
    Provisioned,
    /// All pods that the workload wants are ready, or it has finished
    Running,
    /// The workload has done its work; if it fails, so does this command
    Finished,
}

#[derive(PartialEq)]
enum Outcome {
    Reached,
    Failed,
    Deleted,
}

pub async fn run(
    cluster: &Cluster,
    mut query: Query,
    goal: Goal,
    limit: Duration,
    format: Option<Format>,
) -> Result<()> {
    ensure!(
        !matches!(query.kind, Kind::Buffer | Kind::Quota),
        Usage("only a request or a workload can be waited for".into())
    );
    ensure!(
        goal == Goal::Provisioned || query.kind != Kind::Request,
        Usage("only a workload can be running or finished; name one, as in job/NAME".into())
    );
    let start = Instant::now();
    let remaining = |grace| limit.saturating_add(grace).saturating_sub(start.elapsed());
    let seconds = limit.as_secs_f32();
    let no_answer = |_| anyhow!("timed out after {seconds}s, with no answer from the cluster");

    let clients = &timeout(remaining(TIMEOUT_GRACE), cluster.connect())
        .await
        .map_err(no_answer)??;
    query.namespace = Some(cluster.namespace(clients));
    let query = &query;
    let progress = Progress::new(format);
    let mut wait = Wait::new(clients, query, goal, &progress);
    let mut outcome = timeout(remaining(TIMEOUT_GRACE), wait.poll())
        .await
        .map_err(no_answer)??;
    ensure!(
        wait.last.is_some(),
        explain::nothing_found(&Source::Cluster(clients.clone()), query)
    );
    if outcome.is_none() {
        let waiting = new_nodes::counting(clients, query, &progress, wait.until_done());
        if let Ok(result) = timeout(remaining(Duration::ZERO), waiting).await {
            outcome = Some(result?);
        }
    }
    let mut reports = Vec::from_iter(wait.last);
    drop(progress);
    // After a success the state is not read again, since a controller may have released the request by now.
    if outcome != Some(Outcome::Reached) {
        let time_left = remaining(TIMEOUT_GRACE).min(TIMEOUT_GRACE);
        match timeout(time_left, clients.gather(query)).await {
            Ok(Ok(dump)) => reports = dump.explain(query, clients.connection().now()),
            Ok(Err(error)) => output::note(format!(
                "Warning: this is as last seen: {}",
                Plain(with_causes(&error))
            )),
            Err(_) => {
                output::note("Warning: this is as last seen, since the cluster is slow to answer")
            }
        }
    }
    // A failed wait decides the exit code, even if the output was closed.
    let printed = explain::print(&reports, format);
    if reports
        .iter()
        .any(|report| goal.outcome_of(report) == Some(Outcome::Reached))
    {
        return printed;
    }
    match outcome {
        Some(Outcome::Failed) => {
            bail!("it has failed or has ended without capacity, and nothing will try again")
        }
        Some(Outcome::Deleted) if query.kind == Kind::Request => bail!("the request was deleted"),
        Some(Outcome::Deleted) => bail!("the workload was deleted"),
        Some(Outcome::Reached) | None => bail!("timed out after {seconds}s"),
    }
}

/// Follows a workload that exists until it has reached the goal.
pub async fn follow(
    clients: &Clientset,
    query: &Query,
    goal: Goal,
    progress: &Progress,
) -> Result<()> {
    let mut wait = Wait::new(clients, query, goal, progress);
    let outcome = match wait.poll().await {
        Ok(Some(outcome)) => outcome,
        Err(error) if !error.is_transient() => return Err(error.into()),
        Ok(None) | Err(_) => wait.until_done().await?,
    };
    match (outcome, wait.last) {
        (Outcome::Reached, _) => Ok(()),
        (Outcome::Failed, Some(report)) => bail!("{}", report.findings[0].with_details()),
        _ => bail!("it was deleted"),
    }
}

impl Goal {
    fn outcome_of(self, report: &Report) -> Option<Outcome> {
        match (readiness(report), self) {
            (Readiness::Finished, _)
            | (Readiness::Running, Self::Provisioned | Self::Running)
            | (Readiness::Provisioned, Self::Provisioned) => Some(Outcome::Reached),
            (Readiness::Failed, _) => Some(Outcome::Failed),
            (Readiness::Waiting | Readiness::Provisioned | Readiness::Running, _) => None,
        }
    }
}

struct Wait<'a> {
    clients: &'a Clientset,
    query: &'a Query,
    goal: Goal,
    progress: &'a Progress,
    last: Option<Report>,
    unread: get::Unread,
    /// `None` unless the last request was one that its provision may make again.
    recreate_deadline: Option<Instant>,
    grace: Grace,
}

impl<'a> Wait<'a> {
    fn new(clients: &'a Clientset, query: &'a Query, goal: Goal, progress: &'a Progress) -> Self {
        Self {
            clients,
            query,
            goal,
            progress,
            last: None,
            unread: get::Unread::default(),
            recreate_deadline: None,
            grace: Grace::default(),
        }
    }

    async fn until_done(&mut self) -> Result<Outcome> {
        let mut watched = None;
        let mut has_last_poll_failed = false;
        let mut changes = futures::stream::pending().boxed();
        loop {
            let request = match &self.last {
                Some(report) if is_on_a_request(report) => Some(report.name.clone()),
                _ => None,
            };
            if request.is_some() && request != watched {
                let mut by_name = Query::default();
                by_name.namespace.clone_from(&self.query.namespace);
                by_name.name.clone_from(&request);
                changes = self.clients.follow(&by_name).fuse().boxed();
            }
            watched = request;
            // The watch shows every change only if the user asked about that request itself.
            let is_fully_watched =
                watched.is_some() && watched == self.query.name && self.query.kind == Kind::Request;
            let interval =
                if is_fully_watched && self.recreate_deadline.is_none() && !has_last_poll_failed {
                    RESYNC_INTERVAL
                } else {
                    POLL_INTERVAL
                };
            tokio::select! {
                Some(change) = changes.next() => {
                    if self.shows_success(&change?) {
                        return Ok(Outcome::Reached);
                    }
                }
                () = sleep(interval) => {}
            }
            match self.poll().await {
                Ok(Some(outcome)) => return Ok(outcome),
                Ok(None) => has_last_poll_failed = false,
                Err(error) if self.grace.should_retry(&error) => has_last_poll_failed = true,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Whether a watch event already shows success. It has to be used, since the booking may be released
    /// before the next poll. For a workload, the state of its request alone is not enough.
    fn shows_success(&mut self, change: &Dump) -> bool {
        self.unread.report(change);
        if self.query.kind != Kind::Request {
            return false;
        }
        let reports = change.explain(&Query::default(), self.clients.connection().now());
        let Some(report) = reports
            .into_iter()
            .find(|report| readiness(report) == Readiness::Provisioned)
        else {
            return false;
        };
        self.last = Some(report);
        true
    }

    fn step(&self, report: &Report) -> Step {
        let stage = match readiness(report) {
            Readiness::Waiting | Readiness::Failed => "waiting",
            Readiness::Provisioned => "starting",
            Readiness::Running | Readiness::Finished => "running",
        };
        let finding = report.findings[0].with_details();
        let message = if is_on_a_request(report) {
            format!("{}: {}: {finding}", report.name, report.phase)
        } else {
            finding
        };
        Step {
            subject: self.query.name.clone().unwrap_or_default(),
            stage: stage.into(),
            pods: pod_tally(report),
            message,
        }
    }

    /// Reads the state and shows what has changed. Returns `None` while there is more to wait for.
    async fn poll(&mut self) -> Result<Option<Outcome>, provreq_client::Error> {
        let dump = gather(self.clients, self.query, Depth::Pods).await?;
        self.grace.record_success();
        self.unread.report(&dump);
        let Some(report) = dump
            .explain(self.query, self.clients.connection().now())
            .pop()
        else {
            if self
                .recreate_deadline
                .is_some_and(|deadline| Instant::now() < deadline)
            {
                return Ok(None);
            }
            return Ok(Some(Outcome::Deleted));
        };
        let may_be_recreated = dump
            .select(self.query)
            .iter()
            .any(|request| request["metadata"]["labels"][PARENT_LABEL].is_string());
        self.recreate_deadline = may_be_recreated.then(|| Instant::now() + RECREATE_GRACE);
        let outcome = self.goal.outcome_of(&report);
        if outcome.is_none() {
            self.progress.show(self.step(&report));
        }
        self.last = Some(report);
        Ok(outcome)
    }
}
