//! Giving findings a file and a line.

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

    /// Sets the file, and the line of the field that the finding's path names.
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
        let Some(validator) = Validator::for_object(document.value()) else {
            return Vec::new();
        };
        let Err(faults) = validator.create(document.value().clone()) else {
            return Vec::new();
        };
        let mut warnings = Vec::new();
        for fault in faults.iter() {
            let message = format!("the server would refuse this: {}", fault.message);
            warnings.push(Self::new(code_of(fault.kind), message).at(document, &fault.path));
        }
        warnings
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

/// The code that has the same name as this kind of error.
fn code_of(kind: impl ToString) -> Code {
    kind.to_string().parse().unwrap_or(Code::Invalid)
}
