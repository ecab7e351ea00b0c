use provreq_client::Connection;
use serde_json::{Value, json};

use super::{v1, v1beta1};
use crate::webhook_generated::webhooks::convert_thing;

pub async fn run(_: &Connection) {
    carried_fields_follow_their_items();
    parts_convert_and_gain_nothing();
    an_annotation_that_was_tampered_with_breaks_nothing();
}

fn object(version: &str, spec: Value) -> Value {
    json!({ "apiVersion": format!("webhook.example.com/{version}"), "kind": "Thing", "metadata": { "name": "t" }, "spec": spec })
}

fn convert(object: &Value, version: &str) -> Value {
    let request = json!({ "uid": "id", "desiredAPIVersion": format!("webhook.example.com/{version}"), "objects": [object] });
    let review =
        json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request });
    let mut response = json!(convert_thing(serde_json::from_value(review).unwrap()))["response"].take();
    assert_eq!(response["result"]["status"], "Success", "{response}");
    response["convertedObjects"][0].take()
}

fn stored() -> Value {
    let roles = json!([{ "name": "a", "zone": "east" }, { "name": "b", "zone": "west" }]);
    let window = json!({ "start": 2, "end": 5, "label": "l" });
    let pools = json!({ "p": { "name": "c", "zone": "north" } });
    object(
        "v1",
        json!({ "roles": roles, "pools": pools, "window": window, "tier": 1, "priority": 0, "template": {} }),
    )
}

fn carried_fields_follow_their_items() {
    let mut older = convert(&stored(), "v1beta1");
    assert_eq!(convert(&older, "v1"), stored());
    let typed: v1::Thing = serde_json::from_value(stored()).unwrap();
    assert_eq!(v1::Thing::from(v1beta1::Thing::from(typed.clone())), typed);

    older["spec"]["roles"] = json!([{ "name": "new", "rack": "r" }, { "name": "a" }]);
    older["spec"].as_object_mut().unwrap().remove("tier");
    let edited = convert(&older, "v1");
    assert_eq!(edited["spec"]["roles"], json!([{ "name": "new" }, { "name": "a", "zone": "east" }]));
    assert_eq!(edited["spec"]["tier"], 3);
    let carried = json!({ "webhook.example.com/v1beta1-fields": r#"{".spec.roles[\"new\"].rack":"r"}"# });
    assert_eq!(edited["metadata"]["annotations"], carried);
    assert_eq!(convert(&edited, "v1beta1")["spec"]["roles"], older["spec"]["roles"]);
}

fn parts_convert_and_gain_nothing() {
    let selector = json!({ "template": { "spec": { "nodeSelector": { "a": "b" } } } });
    for (older, stored) in [
        (json!(null), json!(null)),
        (json!({}), json!({})),
        (selector.clone(), selector),
        (json!({ "window": { "title": "l" } }), json!({ "window": { "label": "l" } })),
        (json!({ "window": { "from": 2 } }), json!({ "window": { "start": 2 } })),
        (json!({ "window": { "from": 2, "length": 3 } }), json!({ "window": { "start": 2, "end": 5 } })),
    ] {
        let [older, stored] = [object("v1beta1", older), object("v1", stored)];
        assert_eq!(convert(&older, "v1"), stored);
        assert_eq!(convert(&stored, "v1beta1"), older);
    }
}

fn an_annotation_that_was_tampered_with_breaks_nothing() {
    for text in ["not JSON", r#"{".spec.roles[\"a\"].zone": 7}"#] {
        let mut older = convert(&stored(), "v1beta1");
        older["metadata"]["annotations"]["webhook.example.com/v1-fields"] = text.into();
        let converted: v1::Thing = serde_json::from_value(convert(&older, "v1")).unwrap();
        assert_eq!(converted.spec.roles[0].zone, None);
    }
}
