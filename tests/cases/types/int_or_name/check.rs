use provreq_client::Connection;
use serde_json::json;

pub async fn run(connection: &Connection) {
    for (target, is_taken) in
        [(json!(80), true), (json!("web"), true), (json!({}), false), (json!(70_000), false)]
    {
        let stored = crate::created::<super::v1::Thing>(connection, &json!({ "target": target })).await;
        assert_eq!(stored.is_some(), is_taken, "{target}");
    }
}
