//! Why a manifest is refused.

use std::fmt;

use serde::Serialize;

use super::limits::MAX_DEPTH;
use crate::internal::text::Plain;

/// Why a manifest, or an object in it, is refused. It displays as `file:line: field: message`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// What sort of error it is.
    pub kind: ErrorKind,
    /// The name that was given for the input.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The field, such as `spec.ports[0].name`. Empty if the error is not about one.
    pub path: String,
    /// What is wrong.
    pub message: String,
}

/// The sorts of [`Error`]. Each displays as a stable code, such as `unknown-version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are not text.
    Encoding,
    /// The text is neither YAML nor JSON, or holds what JSON cannot.
    Syntax,
    /// The input is past one of the module's limits.
    Limit,
    /// A document is not a Kubernetes object.
    NotAnObject,
    /// The kind is a misspelling of a known one in its group, or a known one in the wrong group.
    UnknownKind,
    /// A known kind has no such version.
    UnknownVersion,
    /// An object does not fit the type that was asked for.
    Decode,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.path.is_empty() { "" } else { ": " };
        write!(
            f,
            "{}:{}: {}{separator}{}",
            Plain(&self.file),
            self.line,
            Plain(&self.path),
            Plain(&self.message)
        )
    }
}

impl std::error::Error for Error {}

/// An error whose file is not yet attached.
pub(super) struct Problem {
    pub kind: ErrorKind,
    pub line: usize,
    pub path: String,
    message: String,
}

impl Problem {
    pub fn new(kind: ErrorKind, line: usize, message: impl Into<String>) -> Self {
        Self {
            kind,
            line,
            path: String::new(),
            message: message.into(),
        }
    }

    pub fn too_deep(line: usize) -> Self {
        Self::new(
            ErrorKind::Limit,
            line,
            format!("nesting is deeper than the limit of {} levels", MAX_DEPTH),
        )
    }

    /// Adds a hint to a syntax error if the text looks like an unrendered Helm template.
    pub fn with_helm_hint(mut self, text: &str) -> Self {
        const HELM_MARKERS: [&str; 5] = ["{{-", ".Values", ".Release", ".Chart", "include \""];
        let is_template_line = |(index, line): (usize, &str)| {
            let is_error_line = index + 1 == self.line && line.contains("{{ ");
            line.contains("{{")
                && (is_error_line || HELM_MARKERS.iter().any(|marker| line.contains(marker)))
        };
        if self.kind == ErrorKind::Syntax && text.lines().enumerate().any(is_template_line) {
            let advice = "this looks like an unrendered Helm template; give the output of `helm template` instead";
            self.message = format!("{advice} ({})", self.message);
        }
        self
    }

    pub fn in_file(self, file: &str) -> Error {
        Error {
            kind: self.kind,
            file: file.into(),
            line: self.line,
            path: self.path,
            message: self.message,
        }
    }
}
