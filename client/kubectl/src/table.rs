//! Objects as rows.

use std::io;

use anyhow::Result;
use jiff::Timestamp;
use provreq_schema::internal::text::Plain;
use provreq_workload::explain::inspect::{Dump, Kind, Query, Report, Table};
use serde_json::Value;

use crate::output;

/// The namespace, the name, the state and the first of the rest say which kind a table is of.
const TELLING_TITLES: usize = 5;

pub struct Rows {
    titles: Vec<String>,
    rows: Vec<Vec<String>>,
    shows_namespace: bool,
    /// What is to be said below the table.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Usual,
    Wide,
}

impl Rows {
    pub fn of(dump: &Dump, query: &Query, columns: Columns, now: Timestamp) -> Self {
        let Table {
            titles,
            mut rows,
            notes,
            ..
        } = dump.table(query, now);
        let mut titles: Vec<_> = titles.iter().map(ToString::to_string).collect();
        if columns == Columns::Wide {
            // TPUS stays last, since it comes and goes.
            let at = titles
                .iter()
                .position(|title| title == "TPUS")
                .unwrap_or(titles.len());
            let extra = wide_columns(query.kind);
            titles.splice(at..at, extra.iter().map(|(title, _)| title.to_string()));
            for (row, object) in rows.iter_mut().zip(dump.select(query)) {
                let cells = extra
                    .iter()
                    .map(|(_, cell)| cell(&object["spec"]).filter(|text| !text.is_empty()));
                row.splice(
                    at..at,
                    cells.map(|text| Plain(text.as_deref().unwrap_or("-")).to_string()),
                );
            }
        }
        // A stable sort keeps the changes to one object in their order.
        rows.sort_by(|a, b| a[..2].cmp(&b[..2]));
        Self {
            titles,
            rows,
            notes,
            shows_namespace: query.namespace.is_none() && query.kind != Kind::Quota,
        }
    }

    /// The first finding of each report.
    pub fn of_causes(reports: &[Report], query: &Query) -> Self {
        let row = |report: &Report| {
            let cause = &report.findings[0];
            let namespace = report.namespace.as_deref().unwrap_or("-");
            let cells = [
                namespace,
                &report.subject,
                cause.code.as_str(),
                &cause.message,
            ];
            Vec::from(cells.map(|cell| Plain(cell).to_string()))
        };
        let mut rows: Vec<_> = reports.iter().map(row).collect();
        rows.sort();
        Self {
            titles: Vec::from(["NAMESPACE", "NAME", "CAUSE", "DESCRIPTION"].map(Into::into)),
            rows,
            shows_namespace: query.namespace.is_none(),
            notes: Vec::new(),
        }
    }

    /// Joins neighbours that are of one kind.
    pub fn joined(all: Vec<Self>) -> Vec<Self> {
        let mut tables: Vec<Self> = Vec::new();
        for next in all.into_iter().filter(|next| !next.rows.is_empty()) {
            match tables
                .last_mut()
                .filter(|last| last.titles[..TELLING_TITLES] == next.titles[..TELLING_TITLES])
            {
                Some(last) => {
                    last.titles
                        .extend(next.titles.into_iter().skip(last.titles.len()));
                    last.rows.extend(next.rows);
                    last.notes.extend(next.notes);
                }
                None => tables.push(next),
            }
        }
        tables
    }
}

/// A title, and how to get the cell from a spec.
type Column = (&'static str, fn(&Value) -> Option<String>);

fn wide_columns(kind: Kind) -> &'static [Column] {
    fn text(value: &Value) -> Option<String> {
        value.as_str().map(Into::into)
    }
    fn template(holder: &Value) -> Option<String> {
        text(&holder["podTemplateRef"]["name"])
    }
    match kind {
        Kind::Buffer => &[
            ("STRATEGY", |spec| text(&spec["provisioningStrategy"])),
            ("SHAPE", |spec| {
                template(spec).or_else(|| text(&spec["scalableRef"]["name"]))
            }),
        ],
        Kind::Quota => &[("SELECTOR", |spec| {
            spec.get("selector").map(ToString::to_string)
        })],
        _ => &[
            ("CLASS", |spec| text(&spec["provisioningClassName"])),
            ("TEMPLATES", |spec| {
                Some(
                    spec["podSets"]
                        .as_array()?
                        .iter()
                        .filter_map(template)
                        .collect::<Vec<_>>()
                        .join(","),
                )
            }),
        ],
    }
}

/// Prints rows under one line of titles. Columns widen as they need to.
#[derive(Default)]
pub struct Printer {
    pub omits_titles: bool,
    pub least_widths: &'static [usize],
    pub widths: Vec<usize>,
}

impl Printer {
    pub fn print(
        &mut self,
        Rows {
            titles,
            mut rows,
            shows_namespace,
            ..
        }: Rows,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        if self.widths.is_empty() {
            self.widths = self.least_widths.to_vec();
            self.widths.resize(titles.len(), 0);
            rows.splice(..0, (!self.omits_titles).then_some(titles));
        }
        // A watch keeps the columns that it began with.
        rows.iter_mut()
            .for_each(|row| row.resize(self.widths.len(), "0".into()));
        for (column, width) in self.widths.iter_mut().enumerate() {
            const WIDEST: usize = 253;
            *width = rows
                .iter()
                .map(|row| row[column].chars().count())
                .fold(*width, usize::max)
                .min(WIDEST);
        }
        for row in rows {
            let mut cells: Vec<_> = row
                .iter()
                .zip(&self.widths)
                .map(|(cell, width)| format!("{cell:width$}"))
                .collect();
            cells[2] = output::paint(&io::stdout(), output::style_of(&cells[2]), &cells[2]);
            output::print(&format!(
                "{}\n",
                cells[usize::from(!shows_namespace)..]
                    .join("   ")
                    .trim_end()
            ))?;
        }
        Ok(())
    }
}
