use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use provreq_client::Connection;
use serde_json::json;

use crate::respelt_generated::apply::respelt_v1::ThingApply;

pub async fn run(connection: &Connection) {
    let things = connection.namespaced::<super::v1::Thing>("default");
    let spec = json!({ "tls": {}, "zones": ["b", "a"], "size": 1, "tags": [] });
    let raw = json!({ "apiVersion": "respelt.example.com/v1", "kind": "Thing", "metadata": { "name": "raw" }, "spec": spec });
    let params = PatchParams::apply("m");
    let live = things.patch("raw", &params, &Patch::Apply(raw)).await.unwrap();

    let exact: ThingApply = things.extract("raw", "m").await.unwrap();
    assert_eq!(json!(exact)["spec"], spec);
    assert_eq!(things.apply(&params, &exact).await.unwrap().resource_version(), live.resource_version());
}
