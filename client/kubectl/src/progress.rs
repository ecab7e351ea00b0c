//! Showing how far a wait has come.

use std::{
    cell::RefCell,
    collections::HashMap,
    fmt::{self, Display},
    io::{self, IsTerminal},
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use provreq_schema::internal::text::Plain;
use provreq_workload::internal::PodSummary;
use serde::Serialize;

use crate::output::{self, Format};

/// Where one request or workload stands.
#[derive(Clone, PartialEq, Serialize)]
pub struct Step {
    pub subject: String,
    pub stage: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodSummary>,
    pub message: String,
}

/// The nodes that have joined since the command began, and that suit the pods.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct NodeCounts {
    pub joined: usize,
    pub ready: usize,
}

/// The contents of one line of progress.
#[derive(Clone, PartialEq, Serialize)]
struct Line {
    #[serde(flatten)]
    step: Step,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<NodeCounts>,
}

/// On a terminal it has a live line for each subject. Elsewhere it prints each change.
pub struct Progress {
    format: Option<Format>,
    live: Option<MultiProgress>,
    /// The latest line for each subject.
    shown: RefCell<HashMap<String, Shown>>,
}

struct Shown {
    line: Line,
    /// The spinner that displays the line, on a terminal.
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(format: Option<Format>) -> Self {
        let mut live = None;
        if format.is_none() && io::stderr().is_terminal() {
            let bars = MultiProgress::new();
            // indicatif hides its bars on a terminal that cannot move its cursor.
            if !bars.is_hidden() {
                live = Some(bars);
            }
        }
        Self {
            format,
            live,
            shown: RefCell::default(),
        }
    }

    pub fn show(&self, step: Step) {
        let nodes = self.last(&step.subject).and_then(|last| last.nodes);
        self.print(Line { step, nodes });
    }

    pub fn show_nodes(&self, subject: &str, nodes: NodeCounts) {
        if let Some(Line { step, .. }) = self.last(subject) {
            let nodes = (nodes.joined > 0).then_some(nodes);
            self.print(Line { step, nodes });
        }
    }

    fn last(&self, subject: &str) -> Option<Line> {
        let shown = self.shown.borrow();
        shown.get(subject).map(|shown| shown.line.clone())
    }

    fn print(&self, line: Line) {
        let mut shown = self.shown.borrow_mut();
        let bar = match shown.get(&line.step.subject) {
            Some(last) if last.line == line => return,
            Some(last) => last.bar.clone(),
            None => self.new_spinner(),
        };
        match (&bar, self.format) {
            (Some(bar), _) => bar.set_message(line.to_string()),
            (None, None) => output::note(&line),
            // A closed output must not end the wait, since the exit code carries the result.
            (None, Some(format)) => _ = output::print_document(&line, format),
        }
        shown.insert(line.step.subject.clone(), Shown { line, bar });
    }

    /// Prints a line that stays.
    pub fn note(&self, line: impl Display) {
        let print = || output::note(Plain(&line));
        match &self.live {
            Some(lines) => lines.suspend(print),
            None => print(),
        }
    }

    fn new_spinner(&self) -> Option<ProgressBar> {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").ok()?;
        let bars = self.live.as_ref()?;
        let bar = bars.add(ProgressBar::new_spinner().with_style(style));
        bar.enable_steady_tick(Duration::from_millis(200));
        Some(bar)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        for shown in self.shown.get_mut().values() {
            if let Some(bar) = &shown.bar {
                bar.finish_and_clear();
            }
        }
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = &self.step;
        write!(f, "{}: {}", Plain(&step.subject), step.stage)?;
        if let Some(nodes) = self.nodes {
            write!(f, ", nodes {}/{}", nodes.ready, nodes.joined)?;
        }
        if let Some(pods) = step.pods {
            write!(f, ", pods {}/{}", pods.ready, pods.wanted)?;
            if pods.scheduled > pods.ready {
                write!(f, " ({} scheduled)", pods.scheduled)?;
            }
        }
        if !step.message.is_empty() {
            write!(f, ": {}", Plain(&step.message))?;
        }
        Ok(())
    }
}
