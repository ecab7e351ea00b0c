//! Reading a CRD's spec and status.

pub(super) use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionVersion;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::{Connection, transport::Endpoint};

/// The endpoint for the CRD's objects in all namespaces, in the storage version if that is served.
pub(super) fn endpoint(connection: &Connection, crd: &Crd) -> Option<Endpoint> {
    let served = crd.spec.versions.iter().filter(|version| version.served);
    let version = served.max_by_key(|version| version.storage)?;
    Some(endpoint_in(connection, crd, &version.name))
}

pub(super) fn endpoint_in(connection: &Connection, crd: &Crd, version: &str) -> Endpoint {
    let kind = GroupVersionKind::gvk(&crd.spec.group, version, &crd.spec.names.kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, &crd.spec.names.plural);
    connection.endpoint(resource, None)
}

pub(super) fn has_webhook(crd: &Crd) -> bool {
    let conversion = crd.spec.conversion.as_ref();
    conversion.is_some_and(|conversion| conversion.strategy != "None")
}

pub(super) fn stored_versions(crd: &Crd) -> Option<&Vec<String>> {
    crd.status.as_ref()?.stored_versions.as_ref()
}

pub(super) fn schema_of(version: &CustomResourceDefinitionVersion) -> Value {
    json!(version.schema)["openAPIV3Schema"].take()
}
