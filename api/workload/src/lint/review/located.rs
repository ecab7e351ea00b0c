//! Findings at their places in files.

use provreq_api::{
    manifest::{self, Document},
    validation::{Fault, Validator},
};

use crate::finding::{Code, Finding, Severity};

impl Finding {
    pub(super) fn error(code: Code, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            ..Self::new(code, message)
        }
    }

    pub(super) fn at(self, document: &Document, path: &str) -> Self {
        Self {
            path: path.into(),
            ..self
        }
        .in_file(document)
    }

    /// At the line of its own field.
    pub(super) fn in_file(self, document: &Document) -> Self {
        Self {
            file: document.file().into(),
            line: document.line_of(&self.path),
            ..self
        }
    }

    pub(super) fn of_fault(severity: Severity, document: &Document, fault: &Fault) -> Self {
        Self {
            severity,
            ..Self::new(code_of(fault.kind), &fault.message)
        }
        .at(document, &fault.path)
    }

    /// A warning for each reason for which the server would refuse an object of our kinds.
    pub(super) fn refusals(document: &Document) -> Vec<Self> {
        let validator = Validator::for_object(document.value());
        let Some(Err(faults)) = validator.map(|it| it.create(document.value().clone())) else {
            return Vec::new();
        };
        let refusal = |fault: &Fault| {
            let message = format!("the server would refuse this: {}", fault.message);
            Self::new(code_of(fault.kind), message).at(document, &fault.path)
        };
        faults.iter().map(refusal).collect()
    }
}

impl From<manifest::Error> for Finding {
    fn from(error: manifest::Error) -> Self {
        Self {
            file: error.file,
            line: error.line,
            path: error.path,
            ..Self::error(code_of(error.kind), error.message)
        }
    }
}

/// The code with the name of a kind of error.
fn code_of(kind: impl ToString) -> Code {
    kind.to_string().parse().unwrap_or(Code::Invalid)
}
