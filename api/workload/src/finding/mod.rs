//! Findings about a manifest or a cluster.

mod code;
mod kubectl;

use std::fmt;

pub use code::Code;
pub(crate) use kubectl::{Kubectl, title};
use provreq_schema::internal::text::Plain;
use serde::Serialize;

/// How many bytes of another program's message are quoted.
const MAX_QUOTE_BYTES: usize = 600;

/// One problem or observation, and what to do about it. It displays as `file:line: warning[code]: path: message;
/// fix`.
///
/// It serializes as in a [report](crate::explain::Report), which has no files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The kind of finding, for programs to match on.
    #[serde(rename = "cause")]
    pub code: Code,
    /// The description, for people.
    #[serde(rename = "description")]
    pub message: String,
    /// The evidence, such as messages from Kueue or the autoscaler. Each item is one line.
    pub details: Vec<String>,
    /// Whether somebody has to act, because waiting will not solve the problem.
    pub needs_action: bool,
    /// What to do. Empty if there is nothing to do, or if that is not known.
    #[serde(rename = "nextStep")]
    pub fix: String,
    /// A command for a POSIX shell that takes the step in `fix`.
    pub command: Option<String>,
    /// How bad it is.
    #[serde(skip)]
    pub severity: Severity,
    /// The field, such as `spec.parameters.noRetry`. Empty if it is not about one.
    #[serde(skip)]
    pub path: String,
    /// The name of the input that has the field. Empty if there is none.
    #[serde(skip)]
    pub file: String,
    /// The line in that file, from 1. It is 0 if there is no file.
    #[serde(skip)]
    pub line: usize,
    /// Whether the command changes something.
    #[serde(skip)]
    pub(crate) command_is_fix: bool,
}

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// kubectl or the server would reject the input, or it cannot be processed.
    Error,
    /// The input does not do what its author meant.
    Warning,
    /// Nothing is wrong.
    Note,
}

impl Finding {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            details: Vec::new(),
            needs_action: false,
            fix: String::new(),
            command: None,
            severity: if code.is_note() {
                Severity::Note
            } else {
                Severity::Warning
            },
            path: String::new(),
            file: String::new(),
            line: 0,
            command_is_fix: false,
        }
    }

    pub(crate) fn in_field(
        code: Code,
        path: impl Into<String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            path: path.into(),
            ..Self::new(code, message).advise(fix)
        }
    }

    pub(crate) fn details(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(lines);
        self
    }

    pub(crate) fn detail(self, line: impl Into<String>) -> Self {
        self.details([line.into()])
    }

    /// Adds another program's message, unless that is empty or here already.
    pub(crate) fn quote(mut self, who: &str, message: &str) -> Self {
        let line = format!("{who} says \"{}\"", shortened(message));
        if !message.is_empty() && !self.details.contains(&line) {
            self.details.push(line);
        }
        self
    }

    pub(crate) fn needing_action(self) -> Self {
        Self {
            needs_action: true,
            ..self
        }
    }

    pub(crate) fn advise(self, fix: impl Into<String>) -> Self {
        Self {
            fix: fix.into(),
            ..self
        }
    }

    /// Adds advice on what to check, with a read-only command that shows it.
    pub(crate) fn check(self, what: impl Into<String>, command: Kubectl) -> Self {
        Self {
            command: Some(command.to_string()),
            ..self.advise(what)
        }
    }

    /// Adds a command that fixes the problem. Each such command has a test that runs it against the real controllers.
    pub(crate) fn fix_with(self, what: impl Into<String>, command: Kubectl) -> Self {
        Self {
            command_is_fix: true,
            ..self.check(what, command)
        }
    }

    /// The message and its details, on one line.
    pub fn with_details(&self) -> String {
        let mut line = self.message.clone();
        for detail in &self.details {
            line.push_str("; ");
            line.push_str(detail);
        }
        line
    }
}

/// Truncates another program's message to the length that a finding quotes.
pub(crate) fn shortened(message: &str) -> String {
    truncate(message, MAX_QUOTE_BYTES)
}

/// Keeps at most `max_bytes` of the text, and adds an ellipsis if anything was cut off.
pub(crate) fn truncate(text: &str, max_bytes: usize) -> String {
    let end = text.floor_char_boundary(max_bytes);
    if end < text.len() {
        format!("{}...", &text[..end])
    } else {
        text.into()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.file.is_empty() {
            write!(f, "{}:{}: ", Plain(&self.file), self.line)?;
        }
        write!(f, "{}[{}]: ", self.severity, self.code)?;
        if !self.path.is_empty() {
            write!(f, "{}: ", Plain(&self.path))?;
        }
        write!(f, "{}", Plain(self.with_details()))?;
        if !self.fix.is_empty() {
            write!(f, "; {}", Plain(&self.fix))?;
        }
        match &self.command {
            Some(command) => write!(f, ": {}", Plain(command)),
            None => Ok(()),
        }
    }
}
