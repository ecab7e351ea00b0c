//! CRDs as objects, each of which makes the fake serve a kind.

use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    kind_version::Key,
    kinds::KindSpec,
    metadata::init_metadata,
    status::{self, ApiError},
    store::{CRDS, Store},
};
use crate::{
    fake::clock,
    json::{items, set},
};

/// Installs a CRD as a test's setup does, or replaces it.
pub(in crate::fake) fn add(store: &mut Store, crd: &Crd) -> Result<(), ApiError> {
    let name = format!("{}.{}", crd.spec.names.plural, crd.spec.group);
    let key = Key {
        kind: CRDS,
        path: format!("/{name}"),
    };
    let mut object = json!(crd);
    object["metadata"]["name"] = name.into();
    init_metadata(&mut object);
    object["metadata"]["generation"] = 1.into();
    if let Some(earlier) = store.get(&key) {
        object["metadata"]["uid"] = earlier["metadata"]["uid"].clone();
        object["status"] = earlier["status"].clone();
    }
    let spec = establish(store, &mut object)?;
    store.register(spec);
    store.commit(&key, Some(object));
    Ok(())
}

/// Checks a CRD, and gives it its defaults and its status.
pub(super) fn establish(store: &Store, object: &mut Value) -> Result<Arc<KindSpec>, ApiError> {
    let crd =
        Crd::deserialize(&*object).map_err(|error| status::failure(400, error.to_string()))?;
    let names = &crd.spec.names;
    if object["metadata"]["name"] != format!("{}.{}", names.plural, crd.spec.group) {
        return Err(status::invalid_field(
            "metadata.name",
            "must be the plural, a dot and the group",
        ));
    }
    let spec = KindSpec::from_crd(&crd, store.checks)
        .map_err(|problem| status::invalid_field("spec.versions", &problem))?;

    let defaults = [
        ("singular", names.kind.to_lowercase()),
        ("listKind", format!("{}List", names.kind)),
    ];
    let given_names = json!(names);
    for (field, default) in defaults {
        if given_names[field].is_null() {
            object["spec"]["names"][field] = default.into();
        }
    }
    if crd.spec.conversion.is_none() {
        object["spec"]["conversion"] = json!({ "strategy": "None" });
    }
    let mut stored = items(&object["status"]["storedVersions"]).to_vec();
    let storage = json!(spec.versions[spec.storage].name);
    if !stored.contains(&storage) {
        stored.push(storage);
    }
    let since = object["metadata"]
        .get("creationTimestamp")
        .cloned()
        .unwrap_or(json!(clock::now()));
    let status = json!({
        "acceptedNames": object["spec"]["names"],
        "conditions": [
            true_condition("NamesAccepted", "NoConflicts", &since),
            true_condition("Established", "InitialNamesAccepted", &since),
        ],
        "storedVersions": stored,
    });
    set(object, "status", status);
    Ok(spec)
}

fn true_condition(type_: &str, reason: &str, since: &Value) -> Value {
    json!({ "type": type_, "status": "True", "reason": reason, "lastTransitionTime": since })
}
