//! A client for a namespaced kind that is known only at run time.

use k8s_openapi::api::core::v1::Pod;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use super::raw::Raw;
use crate::{AllNamespaces, Connection, internal::with_resource};

pub(crate) struct AnyKind {
    /// Of `Pod`, only the scope matters.
    pub client: AllNamespaces<Raw<Pod>>,
    resource: ApiResource,
}

impl AnyKind {
    /// In the best version that the cluster serves.
    pub fn negotiated(
        connection: &Connection,
        group: &str,
        kind: &str,
        versions: &'static [&'static str],
    ) -> Self {
        let gvk = GroupVersionKind::gvk(group, versions[0], kind);
        let mut any = Self::new(connection, ApiResource::from_gvk(&gvk));
        if versions.len() > 1 {
            any.client = any.client.negotiating(versions);
        }
        any
    }

    /// The kind's plural has to be regular, as are those of all workloads.
    pub fn named(connection: &Connection, api_version: &str, kind: &str) -> Self {
        Self::new(connection, ApiResource::from_gvk(&gvk(api_version, kind)))
    }

    fn new(connection: &Connection, resource: ApiResource) -> Self {
        Self {
            client: with_resource(connection.all_namespaces(), resource.clone()),
            resource,
        }
    }

    /// Adds `apiVersion` and `kind`, which the items of a built-in kind's list lack.
    pub fn with_type_meta(&self, mut object: Value) -> Value {
        if object["kind"].is_null() {
            object["apiVersion"] = self.resource.api_version.clone().into();
            object["kind"] = self.resource.kind.clone().into();
        }
        object
    }
}

fn gvk(api_version: &str, kind: &str) -> GroupVersionKind {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    GroupVersionKind::gvk(group, version, kind)
}
