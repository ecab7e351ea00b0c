//! What controller-gen knows of a few types, and the server's OpenAPI does not say.

use serde_json::{Value, json};

const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";
const CONDITION_TYPE: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
const CONDITION_REASON: &str = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";

/// k8s-openapi calls this an object, though it holds any JSON.
pub(super) const ANY_JSON: &str = "apiextensions.v1.JSON";

pub(super) fn outline(name: &str) -> Option<Value> {
    let int_or_string = json!([{ "type": "integer" }, { "type": "string" }]);
    Some(match name {
        "api.resource.Quantity" => json!({ "anyOf": int_or_string, "pattern": QUANTITY }),
        "util.intstr.IntOrString" => json!({ "anyOf": int_or_string }),
        "pkg.runtime.RawExtension" | "meta.v1.FieldsV1" | ANY_JSON => {
            json!({ "x-kubernetes-preserve-unknown-fields": true })
        }
        "meta.v1.Condition" => json!({
            "properties": {
                "message": { "maxLength": 32768 },
                "observedGeneration": { "minimum": 0 },
                "reason": { "minLength": 1, "maxLength": 1024, "pattern": CONDITION_REASON },
                "status": { "enum": ["True", "False", "Unknown"] },
                "type": { "maxLength": 316, "pattern": CONDITION_TYPE },
            },
        }),
        _ => return None,
    })
}
