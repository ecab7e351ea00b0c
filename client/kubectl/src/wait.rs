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
    internal::{Reach, is_on_a_request, marks::SEARCH_LABEL, pod_tally, reach},
};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    cluster::Cluster,
    explain::{self, Source},
    get, new_nodes,
    output::{self, Format, Usage},
    progress::{Progress, Step},
};

/// How often a workload is looked at. A change to its request brings a look at once.
const INTERVAL: Duration = Duration::from_secs(2);
/// How often a request that is being watched is looked at all the same.
const RESYNC: Duration = Duration::from_secs(30);
/// How long a provision gets to make the request again that it has deleted.
const TIME_TO_RETURN: Duration = Duration::from_secs(10);

/// How long after the timeout a first look or the explanation may still take.
const OVERTIME: Duration = Duration::from_secs(4);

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
enum End {
    Reached,
    Hopeless,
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
    let left = |overtime| {
        limit
            .saturating_add(overtime)
            .saturating_sub(start.elapsed())
    };
    let seconds = limit.as_secs_f32();
    let unanswered = |_| anyhow!("timed out after {seconds}s, with no answer from the cluster");

    let clients = &timeout(left(OVERTIME), cluster.connect())
        .await
        .map_err(unanswered)??;
    query.namespace = Some(cluster.namespace(clients));
    let query = &query;
    let progress = Progress::new(format);
    let mut wait = Wait::new(clients, query, goal, &progress);
    let mut end = timeout(left(OVERTIME), wait.look())
        .await
        .map_err(unanswered)??;
    ensure!(
        wait.last.is_some(),
        explain::nothing_found(&Source::Cluster(clients.clone()), query)
    );
    if end.is_none() {
        let waiting = new_nodes::counting(clients, query, &progress, wait.until_the_end());
        end = timeout(left(Duration::ZERO), waiting)
            .await
            .ok()
            .transpose()?;
    }
    let mut reports = Vec::from_iter(wait.last);
    drop(progress);
    // By now a controller may have released a request that was provisioned.
    if end != Some(End::Reached) {
        match timeout(left(OVERTIME).min(OVERTIME), clients.gather(query)).await {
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
    // The verdict stands whether or not anybody reads why.
    let printed = explain::print(&reports, format);
    match end {
        _ if reports
            .iter()
            .any(|report| goal.end_at(report) == Some(End::Reached)) =>
        {
            printed
        }
        Some(End::Hopeless) => {
            bail!("it has failed or has ended without capacity, and nothing will try again")
        }
        Some(End::Deleted) => {
            bail!(
                "the {} was deleted",
                if query.kind == Kind::Request {
                    "request"
                } else {
                    "workload"
                }
            )
        }
        Some(End::Reached) | None => bail!("timed out after {seconds}s"),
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
    let end = match wait.look().await {
        Ok(Some(end)) => end,
        Err(error) if !error.is_transient() => return Err(error.into()),
        Ok(None) | Err(_) => wait.until_the_end().await?,
    };
    match (end, wait.last) {
        (End::Reached, _) => Ok(()),
        (End::Hopeless, Some(report)) => bail!("{}", report.findings[0].with_details()),
        _ => bail!("it was deleted"),
    }
}

impl Goal {
    fn end_at(self, report: &Report) -> Option<End> {
        match (reach(report), self) {
            (Reach::Finished, _)
            | (Reach::Running, Self::Provisioned | Self::Running)
            | (Reach::Provisioned, Self::Provisioned) => Some(End::Reached),
            (Reach::Hopeless, _) => Some(End::Hopeless),
            (Reach::Waiting | Reach::Provisioned | Reach::Running, _) => None,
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
    may_return_until: Option<Instant>,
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
            may_return_until: None,
            grace: Grace::default(),
        }
    }

    async fn until_the_end(&mut self) -> Result<End> {
        let mut watched = None;
        let mut is_in_doubt = false;
        let mut changes = futures::stream::pending().boxed();
        loop {
            let request = self
                .last
                .as_ref()
                .filter(|report| is_on_a_request(report))
                .map(|report| report.name.clone());
            if request.is_some() && request != watched {
                let mut by_name = Query::default();
                by_name.namespace.clone_from(&self.query.namespace);
                by_name.name.clone_from(&request);
                changes = self.clients.follow(&by_name).fuse().boxed();
            }
            watched = request;
            let is_all_watched =
                watched.is_some() && watched == self.query.name && self.query.kind == Kind::Request;
            let may_rest = is_all_watched && self.may_return_until.is_none() && !is_in_doubt;
            tokio::select! {
                Some(change) = changes.next() => {
                    if self.shows_success(&change?) {
                        return Ok(End::Reached);
                    }
                }
                () = sleep(if may_rest { RESYNC } else { INTERVAL }) => {}
            }
            match self.look().await {
                Ok(Some(end)) => return Ok(end),
                Ok(None) => is_in_doubt = false,
                Err(error) if self.grace.may_pass(&error) => is_in_doubt = true,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// A booking may be released before the next look. A workload's request alone does not show that it is served.
    fn shows_success(&mut self, change: &Dump) -> bool {
        self.unread.report(change);
        if self.query.kind != Kind::Request {
            return false;
        }
        let reports = change.explain(&Query::default(), self.clients.connection().now());
        let Some(report) = reports
            .into_iter()
            .find(|report| reach(report) == Reach::Provisioned)
        else {
            return false;
        };
        self.last = Some(report);
        true
    }

    fn step(&self, report: &Report) -> Step {
        let stage = match reach(report) {
            Reach::Waiting | Reach::Hopeless => "waiting",
            Reach::Provisioned => "starting",
            Reach::Running | Reach::Finished => "running",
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

    /// Shows what has changed. `None` while there is more to wait for.
    async fn look(&mut self) -> Result<Option<End>, provreq_client::Error> {
        let dump = gather(self.clients, self.query, Depth::Pods).await?;
        self.grace.went_well();
        self.unread.report(&dump);
        let Some(report) = dump
            .explain(self.query, self.clients.connection().now())
            .pop()
        else {
            return Ok(self
                .may_return_until
                .is_none_or(|until| until <= Instant::now())
                .then_some(End::Deleted));
        };
        let is_of_search = dump
            .select(self.query)
            .iter()
            .any(|request| request["metadata"]["labels"][SEARCH_LABEL].is_string());
        self.may_return_until = is_of_search.then(|| Instant::now() + TIME_TO_RETURN);
        let end = self.goal.end_at(&report);
        if end.is_none() {
            self.progress.show(self.step(&report));
        }
        self.last = Some(report);
        Ok(end)
    }
}
