//! Errors, with the server's codes and reasons.

use kube::core::{
    Status,
    response::{StatusCause, StatusDetails},
};
use provreq_schema::validation::{Fault, FaultKind};
use serde_json::{Value, json};

use super::kinds::KindSpec;

pub(super) type ApiError = Box<Status>;

/// A failure with the usual reason for its code.
pub(super) fn failure(code: u16, message: impl AsRef<str>) -> ApiError {
    let reason = match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        405 => "MethodNotAllowed",
        409 => "Conflict",
        410 => "Expired",
        413 => "RequestEntityTooLarge",
        415 => "UnsupportedMediaType",
        422 => "Invalid",
        429 => "TooManyRequests",
        500 => "InternalError",
        501 => "NotImplemented",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "",
    };
    Status::failure(message.as_ref(), reason)
        .with_code(code)
        .boxed()
}

/// What the server answers when an error of its own has no status.
pub(super) fn unclassified(message: impl AsRef<str>) -> ApiError {
    Status::failure(message.as_ref(), "").with_code(500).boxed()
}

pub(super) fn unsupported(what: impl AsRef<str>) -> ApiError {
    failure(
        501,
        format!("the fake cluster does not support {}", what.as_ref()),
    )
}

pub(super) fn no_such_path() -> ApiError {
    failure(404, "the server could not find the requested resource")
}

pub(super) fn about(status: ApiError, group: &str, kind: &str, name: &str) -> ApiError {
    status
        .with_details(StatusDetails {
            name: name.into(),
            group: group.into(),
            kind: kind.into(),
            uid: String::new(),
            causes: Vec::new(),
            retry_after_seconds: 0,
        })
        .boxed()
}

pub(super) fn with_causes(mut status: ApiError, causes: Vec<StatusCause>) -> ApiError {
    if status.details.is_none() {
        status = about(status, "", "", "");
    }
    if let Some(details) = &mut status.details {
        details.causes = causes;
    }
    status
}

pub(super) fn not_found(kind: &KindSpec, name: &str) -> ApiError {
    about(
        failure(404, format!("{} {name:?} not found", kind.qualified())),
        &kind.group,
        &kind.plural,
        name,
    )
}

pub(super) fn already_exists(kind: &KindSpec, name: &str) -> ApiError {
    let status = Status::failure(
        &format!("{} {name:?} already exists", kind.qualified()),
        "AlreadyExists",
    );
    about(
        status.with_code(409).boxed(),
        &kind.group,
        &kind.plural,
        name,
    )
}

pub(super) fn conflict(kind: &KindSpec, name: &str, why: &str) -> ApiError {
    about(
        failure(
            409,
            format!("cannot write {} {name:?}: {why}", kind.qualified()),
        ),
        &kind.group,
        &kind.plural,
        name,
    )
}

pub(super) fn invalid_field(field: &str, message: &str) -> ApiError {
    let cause = StatusCause {
        reason: "FieldValueInvalid".into(),
        message: message.into(),
        field: field.into(),
    };
    with_causes(failure(422, format!("{field}: {message}")), vec![cause])
}

pub(super) fn from_faults(kind: &KindSpec, name: &str, faults: &[Fault]) -> ApiError {
    let message = faults
        .iter()
        .map(Fault::to_string)
        .collect::<Vec<_>>()
        .join("; ");
    let mut causes = Vec::new();
    for fault in faults {
        let reason = match fault.kind {
            FaultKind::Malformed | FaultKind::UnknownField => return failure(400, message),
            FaultKind::Unsupported => return unsupported(format!("this schema: {fault}")),
            FaultKind::Required => "FieldValueRequired",
            FaultKind::WrongType => "FieldValueTypeInvalid",
            FaultKind::NotInEnum => "FieldValueNotSupported",
            FaultKind::TooLong => "FieldValueTooLong",
            FaultKind::TooMany => "FieldValueTooMany",
            FaultKind::Duplicate => "FieldValueDuplicate",
            FaultKind::Forbidden => "FieldValueForbidden",
            _ => "FieldValueInvalid",
        };
        causes.push(StatusCause {
            reason: reason.into(),
            message: fault.message.clone(),
            field: fault.path.clone(),
        });
    }
    let status = failure(422, format!("{} {name:?} is invalid: {message}", kind.kind));
    with_causes(about(status, &kind.group, &kind.kind, name), causes)
}

pub(super) fn to_json(status: &Status) -> Value {
    let mut json = json!(status);
    json["kind"] = "Status".into();
    json["apiVersion"] = "v1".into();
    json
}
