//! What installing or migrating a CRD can fail with.

use std::fmt::Display;

use provreq_schema::internal::text::Plain;

use super::outcome::{LeftObject, Migration};
use crate::Error;

/// Why a CRD could not be installed or migrated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CrdError {
    /// A call failed.
    #[error(transparent)]
    Client(#[from] Error),
    /// The server took the CRD but did not start to serve it in time, or serves no version of it.
    #[error("the CRD {crd} is not established: {reason}")]
    #[non_exhaustive]
    NotEstablished {
        /// The CRD's name.
        crd: String,
        /// What its conditions say.
        reason: String,
    },
    /// The CRD has objects, and these changes can break them or their clients. It is as it was.
    #[error(
        "the CRD {crd} is in use, and these changes are breaking; if you mean them, use IfExists::ForceReplace:{}",
        lines(changes)
    )]
    #[non_exhaustive]
    Breaking {
        /// The CRD's name.
        crd: String,
        /// Each with its version and field.
        changes: Vec<String>,
    },
    /// The CRD with this name has a conversion webhook, and the migration was not given [its handler](super::Migrate::with_handler).
    #[error(
        "the CRD {0} has a conversion webhook, so give its handler to the migration with `with_handler`"
    )]
    HandlerNeeded(String),
    /// Objects may be stored in a version that is not served, so nothing shows what rewriting them would lose.
    #[error(
        "objects of {crd} may be stored in {version}, which is not served; serve it until they are migrated"
    )]
    #[non_exhaustive]
    StoredVersionNotServed {
        /// The CRD's name.
        crd: String,
        /// The version's name.
        version: String,
    },
    /// Some objects were left as they are, and so is `storedVersions`.
    #[error("{} objects of {crd} were not rewritten; fix them and run the migration again:{}", left.len(), lines(left))]
    #[non_exhaustive]
    Incomplete {
        /// The CRD's name.
        crd: String,
        /// How far the migration got.
        progress: Migration,
        /// Each of them, and why.
        left: Vec<LeftObject>,
    },
    /// The spec of the CRD with this name changed meanwhile, so `storedVersions` is as it was.
    #[error("the CRD {0} changed during the migration; run it again")]
    Changed(String),
}

/// Formats the first twenty items, each on an indented line.
fn lines(items: &[impl Display]) -> String {
    const SHOWN: usize = 20;
    let mut text = String::new();
    for item in items.iter().take(SHOWN) {
        text += &format!("\n  {}", Plain(item));
    }
    if items.len() > SHOWN {
        text += &format!("\n  and {} more", items.len() - SHOWN);
    }
    text
}
