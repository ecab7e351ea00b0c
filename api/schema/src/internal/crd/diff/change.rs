//! One line of a comparison of CRDs.

use std::fmt;

pub(super) const BREAKING: bool = true;
pub(super) const SAFE: bool = false;

/// One difference between two CRDs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Whether it can break a user or a stored object. True when that is unknown.
    pub is_breaking: bool,
    /// Whether it breaks nothing by itself, and still needs attention, as an added enum value does.
    pub is_caution: bool,
    /// The CRD, version and field.
    pub path: String,
    /// What changed.
    pub description: String,
}

impl Change {
    pub(super) fn new(is_breaking: bool, path: &str, description: String) -> Self {
        Self {
            is_breaking,
            is_caution: false,
            path: path.trim().into(),
            description,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = if self.is_breaking {
            "breaking"
        } else if self.is_caution {
            "caution"
        } else {
            "safe"
        };
        write!(f, "{word}: {}: {}", self.path, self.description)
    }
}
