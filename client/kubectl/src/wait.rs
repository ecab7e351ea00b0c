//! `wait`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::TryStreamExt;
use provreq_api::{
    diagnose::Booking,
    explain::Cause,
    inspect::{Kind, Query, Report},
};
use provreq_client::Clientset;

use crate::{
    explain, get,
    output::{self, Format, Usage},
};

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
    let request = &get::resolved(clients, query).await?;
    if let Ok(followed) = tokio::time::timeout(timeout, follow(clients, request)).await {
        followed?;
    }
    // A workload can show that its request is an earlier run's.
    let query = if query.kind == Kind::Request { request } else { query };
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

/// Shows each change, until the request waits no longer.
async fn follow(clients: &Clientset, query: &Query) -> Result<()> {
    let mut changes = clients.follow(query);
    let mut shown = Vec::new();
    let mut unread = get::Unread::default();
    while let Some(dump) = changes.try_next().await? {
        unread.report(&dump);
        let is_deleted =
            dump.select(query).iter().any(|object| object["metadata"]["deletionTimestamp"].is_string());
        for report in dump.explain(query, clients.connection().now()) {
            if is_deleted || !is_waiting(&report) {
                return Ok(());
            }
            if report.findings != shown {
                output::note(format!("{}: {}: {}", report.name, report.phase, report.findings[0]));
                shown = report.findings;
            }
        }
    }
    Ok(())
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
