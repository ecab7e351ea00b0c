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

/// On a terminal it has a live line for each subject. Elsewhere it prints each change.
pub struct Progress {
    format: Option<Format>,
    live: Option<MultiProgress>,
    /// By subject.
    shown: RefCell<HashMap<String, (Step, Option<ProgressBar>)>>,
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
        let mut shown = self.shown.borrow_mut();
        let last = shown.get(&step.subject);
        if last.is_some_and(|(last, _)| *last == step) {
            return;
        }
        let line = last
            .and_then(|(_, line)| line.clone())
            .or_else(|| self.new_line());
        match (&line, self.format) {
            (Some(line), _) => line.set_message(step.to_string()),
            (None, None) => output::note(&step),
            // The exit code is the verdict, whether or not anybody reads this.
            (None, Some(format)) => _ = output::print_document(&step, format),
        }
        shown.insert(step.subject.clone(), (step, line));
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

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Plain(&self.subject), self.stage)?;
        if let Some(PodTally {
            wanted,
            scheduled,
            ready,
        }) = self.pods
        {
            write!(f, ", on nodes {scheduled}/{wanted}, ready {ready}/{wanted}")?;
        }
        if !self.message.is_empty() {
            write!(f, ": {}", Plain(&self.message))?;
        }
        Ok(())
    }
}
