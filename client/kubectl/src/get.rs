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
    explain::{self, Files, Source},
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
    /// Print no titles
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", action = clap::ArgAction::Set)]
    no_headers: bool,
    /// Say nothing, and exit 0, where there is no such object
    #[arg(long, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", action = clap::ArgAction::Set)]
    ignore_not_found: bool,
}

pub async fn run(source: &Source, queries: &[Query], style: Style, flags: &Flags) -> Result<()> {
    let mut files = Files::default();
    if let Source::Files(paths) = source {
        files = explain::read(paths)?;
    }
    let mut unread = Unread::default();
    let (mut objects, mut tables, mut missing) = (Vec::new(), Vec::new(), Vec::new());
    for query in queries {
        let (dump, now) = match source {
            Source::Cluster(clients) => (
                &read(clients, query, style).await?,
                clients.connection().now(),
            ),
            Source::Files(_) => (&files.dump, Timestamp::now()),
        };
        let found = dump.select(query);
        match style {
            _ if found.is_empty() && flags.ignore_not_found => {}
            _ if found.is_empty() && query.name.is_some() => {
                missing.push(no_object(source, dump, query))
            }
            Style::Table(_) if found.is_empty() => {
                output::note(Plain(explain::nothing_found(source, query)))
            }
            Style::Table(columns) => {
                unread.report(dump);
                tables.push(Rows::of(dump, query, columns, now));
            }
            Style::Names => print_names(&found)?,
            Style::Data(_) => objects.extend(found.into_iter().cloned()),
        }
    }
    for (number, mut rows) in Rows::joined(tables).into_iter().enumerate() {
        let notes = std::mem::take(&mut rows.notes);
        output::print(if number == 0 || flags.no_headers {
            ""
        } else {
            "\n"
        })?;
        Printer {
            omits_titles: flags.no_headers,
            ..Printer::default()
        }
        .print(rows)?;
        notes.into_iter().for_each(output::note);
    }
    if let Style::Data(format) = style {
        let is_by_name = queries.iter().all(|query| query.name.is_some());
        match objects.len() {
            0 if is_by_name || flags.ignore_not_found => {}
            1 if is_by_name && queries.len() == 1 => output::print_objects(&objects, format)?,
            _ => output::print_objects(
                &[json!({ "apiVersion": "v1", "kind": "List", "items": objects })],
                format,
            )?,
        }
    }
    ensure!(missing.is_empty(), missing.join("\n  "));
    ensure!(
        files.refused == 0,
        "{} object(s) could not be read",
        files.refused
    );
    Ok(())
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
    // Room for the usual phases and reasons, so that later rows stay under their titles.
    let mut printer = Printer {
        omits_titles: flags.no_headers,
        least_widths: &[0, 0, 14, 22],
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
                // Without it, one batch's last document would run into the next one's first.
                output::print(if format == Format::Yaml { "---\n" } else { "" })?;
                output::print_objects(&dump.select(query), format)?;
            }
        }
    }
    Ok(())
}

fn print_names(objects: &[&Value]) -> Result<()> {
    for object in objects {
        let [kind, api_version, name] = [
            &object["kind"],
            &object["apiVersion"],
            &object["metadata"]["name"],
        ]
        .map(|text| text.as_str().unwrap_or_default());
        let group = api_version.split('/').next().unwrap_or_default();
        output::print(&format!(
            "{}\n",
            Plain(format!("{}.{group}/{name}", kind.to_lowercase()))
        ))?;
    }
    Ok(())
}

/// The query with an object's own name, in place of a provision's or a workload's.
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
