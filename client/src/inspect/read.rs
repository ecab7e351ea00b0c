//! Reading objects as JSON, by name or by a query.

use futures::TryStreamExt;
use kube::{api::ListParams, core::NamespaceResourceScope};
use provreq_schema::internal::text::with_causes;
use provreq_workload::explain::inspect::{Dump, Query};
use serde_json::{Value, json};

use super::raw::Raw;
use crate::{AllNamespaces, Error, Object, TypedClient, scope};

/// Selects a node's pods. The server's cache has an index for that, and its database none.
pub(crate) fn on_node(name: &str) -> ListParams {
    ListParams::default()
        .fields(&format!("spec.nodeName={name}"))
        .match_any()
}

/// Adds the objects, or else a note on why there are none. Says whether they were read.
pub(super) fn add(dump: &mut Dump, what: &str, found: Result<Vec<Value>, Error>) -> bool {
    let note = match found {
        Ok(objects) => {
            dump.objects.extend(objects);
            return true;
        }
        Err(Error::Forbidden { .. }) => format!("{what} (forbidden)"),
        Err(error) => format!("{what} ({})", with_causes(&error)),
    };
    if !dump.unread.contains(&note) {
        dump.unread.push(note);
    }
    false
}

pub(super) fn raw<K: Object, S>(client: &TypedClient<K, S>) -> TypedClient<Raw<K>, S> {
    client.decoded_as()
}

/// A value for a field selector.
pub(super) fn escaped(value: &str) -> String {
    value
        .replace('\\', "\\\\")
        .replace(',', "\\,")
        .replace('=', "\\=")
}

pub(super) fn params(query: &Query) -> ListParams {
    ListParams {
        label_selector: Some(query.selector().to_owned()).filter(|selector| !selector.is_empty()),
        field_selector: query
            .name
            .as_ref()
            .map(|name| format!("metadata.name={}", escaped(name))),
        ..ListParams::default()
    }
}

pub(super) async fn read<K: Object<Scope = NamespaceResourceScope>>(
    client: AllNamespaces<K>,
    query: &Query,
) -> Result<Vec<Value>, Error> {
    match &query.namespace {
        Some(namespace) => read_from(&client.in_namespace(namespace), query).await,
        None => list(&client, &params(query)).await,
    }
}

pub(super) async fn read_from<K: Object, S: scope::Named>(
    client: &TypedClient<K, S>,
    query: &Query,
) -> Result<Vec<Value>, Error> {
    match &query.name {
        Some(name) => get(client.clone(), name.clone()).await,
        None => list(client, &params(query)).await,
    }
}

/// The object, or none.
pub(super) async fn get<K: Object, S: scope::Named>(
    client: TypedClient<K, S>,
    name: String,
) -> Result<Vec<Value>, Error> {
    match client.get_opt(&name).await {
        Err(Error::InvalidName { what: "name", .. }) => Ok(Vec::new()),
        found => Ok(found?.iter().map(|object| json!(object)).collect()),
    }
}

pub(super) async fn list_in<K: Object<Scope = NamespaceResourceScope>>(
    client: AllNamespaces<K>,
    query: &Query,
    params: &ListParams,
) -> Result<Vec<Value>, Error> {
    list_where(client, query.namespace.as_deref(), params, |_| true).await
}

/// Only the objects that are wanted are kept, since there may be many others.
pub(super) async fn list_where<K: Object<Scope = NamespaceResourceScope>>(
    client: AllNamespaces<K>,
    namespace: Option<&str>,
    params: &ListParams,
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<Vec<Value>, Error> {
    let mut objects = match namespace {
        Some(namespace) => client.in_namespace(namespace).list_stream(params),
        None => client.list_stream(params),
    };
    let mut wanted = Vec::new();
    while let Some(object) = objects.try_next().await? {
        let object = json!(object);
        if is_wanted(&object) {
            wanted.push(object);
        }
    }
    Ok(wanted)
}

pub(super) async fn list<K: Object, S>(
    client: &TypedClient<K, S>,
    params: &ListParams,
) -> Result<Vec<Value>, Error> {
    client
        .list_stream(params)
        .map_ok(|object| json!(object))
        .try_collect()
        .await
}

/// A string, or nothing for any other value.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The object's owner references.
pub(super) fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten()
}
