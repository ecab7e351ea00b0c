//! `get`.

use anyhow::{Result, bail, ensure};
use futures::TryStreamExt;
use jiff::Timestamp;
use provreq_client::{
    Clientset,
    internal::{Depth, add_gone_owners, gather, list_and_follow},
};
use provreq_schema::internal::text::Plain;
use provreq_workload::explain::inspect::{Dump, Query};
use serde_json::{Value, json};

use crate::{
    explain::{self, Source},
    output::{self, Format},
    table::{Columns, Printer, Rows},
};

#[derive(Clone, Copy)]
pub enum Style {
    Table(Columns),
    Names,
    Data(Format),
}

#[derive(clap::Args)]
pub struct Flags {
    /// Print no headers
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", action = clap::ArgAction::Set)]
    no_headers: bool,
    /// Say nothing, and exit 0, where there is no such object
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", action = clap::ArgAction::Set)]
    ignore_not_found: bool,
}

pub async fn run(source: &Source, queries: &[Query], style: Style, flags: &Flags) -> Result<()> {
    let files = source.read_files()?;
    let mut unread = Unread::default();
    let mut objects = Vec::new();
    let mut tables = Vec::new();
    let mut missing = Vec::new();
    for query in queries {
        let (dump, now) = match source {
            Source::Cluster(clients) => (
                &read(clients, query, style).await?,
                clients.connection().now(),
            ),
            Source::Files(_) => (&files.dump, Timestamp::now()),
        };
        let found = dump.select(query);
        if found.is_empty() {
            if flags.ignore_not_found {
                continue;
            }
            if query.name.is_some() {
                missing.push(no_object(source, dump, query));
            } else if let Style::Table(_) = style {
                output::note(Plain(explain::nothing_found(source, query)));
            }
            continue;
        }
        match style {
            Style::Table(columns) => {
                unread.report(dump);
                tables.push(Rows::of(dump, query, columns, now));
            }
            Style::Names => print_names(&found)?,
            Style::Data(_) => objects.extend(found.into_iter().cloned()),
        }
    }
    print_tables(tables, flags)?;
    if let Style::Data(format) = style {
        print_data(&objects, queries, format, flags)?;
    }
    ensure!(missing.is_empty(), missing.join("\n  "));
    ensure!(
        files.refused == 0,
        "{} object(s) could not be read",
        files.refused
    );
    Ok(())
}

fn print_tables(tables: Vec<Rows>, flags: &Flags) -> Result<()> {
    for (index, mut rows) in Rows::joined(tables).into_iter().enumerate() {
        if index > 0 && !flags.no_headers {
            output::print("\n")?;
        }
        let notes = std::mem::take(&mut rows.notes);
        let mut printer = Printer {
            no_headers: flags.no_headers,
            ..Printer::default()
        };
        printer.print(rows)?;
        for note in notes {
            output::note(note);
        }
    }
    Ok(())
}

/// Like kubectl, this prints a single named object by itself, and anything else as a List.
fn print_data(objects: &[Value], queries: &[Query], format: Format, flags: &Flags) -> Result<()> {
    let is_by_name = queries.iter().all(|query| query.name.is_some());
    if objects.is_empty() && (is_by_name || flags.ignore_not_found) {
        return Ok(());
    }
    if objects.len() == 1 && is_by_name && queries.len() == 1 {
        return output::print_objects(objects, format);
    }
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": objects });
    output::print_objects(&[list], format)
}

async fn read(clients: &Clientset, query: &Query, style: Style) -> Result<Dump> {
    let mut dump = gather(clients, query, Depth::Objects).await?;
    if let Style::Table(_) = style {
        add_gone_owners(clients, &mut dump).await;
    }
    Ok(dump)
}

pub async fn watch(clients: &Clientset, query: &Query, style: Style, flags: &Flags) -> Result<()> {
    let query = &resolved(clients, query, flags).await?;
    // Room for the usual phases and reasons, so that later rows stay under their headers.
    let mut printer = Printer {
        no_headers: flags.no_headers,
        min_widths: &[0, 0, 14, 22],
        widths: Vec::new(),
    };
    let mut changes = list_and_follow(clients, query);
    let mut unread = Unread::default();
    while let Some(dump) = changes.try_next().await? {
        unread.report(&dump);
        match style {
            Style::Table(columns) => {
                printer.print(Rows::of(&dump, query, columns, clients.connection().now()))?
            }
            Style::Names => print_names(&dump.select(query))?,
            Style::Data(format) => {
                // Without a separator, one batch's last document would run into the next one's first.
                if format == Format::Yaml {
                    output::print("---\n")?;
                }
                output::print_objects(&dump.select(query), format)?;
            }
        }
    }
    Ok(())
}

fn print_names(objects: &[&Value]) -> Result<()> {
    for object in objects {
        let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let group = api_version.split('/').next().unwrap_or_default();
        let line = Plain(format!("{kind}.{group}/{name}"));
        output::print(&format!("{line}\n"))?;
    }
    Ok(())
}

/// If the query names a provision or a workload, this gives a query that names its request.
async fn resolved(clients: &Clientset, query: &Query, flags: &Flags) -> Result<Query> {
    let mut own = query.clone();
    if query.name.is_none() {
        return Ok(own);
    }
    let dump = gather(clients, query, Depth::Objects).await?;
    match dump.select(query).pop() {
        Some(object) => {
            own.name = object["metadata"]["name"].as_str().map(Into::into);
            own.kind = object["kind"].as_str().unwrap_or_default().parse()?;
        }
        None if flags.ignore_not_found => {}
        None => bail!(no_object(&Source::Cluster(clients.clone()), &dump, query)),
    }
    Ok(own)
}

/// Why a query with a name selects nothing.
fn no_object(source: &Source, dump: &Dump, query: &Query) -> String {
    match dump.explain(query, Timestamp::now()).first() {
        Some(workload) => format!(
            "{} has no ProvisioningRequest; `explain` says why",
            Plain(&workload.subject)
        ),
        None => explain::nothing_found(source, query),
    }
}

/// Warns of what could not be read, but not twice in a row.
#[derive(Default)]
pub struct Unread(Vec<String>);

impl Unread {
    pub fn report(&mut self, dump: &Dump) {
        for unread in dump.unread.iter().filter(|unread| !self.0.contains(unread)) {
            output::note(format!("Warning: could not read {}", Plain(unread)));
        }
        self.0.clone_from(&dump.unread);
    }
}
