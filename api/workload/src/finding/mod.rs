//! What is said about a manifest or a cluster.

mod cause;
mod code;

use std::fmt;

pub use cause::Cause;
pub use code::Code;
use provreq_schema::internal::text::Plain;
use serde::Serialize;

/// One likely cause. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// The cause, for programs.
    pub cause: Cause,
    /// The cause, for people.
    pub description: String,
    /// What to do about it.
    pub next_step: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}; {}",
            Plain(&self.description),
            Plain(&self.next_step)
        )
    }
}

pub(crate) fn finding(
    cause: Cause,
    description: impl Into<String>,
    next_step: impl Into<String>,
) -> Finding {
    Finding {
        cause,
        description: description.into(),
        next_step: next_step.into(),
    }
}

/// Something that will not do what its author meant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// Which mistake this is.
    pub code: Code,
    /// The field, such as `spec.parameters.noRetry`.
    pub path: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub fix: String,
}

impl Warning {
    pub(crate) fn new(
        code: Code,
        path: impl Into<String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            code,
            path: path.into(),
            message: message.into(),
            fix: fix.into(),
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}; {}",
            Plain(&self.path),
            Plain(&self.message),
            Plain(&self.fix)
        )
    }
}
