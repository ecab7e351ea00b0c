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
use provreq_workload::internal::PodTally;
use serde::Serialize;

use crate::output::{self, Format};

/// Where one request or workload stands.
#[derive(Clone, PartialEq, Serialize)]
pub struct Step {
    pub subject: String,
    pub stage: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodTally>,
    pub message: String,
}

/// The nodes that have joined since the command began, and that suit the pods.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct NodeTally {
    pub joined: usize,
    pub ready: usize,
}

/// All that one line says.
#[derive(Clone, PartialEq, Serialize)]
struct Line {
    #[serde(flatten)]
    step: Step,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<NodeTally>,
}

/// On a terminal it has a live line for each subject. Elsewhere it prints each change.
pub struct Progress {
    format: Option<Format>,
    live: Option<MultiProgress>,
    /// By subject.
    shown: RefCell<HashMap<String, (Line, Option<ProgressBar>)>>,
}

impl Progress {
    pub fn new(format: Option<Format>) -> Self {
        let is_live = format.is_none() && io::stderr().is_terminal();
        Self {
            format,
            // It hides itself on a terminal that cannot move its cursor.
            live: Some(MultiProgress::new()).filter(|lines| is_live && !lines.is_hidden()),
            shown: RefCell::default(),
        }
    }

    pub fn show(&self, step: Step) {
        let nodes = self.last(&step.subject).and_then(|last| last.nodes);
        self.print(Line { step, nodes });
    }

    pub fn show_nodes(&self, subject: &str, nodes: NodeTally) {
        if let Some(Line { step, .. }) = self.last(subject) {
            let nodes = (nodes.joined > 0).then_some(nodes);
            self.print(Line { step, nodes });
        }
    }

    fn last(&self, subject: &str) -> Option<Line> {
        Some(self.shown.borrow().get(subject)?.0.clone())
    }

    fn print(&self, line: Line) {
        let mut shown = self.shown.borrow_mut();
        let bar = match shown.get(&line.step.subject) {
            Some((last, _)) if *last == line => return,
            Some((_, bar)) => bar.clone(),
            None => self.new_line(),
        };
        match (&bar, self.format) {
            (Some(bar), _) => bar.set_message(line.to_string()),
            (None, None) => output::note(&line),
            // The exit code is the verdict, whether or not anybody reads this.
            (None, Some(format)) => _ = output::print_document(&line, format),
        }
        shown.insert(line.step.subject.clone(), (line, bar));
    }

    /// Prints a line that stays.
    pub fn note(&self, line: impl Display) {
        let print = || output::note(Plain(&line));
        match &self.live {
            Some(lines) => lines.suspend(print),
            None => print(),
        }
    }

    fn new_line(&self) -> Option<ProgressBar> {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").ok()?;
        let line = self
            .live
            .as_ref()?
            .add(ProgressBar::new_spinner().with_style(style));
        line.enable_steady_tick(Duration::from_millis(200));
        Some(line)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        for line in self
            .shown
            .get_mut()
            .values()
            .filter_map(|(_, line)| line.as_ref())
        {
            line.finish_and_clear();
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
