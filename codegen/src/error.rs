//! Why generation stops.

use std::{fmt, io, path::PathBuf};

/// Why generation stops. Nothing has been written unless the error is [`Error::Io`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or written.
    #[error("cannot access {}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// A version's source file does not hold what the generator needs.
    #[error("{}: {problem}", path.display())]
    Source {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The registered kinds and versions do not fit together.
    #[error("{0}")]
    Registration(String),
    /// The API server would refuse the schema.
    #[error(
        "the schema of {kind} {version} is not structural:{}",
        bullets(violations)
    )]
    NotStructural {
        /// The kind.
        kind: String,
        /// The version.
        version: String,
        /// Each path, and the rule it breaks.
        violations: Vec<Violation>,
    },
    /// The server would refuse the CRD or lose data under it, or the generated code would not compile.
    #[error("{subject} cannot be generated as it is written:{}", bullets(problems))]
    #[non_exhaustive]
    Refused {
        /// The kind, and its version if the problems are of one.
        subject: String,
        /// Each type and field, and what to write for it.
        problems: Vec<String>,
    },
    /// A version differs from the storage version in ways that no declaration accounts for.
    #[error(
        "{kind} {version} cannot be converted to and from {storage}:{}",
        bullets(differences)
    )]
    Unconvertible {
        /// The kind.
        kind: String,
        /// The version that needs declarations.
        version: String,
        /// The storage version.
        storage: String,
        /// Each type and field, and what to write for it.
        differences: Vec<String>,
    },
    /// Without a webhook the server would only relabel objects, and prune what does not fit.
    #[error(
        "{kind} {version} differs in shape from {storage} at {path}, so the server would lose data; \
         declare a conversion webhook with `Kind::webhook`"
    )]
    WebhookNeeded {
        /// The kind.
        kind: String,
        /// The version that differs.
        version: String,
        /// The storage version.
        storage: String,
        /// The first place where they differ.
        path: String,
    },
    /// A first run would write a CRD that is stricter than kube's `crd()`, in these ways.
    #[error(
        "the CRDs would be stricter than kube's `crd()` in {} places, such as:{}\n\
         Write one of these on the generator:\n  \
         for a new API:             .refinements(provreq_codegen::Refinement::ALL)\n  \
         for one that has shipped:  .refinements(&[])",
        .0.len(),
        bullets(.0.iter().take(3))
    )]
    StricterThanKube(Vec<String>),
    /// These changes to the CRDs on disk can break users or stored objects. [`Mode::AcceptBreaking`](crate::Mode::AcceptBreaking) makes them.
    #[error(
        "these changes to the CRDs on disk are breaking:{}\n\
         If you mean them, run the generator with `--accept-breaking`. If a refinement makes them, leave it out of `.refinements(..)`.",
        bullets(.0)
    )]
    Breaking(Vec<String>),
    /// An output folder holds files that the generator did not write.
    #[error("these files are in a generated folder but were not generated; move or delete them:{}",
        bullets(.0.iter().map(|path| path.display())))]
    ForeignFiles(Vec<PathBuf>),
    /// Generated code could not be formatted.
    #[error("cannot format generated code: {0}")]
    Format(String),
    /// Text is not the YAML of one or more CRDs.
    #[error("{0}")]
    Yaml(String),
    /// The Kubernetes version is older than `apiextensions.k8s.io/v1`.
    #[error("Kubernetes 1.{0} is too old: 1.16 is the first with apiextensions.k8s.io/v1")]
    KubernetesTooOld(u32),
}

impl Error {
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io {
            path: path.into(),
            source,
        }
    }
}

/// A place in a schema that the server would refuse.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The field, such as `.spec.ports[*]`. The root is `.`.
    pub path: String,
    /// The rule it breaks.
    pub rule: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.rule)
    }
}

fn bullets(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .flat_map(|item| ["\n  ".into(), item.to_string()])
        .collect()
}
