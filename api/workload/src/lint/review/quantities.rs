//! The quantities in a pod that the server would refuse.

use provreq_api::internal::{ONE, is_device};
use provreq_schema::quantity;
use serde_json::Value;

use crate::inventory::{items, members};

/// A quantity that the server would refuse.
pub(super) struct BadQuantity {
    /// Where it is below the pod's spec.
    pub path: String,
    pub problem: String,
}

/// Checks the quantities in a pod's spec, and stops at the first bad one.
pub(super) fn check(pod: &Value) -> Result<(), BadQuantity> {
    for key in ["containers", "initContainers"] {
        for (index, container) in items(&pod[key]).iter().enumerate() {
            check_requirements(
                &format!("{key}[{index}].resources"),
                &container["resources"],
            )?;
        }
    }
    check_requirements("resources", &pod["resources"])?;
    for (index, volume) in items(&pod["volumes"]).iter().enumerate() {
        let claim = &volume["ephemeral"]["volumeClaimTemplate"]["spec"];
        for (field, size) in [
            ("emptyDir.sizeLimit", &volume["emptyDir"]["sizeLimit"]),
            ("ephemeral", &claim["resources"]["requests"]["storage"]),
        ] {
            if let Err(problem) = amount(size) {
                let path = format!("volumes[{index}].{field}");
                return Err(BadQuantity { path, problem });
            }
        }
    }
    Ok(())
}

fn check_requirements(path: &str, resources: &Value) -> Result<(), BadQuantity> {
    for (name, limit) in members(&resources["limits"]) {
        if let Err(problem) = check_resource(name, limit, &Value::Null) {
            let path = format!("{path}.limits.{name}");
            return Err(BadQuantity { path, problem });
        }
    }
    for (name, request) in members(&resources["requests"]) {
        if let Err(problem) = check_resource(name, request, &resources["limits"][name]) {
            let path = format!("{path}.requests.{name}");
            return Err(BadQuantity { path, problem });
        }
    }
    Ok(())
}

/// Checks one amount, and compares it with `limit` unless that is null.
fn check_resource(name: &str, written: &Value, limit: &Value) -> Result<(), String> {
    let Some(nanos) = amount(written)? else {
        return Ok(());
    };
    if is_device(name) && nanos % ONE != 0 {
        return Err(format!("{written} is not a whole number of devices"));
    }
    let Ok(Some(limit)) = amount(limit) else {
        return Ok(());
    };
    if nanos > limit {
        return Err(format!("{written} is more than its limit"));
    }
    if is_device(name) && nanos != limit {
        return Err(format!(
            "{written} differs from its limit, which for a device it may not"
        ));
    }
    Ok(())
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
