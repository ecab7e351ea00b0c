//! Objects as rows.

use std::io;

use anyhow::Result;
use jiff::Timestamp;
use provreq_schema::internal::text::Plain;
use provreq_workload::explain::inspect::{Dump, Kind, Query, Report};
use serde_json::Value;

use crate::output;

/// Two tables are of the same kind if they have this many headers in common at the start.
const IDENTIFYING_HEADERS: usize = 5;
/// Each row starts with a namespace, a name and a state.
const STATE_COLUMN: usize = 2;
/// A longer cell does not widen its column any further.
const MAX_COLUMN_WIDTH: usize = 253;

pub struct Rows {
    headers: Vec<String>,
    rows: Vec<Vec<String>>,
    shows_namespace: bool,
    /// The lines to print below the table.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Usual,
    Wide,
}

impl Rows {
    pub fn of(dump: &Dump, query: &Query, columns: Columns, now: Timestamp) -> Self {
        let table = dump.table(query, now);
        let mut rows = table.rows;
        let mut headers: Vec<_> = table.headers.iter().map(ToString::to_string).collect();
        if columns == Columns::Wide {
            // TPUS stays last, since only some tables have it.
            let at = headers
                .iter()
                .position(|header| header == "TPUS")
                .unwrap_or(headers.len());
            let extra = wide_columns(query.kind);
            headers.splice(at..at, extra.iter().map(|column| column.header.into()));
            for (row, object) in rows.iter_mut().zip(dump.select(query)) {
                row.splice(at..at, extra.iter().map(|column| column.cell(object)));
            }
        }
        // A stable sort keeps the changes to one object in their order.
        rows.sort_by(|a, b| a[..2].cmp(&b[..2]));
        Self {
            headers,
            rows,
            notes: table.notes,
            shows_namespace: query.namespace.is_none() && query.kind != Kind::Quota,
        }
    }

    /// The first finding of each report.
    pub fn of_causes(reports: &[Report], query: &Query) -> Self {
        let mut rows = Vec::new();
        for report in reports {
            let cause = &report.findings[0];
            let namespace = report.namespace.as_deref().unwrap_or("-");
            let cells = [
                namespace,
                &report.subject,
                cause.code.as_str(),
                &cause.message,
            ];
            rows.push(Vec::from(cells.map(|cell| Plain(cell).to_string())));
        }
        rows.sort();
        Self {
            headers: Vec::from(["NAMESPACE", "NAME", "CAUSE", "DESCRIPTION"].map(Into::into)),
            rows,
            shows_namespace: query.namespace.is_none(),
            notes: Vec::new(),
        }
    }

    /// Joins adjacent tables of the same kind.
    pub fn joined(all: Vec<Self>) -> Vec<Self> {
        let mut tables: Vec<Self> = Vec::new();
        for next in all.into_iter().filter(|next| !next.rows.is_empty()) {
            if let Some(last) = tables.last_mut()
                && last.headers[..IDENTIFYING_HEADERS] == next.headers[..IDENTIFYING_HEADERS]
            {
                let extra_headers = next.headers.into_iter().skip(last.headers.len());
                last.headers.extend(extra_headers);
                last.rows.extend(next.rows);
                last.notes.extend(next.notes);
            } else {
                tables.push(next);
            }
        }
        tables
    }
}

/// A column that only `-o wide` shows.
struct WideColumn {
    header: &'static str,
    from_spec: fn(&Value) -> Option<String>,
}

impl WideColumn {
    fn cell(&self, object: &Value) -> String {
        match (self.from_spec)(&object["spec"]) {
            Some(text) if !text.is_empty() => Plain(text).to_string(),
            _ => "-".into(),
        }
    }
}

fn wide_columns(kind: Kind) -> &'static [WideColumn] {
    match kind {
        Kind::Buffer => &[
            WideColumn {
                header: "STRATEGY",
                from_spec: |spec| text(&spec["provisioningStrategy"]),
            },
            WideColumn {
                header: "SHAPE",
                from_spec: |spec| {
                    template_name(spec).or_else(|| text(&spec["scalableRef"]["name"]))
                },
            },
        ],
        Kind::Quota => &[WideColumn {
            header: "SELECTOR",
            from_spec: |spec| spec.get("selector").map(ToString::to_string),
        }],
        _ => &[
            WideColumn {
                header: "CLASS",
                from_spec: |spec| text(&spec["provisioningClassName"]),
            },
            WideColumn {
                header: "TEMPLATES",
                from_spec: template_names,
            },
        ],
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(Into::into)
}

fn template_name(parent: &Value) -> Option<String> {
    text(&parent["podTemplateRef"]["name"])
}

fn template_names(spec: &Value) -> Option<String> {
    let pod_sets = spec["podSets"].as_array()?;
    let names: Vec<_> = pod_sets.iter().filter_map(template_name).collect();
    Some(names.join(","))
}

/// Prints rows under one line of headers. Columns widen as they need to.
#[derive(Default)]
pub struct Printer {
    pub no_headers: bool,
    pub min_widths: &'static [usize],
    pub widths: Vec<usize>,
}

impl Printer {
    pub fn print(&mut self, table: Rows) -> Result<()> {
        let mut rows = table.rows;
        if rows.is_empty() {
            return Ok(());
        }
        let is_first_batch = self.widths.is_empty();
        if is_first_batch {
            self.widths = self.min_widths.to_vec();
            self.widths.resize(table.headers.len(), 0);
            if !self.no_headers {
                rows.insert(0, table.headers);
            }
        }
        for row in &mut rows {
            // A watch keeps the columns that it began with.
            row.resize(self.widths.len(), "0".into());
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width).min(MAX_COLUMN_WIDTH);
            }
        }
        let first_column = if table.shows_namespace { 0 } else { 1 };
        for row in rows {
            let mut cells = Vec::new();
            for (cell, width) in row.iter().zip(&self.widths) {
                cells.push(format!("{cell:width$}"));
            }
            let state = &cells[STATE_COLUMN];
            cells[STATE_COLUMN] = output::paint(&io::stdout(), output::style_of(state), state);
            let line = cells[first_column..].join("   ");
            output::print(&format!("{}\n", line.trim_end()))?;
        }
        Ok(())
    }
}
