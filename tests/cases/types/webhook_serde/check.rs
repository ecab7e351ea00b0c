use provreq_client::Connection;
use serde_json::{Value, json};

use super::v1beta1::Thing;

pub async fn run(_: &Connection) {
    let object = |spec: &Value| json!({ "kind": "Thing", "metadata": {}, "spec": spec });
    for (older, stored) in [
        (json!({ "timeout": "3s" }), json!({ "timeout": "3s" })),
        (json!({ "endpoint": { "port": 1 } }), json!({ "endpoint": { "port": 1 } })),
        (
            json!({ "endpoint": { "ip": "::1", "port": 1 } }),
            json!({ "endpoint": { "host": "::1", "port": 1 } }),
        ),
        (json!({ "source": { "path": "p" } }), json!({ "source": { "key": "p" } })),
        (json!({ "switch": {} }), json!({ "switch": { "enabled": true } })),
    ] {
        assert_eq!(Thing::json_to_storage(&object(&older)).unwrap()["spec"], stored);
        assert_eq!(Thing::json_from_storage(&object(&stored)).unwrap()["spec"], older);
    }
    let unset = json!({ "ttl": null });
    assert_eq!(
        Thing::json_to_storage(&Thing::json_from_storage(&object(&unset)).unwrap()).unwrap()["spec"],
        unset
    );
}
