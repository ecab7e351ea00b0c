//! The paths that describe the API.

use std::{cmp::Reverse, collections::BTreeSet};

use http::request::Parts;
use kube::core::Version;
use serde_json::{Value, json};

use super::{Refusal, Response, Store, kinds::VersionSpec, status};

pub(in crate::fake) fn discover(store: &Store, head: &Parts) -> Response {
    describe(store, head).map_or_else(|refusal| super::refuse(&refusal), |body| super::answer(200, &body))
}

fn describe(store: &Store, head: &Parts) -> Result<Value, Refusal> {
    if head
        .headers
        .get(http::header::ACCEPT)
        .and_then(|value| value.to_str().ok())
        .is_some_and(|a| a.contains("apidiscovery"))
    {
        return Err(status::unsupported("aggregated discovery"));
    }
    let segments: Vec<_> = head.uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
    let found = match segments[..] {
        ["api"] => {
            Some(json!({ "kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": [] }))
        }
        ["apis"] => {
            let names: BTreeSet<_> =
                store.tables.iter().map(|table| &table.spec.group).filter(|name| !name.is_empty()).collect();
            let groups: Vec<_> = names.into_iter().filter_map(|name| group(store, name)).collect();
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

fn served<'a>(
    store: &'a Store,
    group: &'a str,
) -> impl Iterator<Item = (&'a super::KindSpec, &'a VersionSpec)> {
    let tables = store.tables.iter().filter(move |table| table.spec.group == group);
    tables.flat_map(|table| table.served.iter().map(|index| (&*table.spec, &table.spec.versions[*index])))
}

fn group(store: &Store, name: &str) -> Option<Value> {
    let mut versions: Vec<_> = served(store, name).map(|(_, version)| version).collect();
    versions.sort_by_key(|version| Reverse(Version::parse(&version.name).priority()));
    versions.dedup_by_key(|version| version.name.clone());
    let versions: Vec<_> =
        versions.iter().map(|v| json!({ "groupVersion": v.api_version, "version": v.name })).collect();
    Some(
        json!({ "apiVersion": "v1", "kind": "APIGroup", "name": name, "preferredVersion": versions.first()?, "versions": versions }),
    )
}

fn resources(store: &Store, group: &str, version: &str) -> Option<Value> {
    let mut resources = Vec::new();
    let mut api_version = None;
    for (spec, found) in served(store, group).filter(|(_, found)| found.name == version) {
        api_version = Some(&found.api_version);
        let entry = |name: &str, singular: &str, verbs: &[&str]| json!({ "name": name, "singularName": singular, "kind": spec.kind, "namespaced": spec.is_namespaced, "verbs": verbs });
        let verbs = ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];
        let mut main = entry(&spec.plural, &spec.kind.to_lowercase(), &verbs);
        crate::fake::set(
            &mut main,
            "shortNames",
            (!spec.short_names.is_empty()).then(|| json!(spec.short_names)).into(),
        );
        resources.push(main);
        if found.has_status {
            resources.push(entry(&format!("{}/status", spec.plural), "", &["get", "patch", "update"]));
        }
    }
    Some(
        json!({ "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version?, "resources": resources }),
    )
}
