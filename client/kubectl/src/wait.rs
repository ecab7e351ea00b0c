//! `wait`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use provreq_api::{
    inspect::{Kind, Query, Reach, Report},
    marks::SEARCH_LABEL,
};
use provreq_client::Clientset;
use tokio::time::{Instant, sleep, timeout};

use crate::{
    explain::{self, Source},
    get,
    output::{self, Format, Usage},
};

/// How often a workload is looked at. A change to its request brings a look at once.
const INTERVAL: Duration = Duration::from_secs(2);
/// How often a request that is being watched is looked at all the same.
const RESYNC: Duration = Duration::from_secs(30);
/// How long a search gets to make the request again that it has deleted.
const TIME_TO_RETURN: Duration = Duration::from_secs(10);

/// What to wait for.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Goal {
    /// It has its booking, has its nodes already, or needs no request
    Provisioned,
    /// All pods that the workload wants are ready, or it has finished
    Running,
}

enum End {
    Reached,
    Hopeless,
    Deleted,
}

pub async fn run(
    clients: &Clientset,
    query: &Query,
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
        Usage("only a workload can be running; name one, as in job/NAME".into())
    );
    let mut wait =
        Wait { clients, query, goal, last: None, unread: get::Unread::default(), may_return_until: None };
    let mut end = wait.look().await?;
    ensure!(wait.last.is_some(), explain::nothing_found(&Source::Cluster(clients.clone()), query));
    if end.is_none() {
        end = timeout(limit, wait.until_the_end()).await.ok().transpose()?;
    }
    let reports = match (&end, wait.last) {
        // By now a controller may have released the request.
        (Some(End::Reached), Some(seen)) => vec![seen],
        _ => clients.gather(query).await?.explain(query, clients.connection().now()),
    };
    explain::print(&reports, format)?;
    match end {
        Some(End::Reached) => Ok(()),
        Some(End::Hopeless) => bail!("it has ended without capacity to use, and nothing will try again"),
        Some(End::Deleted) => {
            bail!("the {} was deleted", if query.kind == Kind::Request { "request" } else { "workload" })
        }
        None => bail!("timed out after {}s", limit.as_secs_f32()),
    }
}

struct Wait<'a> {
    clients: &'a Clientset,
    query: &'a Query,
    goal: Goal,
    last: Option<Report>,
    unread: get::Unread,
    /// `None` unless the last request was a search's.
    may_return_until: Option<Instant>,
}

impl Wait<'_> {
    async fn until_the_end(&mut self) -> Result<End> {
        let mut watched = None;
        let mut changes = futures::stream::pending().boxed();
        loop {
            let request = self
                .last
                .as_ref()
                .filter(|report| report.booking.is_some())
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
            tokio::select! {
                Some(change) = changes.next() => self.unread.report(&change?),
                () = sleep(if is_all_watched && self.may_return_until.is_none() { RESYNC } else { INTERVAL }) => {}
            }
            match self.look().await {
                Ok(Some(end)) => return Ok(end),
                Err(error) if !error.is_transient() => return Err(error.into()),
                Ok(None) | Err(_) => {}
            }
        }
    }

    /// Shows what has changed. `None` while there is more to wait for.
    async fn look(&mut self) -> Result<Option<End>, provreq_client::Error> {
        let dump = self.clients.glance(self.query).await?;
        self.unread.report(&dump);
        let Some(report) = dump.explain(self.query, self.clients.connection().now()).pop() else {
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
        let end = match (report.reach, self.goal) {
            (Reach::Running, _) | (Reach::Provisioned, Goal::Provisioned) => Some(End::Reached),
            (Reach::Hopeless, _) => Some(End::Hopeless),
            (Reach::Waiting | Reach::Provisioned, _) => None,
        };
        if end.is_none() && self.last.as_ref().is_none_or(|last| last.findings != report.findings) {
            let phase = if report.booking.is_some() { format!("{}: ", report.phase) } else { String::new() };
            output::note(format!("{}: {phase}{}", report.name, report.findings[0]));
        }
        self.last = Some(report);
        Ok(end)
    }
}
