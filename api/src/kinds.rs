//! Telling our kinds from all others.

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use serde_json::Value;

/// A version of one of our kinds. The generator implements it, and nobody outside can.
#[cfg_attr(
    not(feature = "validation"),
    allow(dead_code, reason = "only validation uses it")
)]
pub trait OurKind {}

pub(crate) static CRDS: LazyLock<Vec<Crd>> = LazyLock::new(crate::crds::all);

/// The CRD of an object of one of our kinds, and the version that the object claims, which may not exist.
///
/// Unrelated CRDs share the kinds' names, so the group has to match as well.
pub fn find(object: &Value) -> Option<(&'static Crd, &str)> {
    let api_version = object["apiVersion"].as_str()?;
    let (group, version) = api_version.split_once('/').unwrap_or((api_version, ""));
    let crd = CRDS
        .iter()
        .find(|crd| crd.spec.group == group && object["kind"] == *crd.spec.names.kind)?;
    Some((crd, version))
}

/// The version in which the server stores the CRD's objects.
pub fn storage_version(crd: &Crd) -> &str {
    crd.spec
        .versions
        .iter()
        .find(|version| version.storage)
        .map_or("", |version| &version.name)
}
