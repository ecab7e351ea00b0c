#[derive(kube::CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[kube(group = "clash.example.com", version = "v1alpha1", kind = "Thing", namespaced, storage = false)]
pub struct ThingSpec {
    pub name: String,
    pub timeout: Option<i64>,
}
