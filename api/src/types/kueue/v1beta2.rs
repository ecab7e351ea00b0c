//! `kueue.x-k8s.io/v1beta2`: the stored version.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{super::schema, root::impl_root};

/// Tells Kueue which ProvisioningRequest to create for a workload.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct ProvisioningRequestConfig {
    /// The object's name, labels and so on. Configs have no namespace.
    #[serde(default)]
    pub metadata: ObjectMeta,
    /// The server stores a config without one, though no request can be made from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<ProvisioningRequestConfigSpec>,
}

impl_root!(ProvisioningRequestConfig like Derived);

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "ProvisioningRequestConfig",
    root = "Derived",
    no_spec,
    shortname = "prc",
    doc = "Tells Kueue which ProvisioningRequest to create for a workload."
)]
struct Body {
    spec: Option<ProvisioningRequestConfigSpec>,
}

/// How a workload's pod sets become a request, and what happens when that request fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestConfigSpec {
    /// The class given to every request.
    #[schemars(length(min = 1, max = 253), pattern(schema::DNS_SUBDOMAIN))]
    pub provisioning_class_name: String,

    /// The parameters given to every request. A workload overrides one with an annotation named
    /// `provreq.kueue.x-k8s.io/` plus the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 100, "additionalProperties" = schema::text_up_to(255)))]
    pub parameters: Option<BTreeMap<String, String>>,

    /// Restricts requests to the pod sets that ask for one of these resources. When empty, all pod
    /// sets count. A workload with no such set gets no request.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), extend("x-kubernetes-list-type" = "set"))]
    pub managed_resources: Option<Vec<String>>,

    /// How often, and how soon, a failed request is followed by a new one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = super::default_retry_strategy()))]
    pub retry_strategy: Option<RetryStrategy>,

    /// What the pods gain once the request is provisioned, besides the annotations that name it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_updates: Option<PodSetUpdates>,

    /// Which pod sets are folded into one. When absent, none are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_merge_policy: Option<PodSetMergePolicy>,
}

/// A doubling backoff between attempts. The server fills in absent fields and keeps an explicit 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetryStrategy {
    /// How many retries may follow the first attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = super::DEFAULT_BACKOFF_LIMIT_COUNT))]
    pub backoff_limit_count: Option<i32>,

    /// The wait before the first retry, doubled for each later one. 0 means no wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = super::DEFAULT_BACKOFF_BASE_SECONDS))]
    pub backoff_base_seconds: Option<i32>,

    /// Caps every wait but the first. 0 means no cap.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = super::DEFAULT_BACKOFF_MAX_SECONDS))]
    pub backoff_max_seconds: Option<i32>,
}

/// Changes made to the pods of a provisioned request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetUpdates {
    /// Node selector entries that steer the pods to the provisioned nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 8))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["key"]))]
    pub node_selector: Option<Vec<NodeSelectorUpdate>>,
}

/// A node selector entry whose value comes from the request's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeSelectorUpdate {
    /// The node label to select on.
    #[schemars(length(min = 1, max = 317), pattern(schema::QUALIFIED_NAME))]
    pub key: String,

    /// The key in `provisioningClassDetails` that holds the value. Without it the entry is left out.
    #[schemars(length(min = 1, max = 32768))]
    pub value_from_provisioning_class_detail: String,
}

/// When two pod sets count as the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum PodSetMergePolicy {
    /// Their whole templates are equal, metadata included.
    IdenticalPodTemplates,
    /// They agree in requests, node selector, tolerations, affinity and resource claims.
    IdenticalWorkloadSchedulingRequirements,
    /// A policy from a later Kueue, kept as it was written. Nothing is merged under it.
    #[serde(untagged)]
    #[schemars(skip)]
    Other(String),
}
