//! `wait`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::TryStreamExt;
use provreq_api::{
    diagnose::Booking,
    explain::Cause,
    inspect::{Kind, Query, Report},
    marks::SEARCH_LABEL,
};
use provreq_client::Clientset;

use crate::{
    explain, get,
    output::{self, Format, Usage},
};

const SECONDS_TO_RETURN: u32 = 10;

pub async fn run(
    clients: &Clientset,
    query: &Query,
    timeout: Duration,
    format: Option<Format>,
) -> Result<()> {
    ensure!(
        !matches!(query.kind, Kind::Buffer | Kind::Quota),
        Usage("only a request can be waited for".into())
    );
    let mut request = get::resolved(clients, query).await?;
    let follow_all = async {
        while follow(clients, &request).await? == End::Withdrawn {
            let Some(next) = successor(clients, query).await else { break };
            request = next;
        }
        anyhow::Ok(())
    };
    if let Ok(followed) = tokio::time::timeout(timeout, follow_all).await {
        followed?;
    }
    // A workload can show that its request is an earlier run's.
    let query = if query.kind == Kind::Request { &request } else { query };
    let reports = clients.gather(query).await?.explain(query, clients.connection().now());
    explain::print(&reports, format)?;
    match reports.first().filter(|report| report.kind == Kind::Request.to_string()) {
        None => bail!("the request was deleted"),
        Some(report) if is_waiting(report) => bail!("timed out after {}s", timeout.as_secs_f32()),
        Some(report) if !report.booking.is_some_and(Booking::is_usable) => {
            bail!("the request has ended without capacity to use")
        }
        Some(report) if is_for_other_pods(report) => bail!("the booking is not for these pods"),
        Some(_) => Ok(()),
    }
}

#[derive(PartialEq)]
enum End {
    Final,
    /// It was deleted while it waited, and is one that a search may make again.
    Withdrawn,
}

/// The request that has taken a deleted one's place, if one does soon.
async fn successor(clients: &Clientset, query: &Query) -> Option<Query> {
    for _ in 0..SECONDS_TO_RETURN {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Ok(next) = get::resolved(clients, query).await {
            return Some(next);
        }
    }
    None
}

/// Shows each change, until the request waits no longer.
async fn follow(clients: &Clientset, query: &Query) -> Result<End> {
    let mut changes = clients.follow(query);
    let mut shown = Vec::new();
    let mut unread = get::Unread::default();
    while let Some(dump) = changes.try_next().await? {
        unread.report(&dump);
        let deleted =
            dump.select(query).into_iter().find(|object| object["metadata"]["deletionTimestamp"].is_string());
        for report in dump.explain(query, clients.connection().now()) {
            let is_of_search =
                deleted.is_some_and(|object| object["metadata"]["labels"][SEARCH_LABEL].is_string());
            if is_of_search && is_waiting(&report) {
                return Ok(End::Withdrawn);
            }
            if deleted.is_some() || !is_waiting(&report) {
                return Ok(End::Final);
            }
            if report.findings != shown {
                output::note(format!("{}: {}: {}", report.name, report.phase, report.findings[0]));
                shown = report.findings;
            }
        }
    }
    Ok(End::Final)
}

fn is_for_other_pods(report: &Report) -> bool {
    report
        .findings
        .first()
        .is_some_and(|lead| matches!(lead.cause, Cause::OldRequest | Cause::TemplateEdited))
}

fn is_waiting(report: &Report) -> bool {
    report.booking == Some(Booking::Waiting)
}
