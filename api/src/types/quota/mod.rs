//! The versions of CapacityQuota.

pub mod v1alpha1;
pub mod v1beta1;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

fn rules() -> Value {
    json!([
        { "rule": "self.all(key, size(key) <= 63)", "message": "a resource's name may have at most 63 characters" },
        {
            "rule": "self.all(key, type(self[key]) == int ? self[key] >= 0 : \
                     (!self[key].startsWith('-') && quantity(self[key]).isInteger()))",
            "message": "each limit must be a whole number, and not below zero",
        },
    ])
}

/// A label selector, described for the reader of a quota.
fn selector(generator: &mut SchemaGenerator) -> Schema {
    let mut selector = provreq_schema::builtin::schema::<LabelSelector>(generator).to_value();
    for (pointer, description) in [
        ("/matchLabels", "Labels that a node must have."),
        (
            "/matchExpressions",
            "Tests that a node's labels must all pass.",
        ),
        ("/matchExpressions/items", "A test of one label."),
        ("/matchExpressions/items/properties/key", "The label's key."),
        (
            "/matchExpressions/items/properties/operator",
            "In, NotIn, Exists or DoesNotExist.",
        ),
        (
            "/matchExpressions/items/properties/values",
            "What In and NotIn compare with. The others take none.",
        ),
    ] {
        if let Some(field) = selector["properties"].pointer_mut(pointer) {
            field["description"] = description.into();
        }
    }
    selector.try_into().unwrap_or_default()
}
