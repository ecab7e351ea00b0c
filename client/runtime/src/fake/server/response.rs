//! Building HTTP responses.

use bytes::Bytes;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use kube::core::Status;
use serde_json::{Value, json};
use tower::BoxError;

use super::status;
use crate::{Call, json::items};

pub(in crate::fake) type Response = http::Response<UnsyncBoxBody<Bytes, BoxError>>;

pub(super) fn metadata_only(body: &Value, is_list: bool) -> Value {
    let mut partial = json!({
        "apiVersion": "meta.k8s.io/v1",
        "kind": "PartialObjectMetadata",
        "metadata": body["metadata"],
    });
    if is_list {
        partial["kind"] = "PartialObjectMetadataList".into();
        partial["items"] = items(&body["items"])
            .iter()
            .map(|item| metadata_only(item, false))
            .collect();
    }
    partial
}

pub(super) fn json_response(code: u16, body: &Value) -> Response {
    respond(
        code,
        Full::new(Bytes::from(body.to_string()))
            .map_err(|never| match never {})
            .boxed_unsync(),
    )
}

pub(super) fn respond(code: u16, body: UnsyncBoxBody<Bytes, BoxError>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = code
        .try_into()
        .unwrap_or(http::StatusCode::INTERNAL_SERVER_ERROR);
    response.headers_mut().insert(
        http::header::CONTENT_TYPE,
        http::HeaderValue::from_static("application/json"),
    );
    response
}

pub(super) fn error_response(status: &Status) -> Response {
    json_response(status.code, &status::to_json(status))
}

pub(in crate::fake) fn failure_of(call: &Call, code: u16, message: &str) -> Response {
    let failure = status::failure(code, message);
    error_response(&status::about(
        failure,
        &call.group,
        &call.resource,
        call.name.as_deref().unwrap_or_default(),
    ))
}

pub(in crate::fake) fn broken_connection() -> BoxError {
    std::io::Error::new(
        std::io::ErrorKind::ConnectionReset,
        "the fake cluster broke the connection",
    )
    .into()
}
