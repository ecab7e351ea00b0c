//! Where in a CRD's schema a check is.

use crate::validation::fault::{Fault, FaultKind};

pub(super) struct Location {
    pub path: String,
    /// False below a list whose items have no keys, where an update cannot be matched with what it replaces.
    pub has_old_value: bool,
}

impl Location {
    pub fn fault(&self, kind: FaultKind, message: String) -> Fault {
        Fault::new(self.path.trim_start_matches('.'), kind, message)
    }

    pub fn below(&self, step: &str) -> Self {
        Self {
            path: format!("{}{step}", self.path),
            has_old_value: self.has_old_value,
        }
    }
}
