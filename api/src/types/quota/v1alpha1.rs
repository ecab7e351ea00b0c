//! `autoscaling.x-k8s.io/v1alpha1`: the deprecated version of CapacityQuota, and the only one in Cluster Autoscaler 1.36.

#![expect(clippy::duplicated_attributes, reason = "printer columns share a type")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::{
    api::resource::Quantity,
    apis::meta::v1::{Condition, LabelSelector},
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::super::schema;

/// Which nodes the quota counts, and how much they may add up to.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "autoscaling.x-k8s.io",
    version = "v1alpha1",
    kind = "CapacityQuota",
    plural = "capacityquotas",
    storage = false,
    deprecated,
    status = "CapacityQuotaStatus",
    shortname = "cq",
    derive = "Default",
    derive = "PartialEq",
    doc = "Stops Cluster Autoscaler from growing a set of nodes past a limit.",
    printcolumn(
        name = "Limits",
        type_ = "string",
        json_path = ".spec.limits.resources"
    ),
    printcolumn(name = "Used", type_ = "string", json_path = ".status.used.resources"),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
pub struct CapacityQuotaSpec {
    /// Chooses the nodes by their labels. Without it, all nodes count. The server accepts a malformed one, and the
    /// quota is then not enforced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "super::selector")]
    pub selector: Option<LabelSelector>,

    /// The most that those nodes may have together.
    pub limits: CapacityQuotaLimits,
}

/// The caps of a quota.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CapacityQuotaLimits {
    /// A whole amount for each resource of a node's capacity, or for `nodes`, their number.
    #[serde(deserialize_with = "schema::null_as_default")]
    #[schemars(extend("maxProperties" = 20, "x-kubernetes-validations" = super::rules()))]
    pub resources: BTreeMap<String, Quantity>,
}

/// What the autoscaler has made of the quota.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityQuotaStatus {
    /// What the nodes had when they were last counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<CapacityQuotaUsage>,

    /// The generation of the spec that they were counted for. Not every autoscaler sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Whether the quota is valid, without which it is not enforced, and whether its nodes could be counted.
    #[serde(
        default,
        deserialize_with = "schema::exact_list",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(schema_with = "schema::conditions")]
    pub conditions: Option<Vec<Condition>>,
}

/// The sums over a quota's nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CapacityQuotaUsage {
    /// The sum for each resource that has a limit.
    #[serde(deserialize_with = "schema::null_as_default")]
    pub resources: BTreeMap<String, Quantity>,
}
