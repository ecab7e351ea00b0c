//! Deleting, with preconditions, finalizers and propagation.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    builtin,
    context::Context,
    kind_version::Key,
    list,
    metadata::{bump_generation, finalizers, is_deleting},
    status::{self, ApiError},
    store::Store,
};
use crate::{
    fake::clock,
    json::{items, set, set_list, text},
};

pub(super) const ORPHAN: &str = "orphan";
pub(super) const FOREGROUND: &str = "foregroundDeletion";

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(super) enum Propagation {
    Background,
    Foreground,
    Orphan,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    dry_run: Vec<String>,
    grace_period_seconds: Option<i64>,
    preconditions: Value,
    propagation_policy: Option<Propagation>,
}

pub(super) fn delete(store: &mut Store, context: &Context) -> Result<Value, ApiError> {
    let options = options(context)?;
    let live = context.live(store)?;
    let remains = delete_one(store, context, &live, &options)?;
    let spec = &context.kind.spec;
    let details = json!({
        "name": context.name(),
        "group": spec.group,
        "kind": spec.plural,
        "uid": live["metadata"]["uid"],
    });
    let success = json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Success",
        "details": details,
    });
    Ok(remains.unwrap_or(success))
}

pub(super) fn delete_collection(store: &mut Store, context: &Context) -> Result<Value, ApiError> {
    let options = options(context)?;
    let listed = list::list(store, context)?;
    for live in items(&listed["items"]) {
        delete_one(store, context, live, &options)?;
    }
    Ok(listed)
}

fn options(context: &Context) -> Result<Options, ApiError> {
    let request = context.request;
    let given = match (request.body.is_empty(), request.param("propagationPolicy")) {
        (false, _) => request.json()?,
        (true, "") => json!({}),
        (true, policy) => json!({ "propagationPolicy": policy }),
    };
    if !given["orphanDependents"].is_null() {
        return Err(status::unsupported(
            "orphanDependents; use propagationPolicy",
        ));
    }
    let mut options: Options =
        serde_json::from_value(given).map_err(|error| status::failure(422, error.to_string()))?;
    if request.body.is_empty() {
        options.grace_period_seconds = request.param("gracePeriodSeconds").parse().ok();
    }
    if request.body.is_empty() && request.is_dry_run() {
        options.dry_run.push("All".into());
    }
    Ok(options)
}

/// Deletes one object, and returns it if finalizers keep it.
fn delete_one(
    store: &mut Store,
    context: &Context,
    live: &Value,
    options: &Options,
) -> Result<Option<Value>, ApiError> {
    let kind = &context.kind;
    let name = text(&live["metadata"]["name"]);
    for field in ["uid", "resourceVersion"] {
        if !options.preconditions[field].is_null()
            && options.preconditions[field] != live["metadata"][field]
        {
            return Err(status::conflict(
                &kind.spec,
                name,
                &format!("the {field} precondition failed"),
            ));
        }
    }
    let orphans =
        kind.spec.strategy.orphans && !finalizers(live).iter().any(|found| found == FOREGROUND);
    let propagation = options
        .propagation_policy
        .or(orphans.then_some(Propagation::Orphan));
    if !options.dry_run.is_empty() {
        return Ok(marked_for_deletion(
            live,
            propagation,
            options.grace_period_seconds,
        ));
    }
    let key = kind.key(context.namespace(), name);
    remove(store, &key, propagation, options.grace_period_seconds);
    store
        .get(&key)
        .map(|stored| kind.to_response(stored))
        .transpose()
}

/// Removes the object, or marks it if it has finalizers.
pub(super) fn remove(
    store: &mut Store,
    key: &Key,
    propagation: Option<Propagation>,
    grace: Option<i64>,
) {
    let Some(stored) = store.get(key) else { return };
    let new = marked_for_deletion(stored, propagation, grace);
    if new.as_ref() != Some(stored) {
        store.commit(key, new);
    }
}

/// The object marked for deletion, or `None` if nothing holds it.
fn marked_for_deletion(
    object: &Value,
    propagation: Option<Propagation>,
    grace: Option<i64>,
) -> Option<Value> {
    let mut held_by = finalizers(object).to_vec();
    for (policy, finalizer) in [
        (Propagation::Orphan, ORPHAN),
        (Propagation::Foreground, FOREGROUND),
    ] {
        match propagation {
            Some(chosen) if chosen != policy => held_by.retain(|found| found != finalizer),
            Some(_) if !held_by.iter().any(|found| found == finalizer) => {
                held_by.push(finalizer.into())
            }
            _ => {}
        }
    }
    let grace = builtin::grace_period(object, grace);
    if held_by.is_empty() && grace <= 0 {
        return None;
    }
    let mut object = object.clone();
    set_list(&mut object["metadata"], "finalizers", held_by);
    if !is_deleting(&object) {
        bump_generation(&mut object);
        let end = clock::now()
            .0
            .saturating_add(jiff::SignedDuration::from_secs(grace));
        set(
            &mut object["metadata"],
            "deletionTimestamp",
            json!(end.ok().map(Time)),
        );
    }
    set(
        &mut object["metadata"],
        "deletionGracePeriodSeconds",
        grace.into(),
    );
    Some(object)
}
