//! An error or a warning at a place in a file.

use std::fmt;

use provreq_api::{
    manifest::{self, Document},
    validation::{Fault, Validator},
};
use provreq_schema::internal::text::Plain;
use serde::Serialize;

use crate::finding::Warning;

/// How bad a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// kubectl or the server would refuse the input, or nothing can be made of it.
    Error,
    /// It will not do what its author meant.
    Warning,
}

/// It displays as `file:line: warning[code]: field: message`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The name of the input. Empty if it is about all input.
    pub file: String,
    /// The line, from 1. It is 0 if there is no file.
    pub line: usize,
    /// Whether it is an error.
    pub severity: Severity,
    /// A code that will not change, such as `retired-class`.
    pub code: String,
    /// The field. Empty if it is not about one.
    pub path: String,
    /// What is wrong, and what to do about it.
    pub message: String,
}

impl Diagnostic {
    pub(super) fn general(
        severity: Severity,
        code: impl ToString,
        message: impl Into<String>,
    ) -> Self {
        Self {
            file: String::new(),
            line: 0,
            severity,
            code: code.to_string(),
            path: String::new(),
            message: message.into(),
        }
    }

    pub(super) fn error(code: impl ToString, message: impl Into<String>) -> Self {
        Self::general(Severity::Error, code, message)
    }

    pub(super) fn warning(code: impl ToString, message: impl Into<String>) -> Self {
        Self::general(Severity::Warning, code, message)
    }

    pub(super) fn at(self, document: &Document, path: &str) -> Self {
        Self {
            file: document.file().into(),
            line: document.line_of(path),
            path: path.into(),
            ..self
        }
    }

    pub(super) fn of_warning(document: &Document, warning: &Warning) -> Self {
        Self::warning(
            warning.code,
            format!("{}; {}", warning.message, warning.fix),
        )
        .at(document, &warning.path)
    }

    pub(super) fn of_fault(severity: Severity, document: &Document, fault: &Fault) -> Self {
        Self::general(severity, fault.kind, &fault.message).at(document, &fault.path)
    }

    /// A warning for each reason for which the server would refuse an object of our kinds.
    pub(super) fn refusals(document: &Document) -> Vec<Self> {
        let verdict = Validator::for_object(document.value())
            .map(|validator| validator.create(document.value().clone()));
        let Some(Err(faults)) = verdict else {
            return Vec::new();
        };
        let refusal = |fault| {
            let found = Self::of_fault(Severity::Warning, document, fault);
            Self {
                message: format!("the server would refuse this: {}", found.message),
                ..found
            }
        };
        faults.iter().map(refusal).collect()
    }
}

impl From<manifest::Error> for Diagnostic {
    fn from(error: manifest::Error) -> Self {
        Self {
            file: error.file,
            line: error.line,
            path: error.path,
            ..Self::error(error.kind, error.message)
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.file.is_empty() {
            write!(f, "{}:{}: ", Plain(&self.file), self.line)?;
        }
        self.severity.serialize(&mut *f)?;
        let separator = if self.path.is_empty() { "" } else { ": " };
        write!(
            f,
            "[{}]: {}{separator}{}",
            self.code,
            Plain(&self.path),
            Plain(&self.message)
        )
    }
}
