//! `get`.

use std::io;

use anyhow::{Result, bail, ensure};
use futures::TryStreamExt;
use jiff::Timestamp;
use provreq_api::inspect::{Dump, Kind, Query, Table};
use provreq_client::Clientset;
use provreq_schema::text::Plain;
use serde_json::json;

use crate::{
    explain::{self, Files, Source},
    output::{self, Format},
};

pub async fn run(source: &Source, query: &Query, format: Option<Format>) -> Result<()> {
    let (Files { dump, refused }, now) = match source {
        Source::Cluster(clients) => {
            (Files { dump: clients.look_up(query).await?, refused: 0 }, clients.connection().now())
        }
        Source::Files(files) => (explain::read(files)?, Timestamp::now()),
    };
    let objects = dump.select(query);
    if objects.is_empty() && query.name.is_some() {
        bail!(no_object(source, &dump, query));
    }
    match (format, &objects[..]) {
        (Some(format), [object]) if query.name.is_some() => output::print_objects(&[object], format)?,
        (Some(format), _) => {
            output::print_objects(&[json!({ "apiVersion": "v1", "kind": "List", "items": objects })], format)?
        }
        (None, []) => output::note(Plain(explain::nothing_found(source, query))),
        (None, _) => {
            Unread::default().report(&dump);
            Printer::new(query).print(&dump, now)?;
        }
    }
    ensure!(refused == 0, "{refused} object(s) could not be read");
    Ok(())
}

pub async fn watch(clients: &Clientset, query: &Query, format: Option<Format>) -> Result<()> {
    let query = &resolved(clients, query).await?;
    let mut printer = Printer::new(query);
    // Room for the usual phases and reasons, so that later rows stay under their titles.
    printer.least_widths = &[0, 0, 14, 22];
    let mut changes = clients.follow(query);
    let mut unread = Unread::default();
    while let Some(dump) = changes.try_next().await? {
        unread.report(&dump);
        match format {
            Some(format) => {
                // Without it, one batch's last document would run into the next one's first.
                output::print(if format == Format::Yaml { "---\n" } else { "" })?;
                output::print_objects(&dump.select(query), format)?;
            }
            None => printer.print(&dump, clients.connection().now())?,
        }
    }
    Ok(())
}

/// The query with an object's own name, in place of a provision's or a workload's. It fails at once where a watch
/// would go on trying.
async fn resolved(clients: &Clientset, query: &Query) -> Result<Query> {
    let dump = clients.look_up(query).await?;
    let mut own = query.clone();
    if query.name.is_some() {
        let Some(object) = dump.select(query).pop() else {
            bail!(no_object(&Source::Cluster(clients.clone()), &dump, query));
        };
        own.name = object["metadata"]["name"].as_str().map(Into::into);
        own.kind = object["kind"].as_str().unwrap_or_default().parse()?;
    }
    Ok(own)
}

/// Why a query with a name selects nothing.
fn no_object(source: &Source, dump: &Dump, query: &Query) -> String {
    match dump.explain(query, Timestamp::now()).first() {
        Some(workload) => format!("{}; `explain` says why", Plain(&workload.summary)),
        None => explain::nothing_found(source, query),
    }
}

/// Warns of what could not be read, but not twice in a row.
#[derive(Default)]
pub(crate) struct Unread(Vec<String>);

impl Unread {
    pub fn report(&mut self, dump: &Dump) {
        for unread in dump.unread.iter().filter(|unread| !self.0.contains(unread)) {
            output::note(format!("Warning: could not read {}", Plain(unread)));
        }
        self.0.clone_from(&dump.unread);
    }
}

/// Prints rows under one line of titles. Columns widen as they need to.
struct Printer<'a> {
    query: &'a Query,
    least_widths: &'a [usize],
    widths: Vec<usize>,
}

impl<'a> Printer<'a> {
    fn new(query: &'a Query) -> Self {
        Self { query, least_widths: &[], widths: Vec::new() }
    }

    fn print(&mut self, dump: &Dump, now: Timestamp) -> Result<()> {
        let Table { titles, mut rows, .. } = dump.table(self.query, now);
        // A stable sort keeps the changes to one object in their order.
        rows.sort_by(|a, b| a[..2].cmp(&b[..2]));
        if self.widths.is_empty() {
            self.widths = self.least_widths.to_vec();
            self.widths.resize(titles.len(), 0);
            rows.insert(0, titles.iter().map(ToString::to_string).collect());
        }
        // A watch keeps the columns that it began with.
        rows.iter_mut().for_each(|row| row.resize(self.widths.len(), "0".into()));
        for (column, width) in self.widths.iter_mut().enumerate() {
            const WIDEST: usize = 253;
            *width = rows.iter().map(|row| row[column].chars().count()).fold(*width, usize::max).min(WIDEST);
        }
        let shows_namespace = self.query.namespace.is_none() && self.query.kind != Kind::Quota;
        for row in rows {
            let mut cells: Vec<_> =
                row.iter().zip(&self.widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            cells[2] = output::paint(&io::stdout(), output::style_of(&cells[2]), &cells[2]);
            output::print(&format!("{}\n", cells[usize::from(!shows_namespace)..].join("   ").trim_end()))?;
        }
        Ok(())
    }
}
