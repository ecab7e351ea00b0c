//! The versions of CapacityBuffer.

pub mod v1alpha1;
pub mod v1beta1;

use serde_json::{Value, json};

/// The default strategy: the spare nodes run, and any pod may take them.
pub const ACTIVE_CAPACITY: &str = "buffer.x-k8s.io/active-capacity";

fn rules() -> Value {
    json!([
        {
            "rule": "!has(self.podTemplateRef) || has(self.replicas) || has(self.limits)",
            "message": "podTemplateRef needs replicas or limits, to give the buffer a size",
        },
        {
            "rule": "!(has(self.podTemplateRef) && has(self.scalableRef))",
            "message": "give only one of podTemplateRef and scalableRef",
        },
    ])
}
