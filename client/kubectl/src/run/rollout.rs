//! Whether a Deployment, a StatefulSet or a LeaderWorkerSet has put its last change into effect.

use serde_json::Value;

/// False for any other kind, and for one that leaves replacing its pods to its user.
pub fn is_under_way(live: &Value) -> bool {
    let kind = live["kind"].as_str().unwrap_or_default();
    let (spec, status) = (&live["spec"], &live["status"]);
    let strategy = &spec["updateStrategy"];
    let is_by_hand = spec["paused"] == true
        || strategy["type"] == "OnDelete"
        || strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    if !matches!(kind, "Deployment" | "StatefulSet" | "LeaderWorkerSet") || is_by_hand {
        return false;
    }
    let observed = status["observedGeneration"].as_u64();
    let is_unseen = observed.is_some() && observed < live["metadata"]["generation"].as_u64();
    let wanted = spec["replicas"].as_u64().unwrap_or(1);
    let mut counts = ["replicas", "updatedReplicas", "readyReplicas"].into_iter();
    is_unseen || counts.any(|key| status[key].as_u64().unwrap_or(0) != wanted)
}

/// The Deployment controller's message, once it has given up on the last change.
pub fn failure(live: &Value) -> Option<&str> {
    let status = &live["status"];
    let is_current = status["observedGeneration"] == live["metadata"]["generation"];
    let mut conditions = status["conditions"].as_array()?.iter();
    let found = conditions.find(|it| is_current && it["reason"] == "ProgressDeadlineExceeded")?;
    found["message"].as_str()
}
