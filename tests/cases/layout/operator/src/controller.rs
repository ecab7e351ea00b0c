use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "ovens.example.com", version = "v1", kind = "Oven", namespaced)]
#[kube(derive = "PartialEq")]
pub struct OvenSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<shared::Place>,
    pub heat: Heat,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Heat {
    pub degrees: u32,
}

impl Oven {
    pub fn check(&self) -> Result<(), crate::Error> {
        if self.spec.heat.degrees > 300 { Err(crate::Error::TooHot) } else { Ok(()) }
    }
}

#[cfg(feature = "generated")]
pub async fn reconcile(clients: &crate::generated::clientset::Clientset) -> Result<(), crate::Error> {
    clients.ovens_v1().ovens("kitchen").get("main").await.map_err(crate::Error::Client)?.check()
}
