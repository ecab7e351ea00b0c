//! What a migration reports.

use std::fmt;

use provreq_schema::internal::text::with_causes;

use crate::Error;

/// How far a migration has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Migration {
    /// Objects that are now stored in the storage version.
    pub rewritten: u64,
    /// Objects that were deleted before their turn.
    pub vanished: u64,
    /// Objects that were left as they are, since they would lose a value or the server refused them.
    pub failed: u64,
}

/// An object that a migration has left as it is. It displays as one line.
#[derive(Debug)]
#[non_exhaustive]
pub struct LeftObject {
    /// `None` if its kind has none.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// Why it was left.
    pub cause: Error,
}

impl fmt::Display for LeftObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(f, "{namespace}/")?;
        }
        write!(f, "{}: {}", self.name, with_causes(&self.cause))?;
        // The server converts its cached copy before any write, so an edit cannot fix the object.
        if is_conversion_failure(&self.cause) {
            f.write_str("; fix the webhook, or move the storage version back to edit the object")?;
        }
        Ok(())
    }
}

/// The server has no status reason for a failed conversion, so its message is matched.
pub(super) fn is_conversion_failure(error: &Error) -> bool {
    error
        .status()
        .is_some_and(|status| status.message.contains("conversion webhook for"))
}
