//! `autoscaling.x-k8s.io/v1`: the stored version, served from Cluster Autoscaler 1.31.1.

#![expect(clippy::duplicated_attributes, reason = "printer columns share a type")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// The pods to make room for, and how. A field that has been set cannot be changed.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "autoscaling.x-k8s.io",
    version = "v1",
    kind = "ProvisioningRequest",
    namespaced,
    status = "ProvisioningRequestStatus",
    shortname = "provreq",
    shortname = "provreqs",
    derive = "Default",
    derive = "PartialEq",
    doc = "Asks Cluster Autoscaler for room for a whole group of pods at once.",
    printcolumn(
        name = "Class",
        type_ = "string",
        json_path = ".spec.provisioningClassName"
    ),
    printcolumn(
        name = "Accepted",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Accepted")].status"#
    ),
    printcolumn(
        name = "Provisioned",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Provisioned")].status"#
    ),
    printcolumn(
        name = "Failed",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Failed")].status"#
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestSpec {
    /// The groups of identical pods that need room together.
    #[serde(deserialize_with = "schema::null_as_empty")]
    #[schemars(length(min = 1, max = schema::MAX_POD_SETS))]
    #[schemars(extend("x-kubernetes-validations" = schema::immutable()))]
    pub pod_sets: Vec<PodSet>,

    /// Chooses what the autoscaler does: check for room, add nodes, or queue for them. The server
    /// accepts any name, and a request whose class no autoscaler knows never gets a status.
    #[schemars(length(max = 253), pattern(schema::DNS_SUBDOMAIN))]
    #[schemars(extend("x-kubernetes-validations" = schema::immutable()))]
    pub provisioning_class_name: String,

    /// Settings for the class, which ignores keys it does not know. Entries cannot be edited, though
    /// the server lets the map as a whole be added or removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 100, "additionalProperties" = schema::text_up_to(255)))]
    #[schemars(extend("x-kubernetes-validations" = schema::immutable()))]
    pub parameters: Option<BTreeMap<String, String>>,
}

/// A number of pods made from one template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSet {
    /// The PodTemplate from which the autoscaler simulates the pods. Create it first: a request
    /// whose template is missing fails at once.
    pub pod_template_ref: Reference,

    /// How many pods. There is no maximum.
    #[schemars(range(min = 1))]
    pub count: i32,
}

/// Points at an object in the request's own namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// The object's name. Requests stored under the CRDs of autoscalers 1.29 and 1.30 may lack it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(!default, length(max = 253), pattern(schema::DNS_SUBDOMAIN))]
    pub name: String,
}

/// What the autoscaler has done so far. Absent until one picks the request up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestStatus {
    /// Conditions accumulate, so Provisioned stays True after the booking ends. The first True one of
    /// Failed, CapacityRevoked, BookingExpired, Provisioned and Accepted gives the request's state.
    #[serde(
        default,
        deserialize_with = "schema::exact_list",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(schema_with = "schema::conditions")]
    pub conditions: Option<Vec<Condition>>,

    /// Facts that the class reports about the capacity, such as the node pool that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 64, "additionalProperties" = schema::text_up_to(32768)))]
    pub provisioning_class_details: Option<BTreeMap<String, String>>,
}
