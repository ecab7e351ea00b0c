//! What a call can fail with.

use std::{fmt, sync::Arc, time::Duration};

use kube::core::{Status, response::StatusCause};
use provreq_schema::internal::text::{Plain, causes};
use serde::Serialize;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The cluster does not have the kind at all.
    #[error(
        "the CRD {crd} is not installed; install it with `kubectl apply -f` or with `crd::install`"
    )]
    #[non_exhaustive]
    CrdNotInstalled {
        /// The CRD's name.
        crd: String,
    },
    /// The cluster has the kind, but not in a version that this client speaks.
    #[error("{crd} is not served as {}; the cluster serves {}", wanted.join(" or "), served.join(", "))]
    #[non_exhaustive]
    VersionNotServed {
        /// The CRD's name.
        crd: String,
        /// The versions that this client speaks.
        wanted: Vec<String>,
        /// The versions that the cluster serves.
        served: Vec<String>,
    },
    /// The object, or the namespace to create it in, does not exist.
    #[error("cannot {call}: {}", Plain(&status.message))]
    #[non_exhaustive]
    NotFound {
        /// The call.
        call: Box<Call>,
        /// The server's answer.
        status: Box<Status>,
    },
    /// The name is taken.
    #[error("cannot {call}: it already exists")]
    #[non_exhaustive]
    AlreadyExists {
        /// The call.
        call: Box<Call>,
        /// The server's answer.
        status: Box<Status>,
    },
    /// The object has changed since it was read, or a precondition does not hold.
    #[error("cannot {call}: {}", Plain(&status.message))]
    #[non_exhaustive]
    Conflict {
        /// The call.
        call: Box<Call>,
        /// The server's answer.
        status: Box<Status>,
    },
    /// An apply would change fields that other managers own.
    #[error(
        "cannot {call}: {}; leave these out, or force the apply",
        join(conflicts)
    )]
    #[non_exhaustive]
    ApplyConflict {
        /// The call.
        call: Box<Call>,
        /// Each field and its owner.
        conflicts: Vec<FieldConflict>,
        /// The server's answer.
        status: Box<Status>,
    },
    /// RBAC or an admission rule refuses the call.
    #[error("forbidden to {call}: {}", Plain(&status.message))]
    #[non_exhaustive]
    Forbidden {
        /// The call, with the verb and resource that a role would have to grant.
        call: Box<Call>,
        /// The server's answer.
        status: Box<Status>,
    },
    /// The object breaks the schema.
    #[error("cannot {call}: {}", Plain(&status.message))]
    #[non_exhaustive]
    Invalid {
        /// The call.
        call: Box<Call>,
        /// Each field and what is wrong with it.
        causes: Vec<StatusCause>,
        /// The server's answer.
        status: Box<Status>,
    },
    /// The server refused for another reason, such as [throttling](Self::is_throttled).
    #[error("cannot {call}: the server {} {}: {}", answered(status), status.code, Plain(&status.message))]
    #[non_exhaustive]
    Api {
        /// The call.
        call: Box<Call>,
        /// The server's answer.
        status: Box<Status>,
    },
    /// The server went silent. A write may still have been made.
    #[error("cannot {call}: no answer within {after:?}")]
    #[non_exhaustive]
    Timeout {
        /// The call.
        call: Box<Call>,
        /// How long the client waited.
        after: Duration,
    },
    /// The name or namespace would change which URL is called, so nothing was sent.
    #[error("{value:?} is not a usable {what}: it {rule}")]
    #[non_exhaustive]
    InvalidName {
        /// `name` or `namespace`.
        what: &'static str,
        /// What was given.
        value: String,
        /// The rule it breaks.
        rule: String,
    },
    /// What the call was given cannot be used, for this reason, so nothing was sent.
    #[error("{0}")]
    BadInput(String),
    /// Work that takes several calls gave up, because others kept changing what is named here. It is transient.
    #[error("{0} keeps changing under this call; try again")]
    Contended(String),
    /// The answer does not fit the type.
    #[error("cannot decode the answer to {call}")]
    #[non_exhaustive]
    Decode {
        /// The call.
        call: Box<Call>,
        /// The cause.
        source: serde_json::Error,
    },
    /// The request could not be built or sent, or the connection broke. A write may still have been made.
    #[error("cannot {call}")]
    #[non_exhaustive]
    Transport {
        /// The call.
        call: Box<Call>,
        /// The cause.
        source: Box<kube::Error>,
    },
    /// There is no usable kubeconfig or service account.
    #[error("cannot set up a connection to the cluster")]
    Connect(#[source] Box<kube::Error>),
    /// An informer did not finish its first list in time, cannot watch, or has stopped.
    #[error("the informer for {resource} is not in sync")]
    #[non_exhaustive]
    NotSynced {
        /// What it watches.
        resource: String,
        /// Its latest failure.
        source: Option<Arc<Error>>,
    },
}

fn answered(status: &Status) -> &'static str {
    if status.code == 429 {
        "is throttling calls, and answered"
    } else {
        "answered"
    }
}

/// Whether the call, the credentials or the certificates are at fault, and not the network.
fn is_misconfigured(error: &kube::Error) -> bool {
    // The TLS libraries and the proxy tunnel share no error type, so their messages are matched.
    const MESSAGES: [&str; 3] = [
        "invalid peer certificate",
        "certificate verify failed",
        "proxy authentication required",
    ];
    if matches!(error, kube::Error::BuildRequest(_)) {
        return true;
    }
    causes(error).any(|cause| {
        let text = cause.to_string();
        cause.is::<kube::client::AuthError>()
            || MESSAGES.iter().any(|message| text.contains(message))
    })
}

