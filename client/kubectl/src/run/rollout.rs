//! Whether a Deployment, a StatefulSet or a LeaderWorkerSet has put its last change into effect.

use serde_json::Value;

/// This is false for any other kind, and if the rollout is paused, partitioned or `OnDelete`.
pub fn is_in_progress(live: &Value) -> bool {
    let kind = live["kind"].as_str().unwrap_or_default();
    let (spec, status) = (&live["spec"], &live["status"]);
    let strategy = &spec["updateStrategy"];
    let is_manual = spec["paused"] == true
        || strategy["type"] == "OnDelete"
        || strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    if !matches!(kind, "Deployment" | "StatefulSet" | "LeaderWorkerSet") || is_manual {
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
    if status["observedGeneration"] != live["metadata"]["generation"] {
        return None;
    }
    let conditions = status["conditions"].as_array()?;
    let condition = conditions
        .iter()
        .find(|condition| condition["reason"] == "ProgressDeadlineExceeded")?;
    condition["message"].as_str()
}
