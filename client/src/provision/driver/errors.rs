//! Classifying the API server's errors.

use crate::{Error, provision::dry_run};

/// Whether it is certain that nothing was written.
pub(super) fn is_rejected<T>(result: &Result<T, Error>) -> bool {
    result.as_ref().is_err_and(|error| !error.is_transient())
}

/// A create gets a conflict when it comes second in updating a quota's count.
pub(super) fn is_race(error: &Error) -> bool {
    matches!(error, Error::AlreadyExists { .. } | Error::Conflict { .. })
}

/// Admission comes before the check of the name, so a full quota refuses even an object that exists.
pub(super) fn may_mean_name_taken(error: &Error) -> bool {
    is_race(error) || matches!(error, Error::Forbidden { .. })
}

/// The server has no code or reason for this, only its words.
pub(super) fn is_over_quota(error: &Error) -> bool {
    matches!(error, Error::Forbidden { status, .. } if status.message.contains("exceeded quota"))
}

/// Whether admission has judged the pod, and would refuse the real ones too.
pub(super) fn is_refusal_of_the_pod(error: &Error) -> bool {
    let Some(status) = error.status().filter(|_| !error.is_transient()) else {
        return false;
    };
    // The server has no code or reason for these, only its words. RBAC decides before the pod's name is read.
    let is_a_webhooks = status.message.contains("denied the request");
    match error {
        Error::Invalid { .. } => true,
        Error::Forbidden { .. } => is_a_webhooks || status.message.contains(dry_run::POD_NAME),
        _ => is_a_webhooks || (status.code == 400 && !is_dry_run_unsupported(error)),
    }
}

/// A webhook with side effects makes the server refuse every dry run that would call it.
pub(in crate::provision) fn is_dry_run_unsupported(error: &Error) -> bool {
    error
        .status()
        .is_some_and(|status| status.message.contains("does not support dry run"))
}

pub(super) fn is_about_content(error: &Error) -> bool {
    !(error.is_transient() || is_race(error) || is_over_quota(error))
}
