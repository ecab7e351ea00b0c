//! Adding the objects that a test starts with.

use serde_json::Value;

use super::{
    builtin, definitions,
    metadata::owners,
    status::{self, ApiError},
    store::{CRDS, Store},
    validation,
    write::{admit, free_key, validated, with_status},
};
use crate::json::{set, text};

/// Adds an object as it is, status included.
pub(in crate::fake) fn seed(store: &mut Store, given: Value) -> Result<(), ApiError> {
    let kind = store
        .by_type(&given["apiVersion"], &given["kind"])
        .ok_or_else(|| {
            let api_version = text(&given["apiVersion"]);
            let kind = text(&given["kind"]);
            status::unsupported(format!(
                "{api_version} {kind} until `add_builtin` or `add_crd` has registered it"
            ))
        })?;
    if kind.id == CRDS {
        let crd = serde_json::from_value(given)
            .map_err(|error| status::failure(400, error.to_string()))?;
        return definitions::add(store, &crd);
    }
    kind.check_convertible()?;
    let mut object = given.clone();
    if kind.spec.is_namespaced && text(&given["metadata"]["namespace"]).is_empty() {
        set(&mut object["metadata"], "namespace", "default".into());
    }
    if kind.is_builtin() {
        let unknown = kind
            .prune(&mut object)
            .map_err(|problem| status::failure(400, problem))?;
        if let Some(unknown) = unknown.first() {
            return Err(status::failure(400, format!("unknown field {unknown:?}")));
        }
        builtin::decode(&kind.spec.strategy, &mut object);
        validation::check_metadata(&kind.spec, &object)?;
    }
    object = admit(&kind, object)?;
    if kind.version().has_status && !given["status"].is_null() {
        let with_status = with_status(object.clone(), &given);
        object = match &kind.version().validator {
            Some(validator) => validated(
                &kind,
                text(&given["metadata"]["name"]),
                validator.update_status(with_status, &object),
            )?,
            None => with_status,
        };
    }
    for field in [
        "uid",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
    ] {
        if !given["metadata"][field].is_null() {
            object["metadata"][field] = given["metadata"][field].clone();
        }
    }
    let key = free_key(store, &kind, &object)?;
    // Its owners may be seeded next, or be left out of the test.
    store.presumed_owners.extend(
        owners(&object)
            .iter()
            .map(|owner| text(&owner["uid"]).to_owned()),
    );
    store.commit(&key, Some(kind.to_stored(object)?));
    store.dirty.clear();
    Ok(())
}
