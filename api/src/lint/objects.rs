//! Warnings for a sequence of objects that will be applied together.

use std::collections::HashMap;

use kube::Resource;
use serde_json::Value;

use super::{Code, Warning, class, pods};
use crate::{
    classes::{GKE_QUEUED_PROVISIONING, parameters},
    kinds,
    v1::ProvisioningRequest,
};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// All warnings for objects of any kinds, in the order in which they will be applied. The result has one
/// list for each object. The objects need not be valid.
pub fn objects<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Vec<Vec<Warning>> {
    let objects: Vec<_> = objects.into_iter().collect();
    let templates = Templates::new(&objects);
    let check = |(position, object): (usize, &&Value)| {
        let Some((crd, version)) = kinds::find(object) else { return pods::check(object) };
        let mut warnings = Vec::new();
        if crd.spec.versions.iter().any(|known| known.name == version && known.deprecated == Some(true)) {
            let fix = format!("use {}/{}", crd.spec.group, kinds::storage_version(crd));
            warnings.push(Warning::new(
                Code::DeprecatedVersion,
                "apiVersion",
                format!("{version} is deprecated"),
                fix,
            ));
        }
        let spec = &object["spec"];
        let parameters = spec["parameters"].as_object().into_iter().flatten();
        let parameters = parameters.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
        let class = spec["provisioningClassName"].as_str().unwrap_or_default();
        warnings.extend(class::check(class, parameters, spec["podSets"].as_array().map_or(0, Vec::len)));
        if crd.spec.names.kind == ProvisioningRequest::kind(&()) {
            warnings.extend(templates.check(object, position));
        }
        warnings
    };
    objects.iter().enumerate().map(check).collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Namespace<'a> {
    Named(&'a str),
    /// Left to `kubectl --namespace`, so it may turn out to be any.
    Unset,
    /// Indexes every template, for requests whose own namespace is unset.
    Any,
}

/// The first PodTemplate of each name, with its position.
struct Templates<'a>(HashMap<(Namespace<'a>, &'a str), (usize, &'a Value)>);

impl<'a> Templates<'a> {
    fn new(objects: &[&'a Value]) -> Self {
        let mut templates = HashMap::new();
        for (position, &object) in objects.iter().enumerate() {
            if object["apiVersion"] == "v1" && object["kind"] == "PodTemplate" {
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                for namespace in
                    [namespace(object).map_or(Namespace::Unset, Namespace::Named), Namespace::Any]
                {
                    templates.entry((namespace, name)).or_insert((position, object));
                }
            }
        }
        Self(templates)
    }

    fn find(&self, namespace: Option<&'a str>, name: &'a str) -> Option<(usize, &'a Value)> {
        let get = |namespace| self.0.get(&(namespace, name)).copied();
        match namespace {
            Some(namespace) => get(Namespace::Named(namespace)).or_else(|| get(Namespace::Unset)),
            None => get(Namespace::Any),
        }
    }

    fn check(&self, request: &'a Value, position: usize) -> Vec<Warning> {
        // Input without any template has left them to another file.
        if self.0.is_empty() {
            return Vec::new();
        }
        let spec = &request["spec"];
        let leaves_zone_to_gke = spec["provisioningClassName"] == GKE_QUEUED_PROVISIONING
            && spec["parameters"][parameters::CAPACITY_SEARCH_STRATEGY] == parameters::OBTAINABILITY;
        let mut warnings = Vec::new();
        for (index, set) in spec["podSets"].as_array().into_iter().flatten().enumerate() {
            let Some(name) = set["podTemplateRef"]["name"].as_str() else {
                continue;
            };
            let mut warn = |code, problem: &str, fix: &str| {
                let path = format!("spec.podSets[{index}].podTemplateRef.name");
                warnings.push(Warning::new(code, path, format!("PodTemplate {name:?} {problem}"), fix));
            };
            let Some((found_at, template)) = self.find(namespace(request), name) else {
                let problem = "is not among these objects, and without it the request fails at once";
                warn(
                    Code::MissingTemplate,
                    problem,
                    "add it in the request's namespace, or correct the name",
                );
                continue;
            };
            if found_at > position {
                let problem = "is created after the request, which may fail before it exists";
                warn(Code::TemplateAfterRequest, problem, "put the template first");
            }
            if leaves_zone_to_gke && !template["template"]["spec"]["nodeSelector"][ZONE_LABEL].is_null() {
                let problem = format!("selects {ZONE_LABEL}, which fails the request under OBTAINABILITY");
                warn(Code::ZoneWithObtainability, &problem, "remove the selector or the parameter");
            }
        }
        warnings
    }
}

fn namespace(object: &Value) -> Option<&str> {
    object["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
}
