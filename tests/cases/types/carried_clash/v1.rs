#[derive(kube::CustomResource, Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[kube(group = "clash.example.com", version = "v1", kind = "Thing", namespaced)]
pub struct ThingSpec {
    pub name: String,
}
