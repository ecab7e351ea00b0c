//! Schemas chosen by attribute win over the generator's.

use k8s_openapi::apimachinery::pkg::{
    api::resource::Quantity, apis::meta::v1::Condition, runtime::RawExtension,
};
use kube::CustomResource;
use provreq_schema::builtin;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "own-attributes.example.com", version = "v1", kind = "Thing", namespaced)]
#[kube(derive = "PartialEq", status = "ThingStatus")]
#[serde(rename_all = "camelCase")]
pub struct ThingSpec {
    #[schemars(schema_with = "builtin::schema::<RawExtension>")]
    pub config: RawExtension,
    #[serde(default)]
    #[schemars(schema_with = "builtin::schema::<Quantity>")]
    pub size: Option<Quantity>,
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub history: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThingStatus {
    #[schemars(schema_with = "builtin::conditions")]
    pub conditions: Vec<Condition>,
}
