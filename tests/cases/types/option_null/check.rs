use kube::api::{Patch, PatchParams};
use provreq_client::{Connection, Error};
use serde_json::json;

pub async fn run(connection: &Connection) {
    let things = connection.namespaced::<super::v1::Thing>("default");
    let shade = async |shade| {
        things.patch("sample", &PatchParams::default(), &Patch::Merge(json!({ "spec": { "shade": shade } }))).await
    };
    shade("Dark").await.unwrap();
    assert!(matches!(shade("Grey").await, Err(Error::Invalid { .. })));
}
