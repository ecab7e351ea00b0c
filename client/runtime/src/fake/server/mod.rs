//! The API server's behaviour.

mod builtin;
mod collector;
mod definitions;
mod delete;
mod discovery;
mod json_patch;
mod kind_version;
mod kinds;
mod list;
mod metadata;
mod patch;
mod request;
mod scale;
mod selector;
mod status;
mod store;
mod strategic;
mod watch;
mod write;

use std::sync::Arc;

use bytes::Bytes;
pub(super) use definitions::add as add_crd;
pub(super) use discovery::discover;
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use kind_version::KindVersion;
pub(super) use kinds::KindSpec;
use kube::core::Status;
use parking_lot::Mutex;
pub(super) use request::Request;
use serde_json::{Value, json};
pub(super) use store::Store;
use tower::BoxError;
pub(super) use write::seed;

use crate::{Call, Verb};

pub(super) type Response = http::Response<UnsyncBoxBody<Bytes, BoxError>>;
type ApiError = Box<Status>;

const MAX_BODY_BYTES: usize = 3 << 20;

/// One request, with the kind and version that it turned out to be for.
struct Context<'a> {
    request: &'a Request,
    kind: KindVersion,
    warnings: Vec<String>,
    /// Empty lists and maps that an apply leaves in the stored metadata.
    empty_metadata: serde_json::Map<String, Value>,
}

/// Whether this is a dry run of a kind that is not held. Like discovery, it only shows what the server has.
pub(super) fn is_dry_run_of_unknown_kind(store: &Mutex<Store>, request: &Request) -> bool {
    request.is_dry_run()
        && store
            .lock()
            .find(&request.call.group, &request.call.resource)
            .is_none()
}

/// Whether this is an apply or an update of an object that it would create, which takes that right too.
pub(super) fn would_create(store: &Store, request: &Request) -> bool {
    let Call {
        verb,
        namespace,
        name,
        subresource,
        ..
    } = &request.call;
    let Ok(kind) = store.resolve(request) else {
        return false;
    };
    let may_create = (*verb == Verb::Patch && request.is_apply())
        || (*verb == Verb::Update && kind.spec.strategy.put.creates);
    let key = kind.key(
        namespace.as_deref().unwrap_or_default(),
        name.as_deref().unwrap_or_default(),
    );
    may_create && subresource.is_none() && store.get(&key).is_none()
}

pub(super) fn handle(shared: &Arc<Mutex<Store>>, request: &Request) -> Response {
    let store = &mut *shared.lock();
    let kind = match store.resolve(request) {
        Ok(kind) => kind,
        Err(error) => return refuse(&error),
    };
    let mut context = Context {
        request,
        warnings: kind.version().warning.iter().cloned().collect(),
        kind,
        empty_metadata: Default::default(),
    };
    let mut response = dispatch(shared, store, &mut context).unwrap_or_else(|error| refuse(&error));
    collector::collect(store);
    for warning in context
        .warnings
        .iter()
        .flat_map(|text| format!("299 - {}", json!(text)).parse())
    {
        response
            .headers_mut()
            .append(http::header::WARNING, warning);
    }
    response
}

fn dispatch(
    shared: &Arc<Mutex<Store>>,
    store: &mut Store,
    context: &mut Context,
) -> Result<Response, ApiError> {
    let request = context.request;
    request.check_options()?;
    if request.body.len() > MAX_BODY_BYTES {
        return Err(status::failure(
            413,
            format!("Request entity too large: limit is {MAX_BODY_BYTES}"),
        ));
    }
    let (code, mut body) = match request.call.verb {
        _ if request.call.subresource.as_deref() == Some(request::SCALE) => {
            (200, scale::handle(store, context)?)
        }
        Verb::Watch => return watch::start(shared, store, context),
        Verb::Get => (200, context.live(store)?),
        Verb::List => (200, list::list(store, context)?),
        Verb::Create => (201, write::create(store, context)?),
        Verb::Update => write::replace(store, context)?,
        Verb::Patch => patch::patch(store, context)?,
        Verb::Delete => (200, delete::delete(store, context)?),
        Verb::DeleteCollection => (200, delete::delete_collection(store, context)?),
    };
    if request.wants_metadata_only() && body["kind"] != "Status" {
        body = metadata_only(
            &body,
            matches!(request.call.verb, Verb::List | Verb::DeleteCollection),
        );
    }
    Ok(answer(code, &body))
}

impl Context<'_> {
    fn name(&self) -> &str {
        self.request.call.name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.request.call.namespace.as_deref().unwrap_or_default()
    }

    /// The addressed object, in the requested version.
    fn live(&self, store: &Store) -> Result<Value, ApiError> {
        let stored = store.get(&self.kind.key(self.namespace(), self.name()));
        self.kind
            .to_response(stored.ok_or_else(|| status::not_found(&self.kind.spec, self.name()))?)
    }
}

fn metadata_only(body: &Value, is_list: bool) -> Value {
    let mut partial = json!({ "apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": body["metadata"] });
    if is_list {
        partial["kind"] = "PartialObjectMetadataList".into();
        partial["items"] = super::items(&body["items"])
            .iter()
            .map(|item| metadata_only(item, false))
            .collect();
    }
    partial
}

fn answer(code: u16, body: &Value) -> Response {
    respond(
        code,
        Full::new(Bytes::from(body.to_string()))
            .map_err(|never| match never {})
            .boxed_unsync(),
    )
}

fn respond(code: u16, body: UnsyncBoxBody<Bytes, BoxError>) -> Response {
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

fn refuse(status: &Status) -> Response {
    answer(status.code, &status::to_json(status))
}

pub(super) fn failure_of(call: &Call, code: u16, message: &str) -> Response {
    let failure = status::failure(code, message);
    refuse(&status::about(
        failure,
        &call.group,
        &call.resource,
        call.name.as_deref().unwrap_or_default(),
    ))
}

pub(super) fn broken_connection() -> BoxError {
    std::io::Error::new(
        std::io::ErrorKind::ConnectionReset,
        "the fake cluster broke the connection",
    )
    .into()
}
