//! The quantities in a pod that the server would refuse.

use provreq_api::internal::{ONE, is_device};
use provreq_schema::quantity;
use serde_json::Value;

use crate::inventory::{items, members};

/// The path of each below the pod's spec, and what is wrong with it.
pub(super) fn faults(pod: &Value) -> Vec<(String, String)> {
    let mut faults = Vec::new();
    let mut check =
        |path: String, fault: Option<String>| faults.extend(fault.map(|fault| (path, fault)));
    let containers = ["containers", "initContainers"]
        .into_iter()
        .flat_map(|key| {
            let listed = items(&pod[key]).iter().enumerate();
            listed.map(move |(index, container)| {
                (format!("{key}[{index}].resources"), &container["resources"])
            })
        });
    for (path, resources) in containers.chain([("resources".into(), &pod["resources"])]) {
        for (name, limit) in members(&resources["limits"]) {
            check(
                format!("{path}.limits.{name}"),
                of_resource(name, limit, &Value::Null),
            );
        }
        for (name, request) in members(&resources["requests"]) {
            check(
                format!("{path}.requests.{name}"),
                of_resource(name, request, &resources["limits"][name]),
            );
        }
    }
    for (index, volume) in items(&pod["volumes"]).iter().enumerate() {
        let claim =
            &volume["ephemeral"]["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"];
        check(
            format!("volumes[{index}].emptyDir.sizeLimit"),
            amount(&volume["emptyDir"]["sizeLimit"]).err(),
        );
        check(format!("volumes[{index}].ephemeral"), amount(claim).err());
    }
    faults
}

fn of_resource(name: &str, written: &Value, limit: &Value) -> Option<String> {
    let nanos = match amount(written) {
        Ok(nanos) => nanos?,
        Err(fault) => return Some(fault),
    };
    let is_device = is_device(name);
    let problem = match amount(limit).ok().flatten() {
        _ if is_device && nanos % ONE != 0 => "is not a whole number of devices",
        Some(limit) if nanos > limit => "is more than its limit",
        Some(limit) if is_device && nanos != limit => {
            "differs from its limit, which for a device it may not"
        }
        _ => return None,
    };
    Some(format!("{written} {problem}"))
}

/// In billionths. `None` if it is left out.
fn amount(written: &Value) -> Result<Option<i128>, String> {
    let nanos = match written {
        Value::Null => return Ok(None),
        Value::String(text) => quantity::nanos(text.trim()),
        other => quantity::nanos(&other.to_string()),
    };
    match nanos {
        None => Err(format!("{written} is not a quantity, such as 500m or 16Gi")),
        Some(..0) => Err(format!("{written} is negative")),
        Some(nanos) => Ok(Some(nanos)),
    }
}
