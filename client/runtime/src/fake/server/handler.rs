//! Routing a request to the code for its verb.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::{
    collector,
    context::Context,
    delete, list, patch,
    request::{self, Request},
    response::{Response, error_response, json_response, metadata_only},
    scale,
    status::{self, ApiError},
    store::Store,
    watch, write,
};
use crate::{Call, Verb};

const MAX_BODY_BYTES: usize = 3 << 20;

/// Whether this is a dry run of a kind that is not installed. Like discovery, it only shows what the server has.
pub(in crate::fake) fn is_dry_run_of_unknown_kind(store: &Mutex<Store>, request: &Request) -> bool {
    request.is_dry_run()
        && store
            .lock()
            .find(&request.call.group, &request.call.resource)
            .is_none()
}

/// Whether this is an apply or an update of an object that it would create, which needs the `create` permission too.
pub(in crate::fake) fn would_create(store: &Store, request: &Request) -> bool {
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

pub(in crate::fake) fn handle(shared: &Arc<Mutex<Store>>, request: &Request) -> Response {
    let store = &mut *shared.lock();
    let kind = match store.resolve(request) {
        Ok(kind) => kind,
        Err(error) => return error_response(&error),
    };
    let mut context = Context {
        request,
        warnings: kind.version().warning.iter().cloned().collect(),
        kind,
        empty_metadata: Default::default(),
    };
    let mut response =
        dispatch(shared, store, &mut context).unwrap_or_else(|error| error_response(&error));
    collector::collect(store);
    for text in &context.warnings {
        if let Ok(header) = format!("299 - {}", json!(text)).parse() {
            response.headers_mut().append(http::header::WARNING, header);
        }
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
    Ok(json_response(code, &body))
}
