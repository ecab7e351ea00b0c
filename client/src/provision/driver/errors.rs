//! Classifying the API server's errors.

use crate::{Error, provision::dry_run};

/// Whether it is certain that nothing was written.
pub(super) fn is_rejected<T>(result: &Result<T, Error>) -> bool {
    result.as_ref().is_err_and(|error| !error.is_transient())
}

/// Whether another writer came first. A create also gets a conflict when it loses the race to update a quota's
/// usage.
pub(super) fn is_race(error: &Error) -> bool {
    matches!(error, Error::AlreadyExists { .. } | Error::Conflict { .. })
}

/// Admission comes before the check of the name, so a full quota refuses even an object that exists.
pub(super) fn may_mean_name_taken(error: &Error) -> bool {
    is_race(error) || matches!(error, Error::Forbidden { .. })
}

/// Only the message shows that a ResourceQuota has refused the object.
pub(super) fn is_over_quota(error: &Error) -> bool {
    matches!(error, Error::Forbidden { status, .. } if status.message.contains("exceeded quota"))
}

/// Whether admission has judged the pod, and would refuse the real ones too.
pub(super) fn is_refusal_of_the_pod(error: &Error) -> bool {
    if error.is_transient() {
        return false;
    }
    let Some(status) = error.status() else {
        return false;
    };
    // Only the message tells these cases apart. An RBAC refusal lacks the pod's name, because authorization
    // comes before the body is read.
    let is_from_webhook = status.message.contains("denied the request");
    match error {
        Error::Invalid { .. } => true,
        Error::Forbidden { .. } => is_from_webhook || status.message.contains(dry_run::POD_NAME),
        _ => is_from_webhook || (status.code == 400 && !is_dry_run_unsupported(error)),
    }
}

/// A webhook with side effects makes the server refuse every dry run that would call it.
pub(in crate::provision) fn is_dry_run_unsupported(error: &Error) -> bool {
    error
        .status()
        .is_some_and(|status| status.message.contains("does not support dry run"))
}

/// Whether the server has refused the object for what is in it.
pub(super) fn is_about_content(error: &Error) -> bool {
    !(error.is_transient() || is_race(error) || is_over_quota(error))
}

/// Whether the reply is 429 Too Many Requests or 503 Service Unavailable.
pub(super) fn is_server_busy(error: &Error) -> bool {
    error
        .status()
        .is_some_and(|status| matches!(status.code, 429 | 503))
}