impl Error {
    /// The server's answer, if it gave one.
    pub fn status(&self) -> Option<&Status> {
        match self {
            Self::NotFound { status, .. }
            | Self::AlreadyExists { status, .. }
            | Self::Conflict { status, .. }
            | Self::ApplyConflict { status, .. }
            | Self::Forbidden { status, .. }
            | Self::Invalid { status, .. }
            | Self::Api { status, .. } => Some(status),
            _ => None,
        }
    }

    /// Whether the same call may succeed later with nothing changed. After such an error it is unknown
    /// whether a write was made.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Timeout { .. } | Self::Contended(_) => true,
            Self::Transport { source, .. } => !is_misconfigured(source),
            Self::Decode { source, .. } => source.is_eof(),
            Self::Api { status, .. } => matches!(status.code, 408 | 410 | 429 | 500 | 502..),
            Self::NotSynced { source, .. } => {
                source.as_ref().is_none_or(|source| source.is_transient())
            }
            _ => false,
        }
    }

    /// Whether the server answered 429 Too Many Requests, even after any retries. Such an error is transient.
    pub fn is_throttled(&self) -> bool {
        match self {
            Self::NotSynced {
                source: Some(cause),
                ..
            } => cause.is_throttled(),
            _ => self.is_api(429),
        }
    }

    pub(crate) fn connect(cause: impl Into<kube::Error>) -> Self {
        Self::Connect(Box::new(cause.into()))
    }

    /// Whether the server answered 401 Unauthorized or 403 Forbidden.
    pub(crate) fn is_auth_failure(&self) -> bool {
        self.status()
            .is_some_and(|status| matches!(status.code, 401 | 403))
    }

    pub(crate) fn from_status(call: Call, status: Status) -> Self {
        let causes = status
            .details
            .as_ref()
            .map(|details| details.causes.clone())
            .unwrap_or_default();
        let conflicts: Vec<_> = causes
            .iter()
            .filter_map(FieldConflict::from_cause)
            .collect();
        let call = Box::new(call);
        let status = Box::new(status);
        match status.code {
            403 => Self::Forbidden { call, status },
            404 if names_an_object(&status) => Self::NotFound { call, status },
            409 if status.is_already_exists() => Self::AlreadyExists { call, status },
            409 if !conflicts.is_empty() => Self::ApplyConflict {
                call,
                conflicts,
                status,
            },
            409 => Self::Conflict { call, status },
            422 => Self::Invalid {
                call,
                causes,
                status,
            },
            _ => Self::Api { call, status },
        }
    }

    /// Whether this is [`Error::Api`] with this code. It is false for errors that have a variant of their own.
    pub(crate) fn is_api(&self, code: u16) -> bool {
        matches!(self, Self::Api { status, .. } if status.code == code)
    }
}

/// A 404 for a path that is not served names nothing.
fn names_an_object(status: &Status) -> bool {
    status
        .details
        .as_ref()
        .is_some_and(|details| !details.name.is_empty())
}

fn join(conflicts: &[FieldConflict]) -> String {
    let texts: Vec<_> = conflicts.iter().map(ToString::to_string).collect();
    texts.join(", ")
}

/// An API call, in RBAC's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The verb.
    pub verb: Verb,
    /// The API group. Empty for the core group.
    pub group: String,
    /// The plural name of the kind.
    pub resource: String,
    /// The subresource, such as `status`.
    pub subresource: Option<String>,
    /// The namespace, if the call is within one.
    pub namespace: Option<String>,
    /// The object's name, if the call is about one.
    pub name: Option<String>,
}

impl Call {
    pub(crate) fn undecodable(&self, source: serde_json::Error) -> Error {
        Error::Decode {
            call: self.clone().into(),
            source,
        }
    }

    pub(crate) fn unsendable(self, source: kube::Error) -> Error {
        Error::Transport {
            call: self.into(),
            source: source.into(),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !self.group.is_empty() {
            write!(f, ".{}", self.group)?;
        }
        if let Some(subresource) = &self.subresource {
            write!(f, "/{subresource}")?;
        }
        match (
            self.namespace.as_ref().map(Plain),
            self.name.as_ref().map(Plain),
        ) {
            (Some(namespace), Some(name)) => write!(f, " {namespace}/{name}"),
            (Some(namespace), None) => write!(f, " in {namespace}"),
            (None, Some(name)) => write!(f, " {name}"),
            (None, None) => Ok(()),
        }
    }
}

/// What a call does. It displays as RBAC spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verb {
    /// Reads one object.
    Get,
    /// Reads many.
    List,
    /// Follows changes.
    Watch,
    /// Adds an object.
    Create,
    /// Replaces an object.
    Update,
    /// Patches or applies an object.
    Patch,
    /// Deletes one object.
    Delete,
    /// Deletes many.
    DeleteCollection,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A field that another manager owns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldConflict {
    /// The field, such as `.status.conditions[type="Accepted"].reason`.
    pub field: String,
    /// Its owner.
    pub manager: String,
}

impl FieldConflict {
    /// The message is `conflict with "manager"`, and may go on to name a version or subresource.
    fn from_cause(cause: &StatusCause) -> Option<Self> {
        if cause.reason != "FieldManagerConflict" {
            return None;
        }
        let owner = cause.message.strip_prefix("conflict with ")?;
        let quoted = serde_json::Deserializer::from_str(owner)
            .into_iter()
            .next()
            .and_then(Result::ok);
        Some(Self {
            field: cause.field.clone(),
            manager: quoted.unwrap_or_else(|| owner.into()),
        })
    }
}

impl fmt::Display for FieldConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is owned by {:?}", Plain(&self.field), self.manager)
    }
}
