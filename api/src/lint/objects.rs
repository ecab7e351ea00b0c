//! Warnings for a sequence of objects that will be applied together.

use serde_json::Value;

use super::{Code, Warning, capacity, class, pods, templates};
use crate::{
    inventory::{self, Entry, Inventory, items, text},
    kinds,
};

/// All warnings for objects of any kinds, in the order in which they will be applied. The result has one
/// list for each object. The objects need not be valid.
pub fn objects<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Vec<Vec<Warning>> {
    let objects: Vec<_> = objects.into_iter().collect();
    let all = Inventory::new(objects.iter().copied());
    let mut buffers = capacity::Buffers::new(&all);
    let mut lists = Vec::new();
    for (position, object) in objects.into_iter().enumerate() {
        let mut warnings = Vec::from_iter(check_version(object));
        match inventory::type_of(object) {
            inventory::REQUEST => {
                warnings.extend(check_class(object));
                warnings.extend(templates::check(&all, Entry { position, object }));
            }
            inventory::CONFIG => warnings.extend(check_class(object)),
            inventory::BUFFER => warnings.extend(buffers.check(object)),
            inventory::QUOTA => warnings.extend(capacity::check_quota(object)),
            _ => warnings.extend(pods::check(object)),
        }
        lists.push(warnings);
    }
    lists
}

fn check_version(object: &Value) -> Option<Warning> {
    let (crd, version) = kinds::find(object)?;
    crd.spec.versions.iter().find(|known| known.name == version && known.deprecated == Some(true))?;
    let mut fix = format!("use {}/{}", crd.spec.group, kinds::storage_version(crd));
    if inventory::type_of(object) == inventory::QUOTA {
        fix += ", unless you run autoscaler 1.36";
    }
    Some(Warning::new(Code::DeprecatedVersion, "apiVersion", format!("{version} is deprecated"), fix))
}

fn check_class(object: &Value) -> Vec<Warning> {
    let spec = &object["spec"];
    let parameters = spec["parameters"].as_object().into_iter().flatten();
    let parameters = parameters.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    class::check(text(&spec["provisioningClassName"]), parameters, items(&spec["podSets"]).len())
}
