//! `autoscaling.x-k8s.io/v1alpha1`: the deprecated version of CapacityBuffer.

#![expect(clippy::duplicated_attributes, reason = "printer columns share a type")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::Condition};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::super::schema;

/// The pod to keep room for, and for how many copies of it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "autoscaling.x-k8s.io",
    version = "v1alpha1",
    kind = "CapacityBuffer",
    namespaced,
    storage = false,
    deprecated,
    status = "CapacityBufferStatus",
    shortname = "cb",
    derive = "Default",
    derive = "PartialEq",
    doc = "Asks an autoscaler to keep spare room in the cluster, so that new pods need not wait for nodes.",
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="ReadyForProvisioning")].status"#
    ),
    printcolumn(
        name = "Provisioning",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Provisioning")].status"#
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = super::rules()))]
pub struct CapacityBufferSpec {
    /// How the room is kept. The server accepts any name, and a buffer with one that no autoscaler knows
    /// never gets a status.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = super::ACTIVE_CAPACITY))]
    pub provisioning_strategy: Option<String>,

    /// The PodTemplate whose copies need room. Give this or `scalableRef`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template_ref: Option<LocalObjectRef>,

    /// The Deployment, or other object with replicas, whose further pods need room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scalable_ref: Option<ScalableRef>,

    /// For how many pods to keep room.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,

    /// The same as a share of the replicas of `scalableRef`. It has no effect beside `podTemplateRef`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub percentage: Option<i32>,

    /// A cap on what the buffer's pods request together. By itself, it asks for as many as fit under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<BTreeMap<String, Quantity>>,
}

/// Points at an object in the buffer's own namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalObjectRef {
    /// The object's name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// Points at an object with replicas, in the buffer's own namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalableRef {
    /// The object's group without a version, such as `apps`. Only a kind of the core group can do without.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_group: Option<String>,

    /// The object's kind.
    #[schemars(length(min = 1))]
    pub kind: String,

    /// The object's name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// What the autoscaler has made of the spec. Nothing here says that the room exists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityBufferStatus {
    /// The PodTemplate that the autoscaler wrote for the buffer's pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template_ref: Option<LocalObjectRef>,

    /// The generation of that template which it last used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template_generation: Option<i64>,

    /// For how many pods it tries to keep room, after limits and resource quotas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,

    /// The strategy that it follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provisioning_strategy: Option<String>,

    /// ReadyForProvisioning, Provisioning and LimitedByQuotas. Provisioning is True even for pods that can
    /// never fit.
    #[serde(
        default,
        deserialize_with = "schema::exact_list",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(schema_with = "schema::conditions")]
    pub conditions: Option<Vec<Condition>>,
}
