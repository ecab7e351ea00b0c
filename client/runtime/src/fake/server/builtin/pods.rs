//! The graceful deletion of pods.

use serde_json::Value;

use crate::json::text;

/// For how many seconds a deleted object stays, unless the call asks for less. Only a running pod does.
pub(in crate::fake::server) fn grace_period(object: &Value, requested: Option<i64>) -> i64 {
    let is_running_pod = object["apiVersion"] == "v1"
        && object["kind"] == "Pod"
        && !text(&object["spec"]["nodeName"]).is_empty()
        && !matches!(text(&object["status"]["phase"]), "Succeeded" | "Failed");
    if !is_running_pod {
        return 0;
    }
    // A second delete can only shorten the grace period.
    if let Some(granted) = object["metadata"]["deletionGracePeriodSeconds"].as_i64() {
        return granted.min(requested.unwrap_or(granted));
    }
    let from_spec = object["spec"]["terminationGracePeriodSeconds"].as_i64();
    requested.or(from_spec).unwrap_or(30)
}
