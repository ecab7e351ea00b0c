use provreq_client::Connection;
use serde_json::{Value, json};

use super::v1::Thing;

/// What kube's CRD takes, and a refined one refuses.
pub fn doubtful_specs() -> [Value; 6] {
    let env = json!([{ "name": "A" }, { "name": "A" }]);
    let time = "2026-01-01T00:00:00Z";
    let condition = json!({ "type": "Ready", "status": "False", "reason": "Not ready", "message": "", "lastTransitionTime": time });
    [
        json!({ "note": null }),
        json!({ "containers": [{ "name": "c", "env": env }] }),
        json!({ "conditions": [condition] }),
        json!({ "size": "" }),
        json!({ "pages": 5_000_000_000_u64 }),
        json!({ "offset": -5_000_000_000_i64 }),
    ]
}

pub async fn run(connection: &Connection) {
    for spec in doubtful_specs() {
        assert!(crate::created::<Thing>(connection, &spec).await.is_none(), "{spec}");
    }
    assert!(
        crate::created::<Thing>(connection, &json!({ "pages": u32::MAX, "offset": i32::MIN }))
            .await
            .is_some()
    );
}
