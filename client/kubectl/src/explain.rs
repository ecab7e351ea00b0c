//! `explain`.

use std::{io, path::PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use provreq_client::Clientset;
use provreq_schema::internal::text::Plain;
use provreq_workload::explain::{
    Code,
    inspect::{Dump, Kind, Query, Report},
};

use crate::{
    input, manifests,
    output::{self, Format},
    table::{Printer, Rows},
};

/// Where objects are read from.
pub enum Source {
    Cluster(Clientset),
    Files(Vec<PathBuf>),
}

/// What some files hold.
#[derive(Default)]
pub struct Files {
    pub dump: Dump,
    /// How many of their objects were refused. Each has been reported.
    pub refused: usize,
}

pub fn read(files: &[PathBuf]) -> Result<Files> {
    let mut objects = Vec::new();
    let mut errors = Vec::new();
    for document in input::read_each(files)? {
        match document {
            Ok(document) => objects.push(document.into_value()),
            Err(error) => errors.push(error.into()),
        }
    }
    manifests::report(&errors);
    let mut dump = Dump::new(objects);
    dump.saved_at = Some(saved_at(files));
    Ok(Files {
        dump,
        refused: errors.len(),
    })
}

/// When the newest of the files was written. Standard input is written now.
fn saved_at(files: &[PathBuf]) -> Timestamp {
    let modified =
        |path: &PathBuf| Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok();
    let times = files
        .iter()
        .map(|path| modified(path).unwrap_or_else(Timestamp::now));
    times.max().unwrap_or_else(Timestamp::now)
}

pub async fn run(source: &Source, queries: &[Query], format: Option<Format>) -> Result<()> {
    let mut files = Files::default();
    if let Source::Files(paths) = source {
        files = read(paths)?;
    }
    let (mut reports, mut missing) = (Vec::new(), Vec::new());
    for query in queries {
        let found = match source {
            Source::Cluster(clients) => clients
                .gather(query)
                .await?
                .explain(query, clients.connection().now()),
            Source::Files(_) => of_files(&files.dump, query),
        };
        missing.extend(found.is_empty().then(|| nothing_found(source, query)));
        reports.extend(found);
    }
    match queries {
        [
            query @ Query {
                kind: Kind::Workload(_) | Kind::KueueWorkload,
                name: None,
                ..
            },
        ] if missing.is_empty() => {
            reports.retain(|report| {
                !matches!(report.findings[0].code, Code::Running | Code::Finished)
            });
            print_overview(&reports, query, format)?;
        }
        _ => print(&reports, format)?,
    }
    let is_undecodable = |report: &&Report| {
        report
            .findings
            .iter()
            .any(|found| found.code == Code::Undecodable)
    };
    let unread = files.refused + reports.iter().filter(is_undecodable).count();
    ensure!(unread == 0, "{unread} object(s) could not be read");
    ensure!(missing.is_empty(), missing.join("\n  "));
    Ok(())
}

/// Where nothing was named and there is no request, the buffers and quotas are what was meant.
fn of_files(dump: &Dump, query: &Query) -> Vec<Report> {
    let reports = dump.explain(query, Timestamp::now());
    if !reports.is_empty() || query.name.is_some() || query.kind != Kind::Request {
        return reports;
    }
    let of_kind = |kind| {
        let mut query = query.clone();
        query.kind = kind;
        dump.explain(&query, Timestamp::now())
    };
    [Kind::Buffer, Kind::Quota]
        .into_iter()
        .flat_map(of_kind)
        .collect()
}

/// A line for each workload.
fn print_overview(reports: &[Report], query: &Query, format: Option<Format>) -> Result<()> {
    if let Some(format) = format {
        return output::print_objects(reports, format);
    }
    let Some(first) = reports.first() else {
        output::note(format!("Each {} is running, or has finished.", query.kind));
        return Ok(());
    };
    Printer::default().print(Rows::of_causes(reports, query))?;
    if !first.unread.is_empty() {
        output::note(format!(
            "Warning: could not read {}",
            Plain(first.unread.join(", "))
        ));
    }
    Ok(())
}

pub fn print(reports: &[Report], format: Option<Format>) -> Result<()> {
    if let Some(format) = format {
        return output::print_objects(reports, format);
    }
    for report in reports {
        let text = report.to_string();
        let (summary, findings) = text.split_once('\n').unwrap_or((&text, ""));
        let summary = output::paint(
            &io::stdout(),
            output::style_of_finding(&report.findings[0]).bold(),
            summary,
        );
        output::print(&format!("{summary}\n{findings}\n"))?;
    }
    Ok(())
}

pub fn nothing_found(source: &Source, query: &Query) -> String {
    let start = if let Source::Files(_) = source {
        "the input holds no"
    } else {
        "there is no"
    };
    let name = query.name.as_ref().map(|name| format!(" {name:?}"));
    let selector =
        (!query.selector().is_empty()).then(|| format!(" with the labels {:?}", query.selector()));
    let namespace = query
        .namespace
        .as_ref()
        .map(|namespace| format!(" in {namespace}"));
    format!(
        "{start} {}{}",
        query.kind,
        [name, selector, namespace]
            .into_iter()
            .flatten()
            .collect::<String>()
    )
}
