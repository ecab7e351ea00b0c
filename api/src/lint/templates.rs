//! A request against the PodTemplates that it names.

use super::{Code, Warning};
use crate::{
    classes::{GKE_QUEUED_PROVISIONING, parameters},
    inventory::{self, Entry, Inventory, POD_TEMPLATE, items},
};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

pub(super) fn check<'a>(all: &Inventory<'a>, request: Entry<'a>) -> Vec<Warning> {
    if !all.has_any(POD_TEMPLATE) {
        return Vec::new();
    }
    let spec = &request.object["spec"];
    let leaves_zone_to_gke = spec["provisioningClassName"] == GKE_QUEUED_PROVISIONING
        && spec["parameters"][parameters::CAPACITY_SEARCH_STRATEGY] == parameters::OBTAINABILITY;
    let mut warnings = Vec::new();
    for (index, set) in items(&spec["podSets"]).iter().enumerate() {
        let Some(name) = set["podTemplateRef"]["name"].as_str() else { continue };
        let mut warn = |code, problem: &str, fix: &str| {
            let path = format!("spec.podSets[{index}].podTemplateRef.name");
            warnings.push(Warning::new(code, path, format!("PodTemplate {name:?} {problem}"), fix));
        };
        let Some(template) = all.find(POD_TEMPLATE, inventory::namespace(request.object), name) else {
            let problem = "is not among these objects, and without it the request fails at once";
            warn(Code::MissingTemplate, problem, "add it in the request's namespace, or correct the name");
            continue;
        };
        if template.position > request.position {
            let problem = "is created after the request, which may fail before it exists";
            warn(Code::TemplateAfterRequest, problem, "put the template first");
        }
        if leaves_zone_to_gke && !template.object["template"]["spec"]["nodeSelector"][ZONE_LABEL].is_null() {
            let problem = format!("selects {ZONE_LABEL}, which fails the request under OBTAINABILITY");
            warn(Code::ZoneWithObtainability, &problem, "remove the selector or the parameter");
        }
    }
    warnings
}
