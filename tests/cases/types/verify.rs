//! Uses the generated code of each accepted case on the server that `KUBECONFIG` names. The test writes `accepted.rs`.

use kube::{
    ResourceExt,
    api::{Api, ApiResource, DynamicObject, Patch, PatchParams},
    core::NamespaceResourceScope,
};
use provreq_client::{Connection, Object, apply::ApplyConfiguration};
use serde_json::{Value, json};

include!("accepted.rs");

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { verify_all(&Connection::try_default().await.unwrap()).await });
}

fn seed() -> u64 {
    std::env::var("PROVREQ_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn sample<K: Object>(yaml: &str) -> K {
    let text =
        format!("apiVersion: {}\nkind: Thing\nmetadata: {{name: sample}}\n{yaml}", K::api_version(&()));
    serde_json::from_value(
        provreq_schema::manifest::read("sample", text.as_bytes()).unwrap()[0].value().clone(),
    )
    .unwrap()
}

fn body(object: &impl Object) -> [Value; 2] {
    ["spec", "status"].map(|part| json!(object)[part].take())
}

/// The server takes the typed object as it is sent, nulls and all, and gives the same back.
async fn round_trip<A: ApplyConfiguration<Resource: Object<Scope = NamespaceResourceScope>>>(
    connection: &Connection,
    yaml: &str,
) {
    let sent: A::Resource = sample(yaml);
    let things = connection.namespaced::<A::Resource>("default");
    let params = PatchParams::apply("verify").validation_strict();
    let mut live = things.patch("sample", &params, &Patch::Apply(&sent)).await.unwrap();
    if !json!(sent)["status"].is_null() {
        live = things.patch_status("sample", &params, &Patch::Apply(&sent)).await.unwrap();
    }
    assert_eq!(body(&live), body(&sent));

    let extracted: A = things.extract("sample", "verify").await.unwrap();
    assert_eq!(json!(extracted)["spec"], json!(sent)["spec"]);
    assert_eq!(things.apply(&params, &extracted).await.unwrap().resource_version(), live.resource_version());
}

/// The spec that an apply of this one would store. `None` if the server refuses it.
async fn created<K: Object>(connection: &Connection, spec: &Value) -> Option<Value> {
    let resource = ApiResource::erase::<K>(&());
    let things = Api::<DynamicObject>::namespaced_with(connection.client().clone(), "default", &resource);
    let metadata = json!({ "name": "trial" });
    let thing =
        json!({ "apiVersion": resource.api_version, "kind": "Thing", "metadata": metadata, "spec": spec });
    match things.patch("trial", &PatchParams::apply("verify").dry_run(), &Patch::Apply(thing)).await {
        Err(kube::Error::Api(status)) if status.code != 404 => None,
        stored => Some(stored.unwrap().data["spec"].take()),
    }
}

fn convert<Stored: Object + From<Older>, Older: Object + From<Stored>>(yaml: &str) {
    let stored: Stored = sample(yaml);
    let older = Older::from(stored.clone());
    assert_eq!(body(&older), body(&stored));
    assert_eq!(body(&Stored::from(older)), body(&stored));
}
