//! What is wrong with an object, and where.

use std::{fmt, ops::Deref};

use serde::Serialize;

use crate::internal::text::Plain;

/// One reason to refuse an object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The field as the server names it, such as `spec.ports[0].name`. Empty for the whole object.
    pub path: String,
    /// What sort of fault it is.
    pub kind: FaultKind,
    /// What is wrong.
    pub message: String,
}

impl Fault {
    /// A fault of the field at `path`.
    pub fn new(path: &str, kind: FaultKind, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            kind,
            message: message.into(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            write!(f, "{}", Plain(&self.message))
        } else {
            write!(f, "{}: {}", Plain(&self.path), Plain(&self.message))
        }
    }
}

/// The sorts of fault. The server answers the first two with 400, and the rest with 422.
///
/// Each displays as a stable code, such as `unknown-field`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// The object, its type or its metadata cannot be decoded.
    Malformed,
    /// The schema has no such field.
    UnknownField,
    /// The field is missing.
    Required,
    /// The value has the wrong type or format.
    WrongType,
    /// The value is none of those listed.
    NotInEnum,
    /// The string is too long.
    TooLong,
    /// The list or map has too many entries.
    TooMany,
    /// The item repeats an earlier one.
    Duplicate,
    /// The change is not allowed.
    Forbidden,
    /// The value breaks a pattern, a range or a rule.
    Invalid,
    /// The value falls under a schema keyword that cannot be checked offline. The server may accept it.
    Unsupported,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// All of an object's faults. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Faults(pub(super) Vec<Fault>);

impl Deref for Faults {
    type Target = [Fault];

    fn deref(&self) -> &[Fault] {
        &self.0
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages: Vec<_> = self.iter().map(Fault::to_string).collect();
        f.write_str(&messages.join("; "))
    }
}

impl std::error::Error for Faults {}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self(vec![fault])
    }
}

/// A place in an object. It lives on the stack, and becomes text only when there is a fault.
#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl Path<'_> {
    pub fn fault(&self, kind: FaultKind, message: impl Into<String>) -> Fault {
        Fault {
            path: self.to_string(),
            kind,
            message: message.into(),
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            // A key can be as long as the object, and is repeated for each fault below it.
            Self::Field(Self::Root, name) => write!(f, "{name:.320}"),
            Self::Field(parent, name) => write!(f, "{parent}.{name:.320}"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

/// A value as JSON, cut short enough for a message.
pub(super) fn excerpt(value: &(impl serde::Serialize + ?Sized)) -> String {
    let text = serde_json::to_string(value).unwrap_or_default();
    match text.char_indices().nth(64) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
