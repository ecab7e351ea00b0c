//! The paths that describe the API.

use std::{cmp::Reverse, collections::BTreeSet};

use http::request::Parts;
use k8s_openapi::Resource;
use kube::core::{Version, subresource::Scale};
use serde_json::{Value, json};

use super::{
    kinds::{KindSpec, VersionSpec},
    response::{Response, error_response, json_response},
    status::{self, ApiError},
    store::Store,
};
use crate::json::items;

const VERBS: [&str; 8] = [
    "delete",
    "deletecollection",
    "get",
    "list",
    "patch",
    "create",
    "update",
    "watch",
];
const SUBRESOURCE_VERBS: [&str; 3] = ["get", "patch", "update"];

pub(in crate::fake) fn discover(store: &Store, head: &Parts) -> Response {
    match describe(store, head) {
        Ok(body) => json_response(200, &body),
        Err(error) => error_response(&error),
    }
}

fn describe(store: &Store, head: &Parts) -> Result<Value, ApiError> {
    let accept = head
        .headers
        .get(http::header::ACCEPT)
        .and_then(|value| value.to_str().ok());
    let is_aggregated = accept.is_some_and(|accept| accept.contains("apidiscovery"));
    let segments: Vec<_> = head
        .uri
        .path()
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let found = match segments[..] {
        ["api"] if is_aggregated => Some(aggregated(store, [""])),
        ["apis"] if is_aggregated => Some(aggregated(store, named_groups(store))),
        ["api"] => Some(
            json!({ "kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": [] }),
        ),
        ["apis"] => {
            let groups: Vec<_> = named_groups(store)
                .into_iter()
                .filter_map(|name| group(store, name))
                .collect();
            Some(json!({ "apiVersion": "v1", "kind": "APIGroupList", "groups": groups }))
        }
        ["apis", name] => group(store, name),
        ["api", version] => resources(store, "", version),
        ["apis", name, version] => resources(store, name, version),
        ["version"] => Some(json!({ "major": "1", "minor": "34", "gitVersion": "v1.34.0-fake" })),
        _ => return Err(status::unsupported(head.uri.path())),
    };
    found.ok_or_else(status::no_such_path)
}

fn named_groups(store: &Store) -> BTreeSet<&str> {
    store
        .tables
        .iter()
        .map(|table| table.spec.group.as_str())
        .filter(|name| !name.is_empty())
        .collect()
}

/// All that the other paths say of these groups, in one answer.
fn aggregated<'a>(store: &Store, names: impl IntoIterator<Item = &'a str>) -> Value {
    let mut groups = Vec::new();
    for name in names {
        let Some(described) = group(store, name) else {
            continue;
        };
        let mut versions = Vec::new();
        for version in items(&described["versions"]) {
            let version = &version["version"];
            let resources: Vec<_> = served(store, name)
                .filter(|(_, found)| *version == *found.name)
                .map(|(spec, found)| aggregated_resource(spec, found))
                .collect();
            versions.push(
                json!({ "version": version, "freshness": "Current", "resources": resources }),
            );
        }
        groups.push(json!({ "metadata": { "name": name }, "versions": versions }));
    }
    json!({ "apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "metadata": {}, "items": groups })
}

fn aggregated_resource(spec: &KindSpec, version: &VersionSpec) -> Value {
    let kind = json!({ "group": spec.group, "version": version.name, "kind": spec.kind });
    let mut subresources = Vec::new();
    if version.scale.is_some() {
        subresources.push(aggregated_subresource("scale", &scale_kind()));
    }
    if version.has_status {
        subresources.push(aggregated_subresource("status", &kind));
    }
    json!({
        "resource": spec.plural,
        "singularResource": spec.kind.to_lowercase(),
        "shortNames": spec.short_names,
        "scope": if spec.is_namespaced { "Namespaced" } else { "Cluster" },
        "responseKind": kind,
        "verbs": VERBS,
        "subresources": subresources,
    })
}

fn aggregated_subresource(name: &str, kind: &Value) -> Value {
    json!({ "subresource": name, "responseKind": kind, "verbs": SUBRESOURCE_VERBS })
}

fn scale_kind() -> Value {
    json!({ "group": Scale::GROUP, "version": Scale::VERSION, "kind": Scale::KIND })
}

fn served<'a>(
    store: &'a Store,
    group: &'a str,
) -> impl Iterator<Item = (&'a KindSpec, &'a VersionSpec)> {
    let tables = store
        .tables
        .iter()
        .filter(move |table| table.spec.group == group);
    tables.flat_map(|table| {
        table
            .served
            .iter()
            .map(|index| (&*table.spec, &table.spec.versions[*index]))
    })
}

fn group(store: &Store, name: &str) -> Option<Value> {
    let mut versions: Vec<_> = served(store, name).map(|(_, version)| version).collect();
    versions.sort_by_key(|version| Reverse(Version::parse(&version.name).priority()));
    versions.dedup_by_key(|version| version.name.clone());
    let versions: Vec<_> = versions
        .iter()
        .map(|v| json!({ "groupVersion": v.api_version, "version": v.name }))
        .collect();
    Some(
        json!({ "apiVersion": "v1", "kind": "APIGroup", "name": name, "preferredVersion": versions.first()?, "versions": versions }),
    )
}

fn resources(store: &Store, group: &str, version: &str) -> Option<Value> {
    let mut resources = Vec::new();
    let mut api_version = None;
    for (spec, found) in served(store, group).filter(|(_, found)| found.name == version) {
        api_version = Some(&found.api_version);
        let mut main = resource(spec, &spec.plural, &spec.kind.to_lowercase(), &VERBS);
        if !spec.short_names.is_empty() {
            main["shortNames"] = json!(spec.short_names);
        }
        resources.push(main);
        if found.has_status {
            resources.push(subresource(spec, "status"));
        }
        if found.scale.is_some() {
            let mut scale = subresource(spec, "scale");
            json_patch::merge(&mut scale, &scale_kind());
            resources.push(scale);
        }
    }
    Some(
        json!({ "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version?, "resources": resources }),
    )
}

fn resource(spec: &KindSpec, name: &str, singular: &str, verbs: &[&str]) -> Value {
    json!({
        "name": name,
        "singularName": singular,
        "kind": spec.kind,
        "namespaced": spec.is_namespaced,
        "verbs": verbs,
    })
}

fn subresource(spec: &KindSpec, name: &str) -> Value {
    resource(
        spec,
        &format!("{}/{name}", spec.plural),
        "",
        &SUBRESOURCE_VERBS,
    )
}
