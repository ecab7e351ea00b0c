use provreq_client::Connection;
use serde_json::{from_value, json};

use super::v1::{Thing, ThingSpec};

pub async fn run(connection: &Connection) {
    for (spec, limit) in [(json!({}), None), (json!({ "retry": {} }), Some(3))] {
        let stored = crate::created::<Thing>(connection, &spec).await.unwrap();
        assert_eq!([stored, spec].map(|spec| from_value::<ThingSpec>(spec).unwrap().retry.limit), [limit; 2]);
    }
}
