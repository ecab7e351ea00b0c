//! Replacing the spec of a CRD that others may use and manage too.

use std::slice;

use kube::{
    ResourceExt,
    api::{ListParams, ObjectList, PostParams},
};
use provreq_schema::internal::crd::diff;
use serde_json::{Value, json};

use super::{
    definition::{Crd, endpoint},
    error::CrdError,
};
use crate::{
    Connection, Error,
    conflict::ConflictRetries,
    fields_v1::{Fields, ITSELF, Step},
    json::items,
};

const CA_BUNDLE: &str = "/conversion/webhook/clientConfig/caBundle";

pub(super) async fn replace(
    connection: &Connection,
    crd: &Crd,
    is_forced: bool,
) -> Result<(), CrdError> {
    let crds = connection.cluster_scoped::<Crd>();
    let name = crd.name_any();
    let mut retries = ConflictRetries::new();
    loop {
        let live = crds.get(&name).await?;
        let wanted = with_what_others_own(crd, &live)?;
        // Evaluating CEL rules would link an evaluator into every client.
        let changes = diff(slice::from_ref(&live), slice::from_ref(&wanted), |_, _| {
            false
        });
        let breaking: Vec<_> = changes.iter().filter(|change| change.is_breaking).collect();
        if !is_forced && !breaking.is_empty() && !is_unused(connection, &live).await {
            let changes = breaking
                .iter()
                .map(|change| format!("{}: {}", change.path, change.description));
            return Err(CrdError::Breaking {
                crd: name,
                changes: changes.collect(),
            });
        }
        match crds.replace(&name, &PostParams::default(), &wanted).await {
            Ok(_) => return Ok(()),
            Err(error) => retries.wait_or_fail(error).await?,
        }
    }
}

/// Whether the CRD has no objects. It is false if they cannot be listed.
async fn is_unused(connection: &Connection, crd: &Crd) -> bool {
    let Some(objects) = endpoint(connection, crd) else {
        return false;
    };
    let Ok(reply) = objects.list(&ListParams::default().limit(1)).await else {
        return false;
    };
    let page: Result<ObjectList<Value>, _> = reply.json().await;
    page.is_ok_and(|page| page.items.is_empty())
}

/// The live CRD with the new spec, plus the fields that other managers own and the new spec omits.
fn with_what_others_own(new: &Crd, live: &Crd) -> Result<Crd, Error> {
    let old = json!(live.spec);
    let mut spec = json!(new.spec);
    // An operator may have added the whole webhook. A CRD with a single version needs none.
    if spec["conversion"].is_null() && items(&spec["versions"]).len() > 1 {
        spec["conversion"] = json!({});
    }
    for entry in live.managed_fields() {
        let Some(fields) = &entry.fields_v1 else {
            continue;
        };
        let owned = &fields.0["f:spec"];
        // A manager that owns these fields installed an earlier release, which the new spec supersedes.
        if owned["f:group"].is_null() && owned["f:versions"].is_null() {
            keep(Fields(owned), &old, &mut spec);
        }
    }
    if spec["conversion"]["strategy"].is_null() {
        spec["conversion"] = Value::Null;
    }
    // Whoever set it, the server cannot call the webhook without it.
    if let (Some(bundle), None) = (old.pointer(CA_BUNDLE), spec.pointer(CA_BUNDLE))
        && let Some(config) = spec.pointer_mut("/conversion/webhook/clientConfig")
    {
        config["caBundle"] = bundle.clone();
    }
    let spec = serde_json::from_value(spec).map_err(|error| {
        Error::BadInput(format!("the CRD cannot keep what others own: {error}"))
    })?;
    Ok(Crd {
        spec,
        ..live.clone()
    })
}

/// Copies the owned fields that `new` leaves out.
fn keep(owned: Fields, old: &Value, new: &mut Value) {
    for (step, child) in owned.children() {
        let Some(Step::Field(name)) = Step::parse(step) else {
            continue;
        };
        let is_owned_whole = child.is_leaf() || child.0.get(ITSELF).is_some();
        if new[name].is_object() {
            keep(child, &old[name], &mut new[name]);
        } else if new[name].is_null() && is_owned_whole {
            new[name] = old[name].clone();
        }
    }
}
