//! The result of checking one version of a CRD.

/// What is wrong with a version, and what only the server can tell.
#[derive(Default)]
pub(super) struct Findings {
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}
