//! Differs from `v1` in the name of one field.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a widget is made of.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "widgets.example.com",
    version = "v1beta1",
    kind = "Widget",
    namespaced,
    storage = false
)]
#[kube(derive = "PartialEq", doc = "A made-up thing.")]
#[serde(rename_all = "camelCase")]
pub struct WidgetSpec {
    /// How many there are.
    pub size: i32,
    /// How long one may take.
    pub timeout: Timeout,
    /// Whether work is suspended.
    #[serde(default)]
    pub paused: bool,
    /// The surface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finish: Option<Finish>,
    /// The parts, in order.
    pub parts: Vec<Part>,
    /// Spare parts, by shelf.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spares: Option<BTreeMap<String, Vec<Part>>>,
    /// How it is fixed in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount: Option<Box<Mount>>,
}

/// A length of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Timeout {
    /// In seconds.
    pub seconds: i32,
}

/// A surface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Finish {
    /// Dull.
    Matte,
    /// Bright.
    Gloss,
}

/// A component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    /// What it is called.
    pub name: String,
}

/// A way to fix a widget in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mount {
    /// On another part.
    Bracket(Part),
    /// With screws.
    Screws {
        /// How many.
        count: i32,
    },
}
