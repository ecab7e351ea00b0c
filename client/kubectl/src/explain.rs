//! `explain`.

use std::{
    io,
    path::{Path, PathBuf},
};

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

impl Source {
    /// Reads the files. A cluster has none, and gives an empty result.
    pub fn read_files(&self) -> Result<Files> {
        match self {
            Self::Cluster(_) => Ok(Files::default()),
            Self::Files(paths) => read(paths),
        }
    }
}

fn read(files: &[PathBuf]) -> Result<Files> {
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

/// When the newest of the files was written. Standard input counts as written now.
fn saved_at(files: &[PathBuf]) -> Timestamp {
    let times = files
        .iter()
        .map(|path| modified_at(path).unwrap_or_else(Timestamp::now));
    times.max().unwrap_or_else(Timestamp::now)
}

fn modified_at(path: &Path) -> Option<Timestamp> {
    let time = path.metadata().ok()?.modified().ok()?;
    Timestamp::try_from(time).ok()
}

pub async fn run(source: &Source, queries: &[Query], format: Option<Format>) -> Result<()> {
    let files = source.read_files()?;
    let mut reports = Vec::new();
    let mut missing = Vec::new();
    for query in queries {
        let found = match source {
            Source::Cluster(clients) => {
                let dump = clients.gather(query).await?;
                dump.explain(query, clients.connection().now())
            }
            Source::Files(_) => explain_files(&files.dump, query),
        };
        if found.is_empty() {
            missing.push(nothing_found(source, query));
        }
        reports.extend(found);
    }
    if let [query] = queries
        && is_for_all_workloads(query)
        && missing.is_empty()
    {
        reports.retain(|report| !matches!(report.findings[0].code, Code::Running | Code::Finished));
        print_overview(&reports, query, format)?;
    } else {
        print(&reports, format)?;
    }
    let undecodable = reports.iter().filter(|report| is_undecodable(report));
    let unread = files.refused + undecodable.count();
    ensure!(unread == 0, "{unread} object(s) could not be read");
    ensure!(missing.is_empty(), missing.join("\n  "));
    Ok(())
}

fn is_for_all_workloads(query: &Query) -> bool {
    query.name.is_none() && matches!(query.kind, Kind::Workload(_) | Kind::KueueWorkload)
}

fn is_undecodable(report: &Report) -> bool {
    report
        .findings
        .iter()
        .any(|finding| finding.code == Code::Undecodable)
}

/// If the user named nothing and the files hold no request, this explains their buffers and quotas.
fn explain_files(dump: &Dump, query: &Query) -> Vec<Report> {
    let mut reports = dump.explain(query, Timestamp::now());
    if reports.is_empty() && query.name.is_none() && query.kind == Kind::Request {
        for kind in [Kind::Buffer, Kind::Quota] {
            let mut query = query.clone();
            query.kind = kind;
            reports.extend(dump.explain(&query, Timestamp::now()));
        }
    }
    reports
}

/// Prints a line for each workload.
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
    let mut message = match source {
        Source::Files(_) => format!("the input holds no {}", query.kind),
        Source::Cluster(_) => format!("there is no {}", query.kind),
    };
    if let Some(name) = &query.name {
        message += &format!(" {name:?}");
    }
    if !query.selector().is_empty() {
        message += &format!(" with the labels {:?}", query.selector());
    }
    if let Some(namespace) = &query.namespace {
        message += &format!(" in {namespace}");
    }
    message
}
