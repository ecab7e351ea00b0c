//! Schemas for Kubernetes' own types inside a CRD, as Go's controller-gen writes them.
//!
//! k8s-openapi's schemas have no list types, no limits on a `Condition` and no pattern on a `Quantity`, and
//! let the server prune a `RawExtension` to `{}`. `provreq-codegen` fixes that wherever it can read your
//! source. These functions do the same from an attribute: for types in another crate, or with kube's own `crd()`.
//!
//! ```
//! use k8s_openapi::{api::core::v1::PodTemplateSpec, apimachinery::pkg::apis::meta::v1::Condition};
//!
//! #[derive(schemars::JsonSchema)]
//! struct Trainer {
//!     #[schemars(schema_with = "provreq_schema::builtin::schema::<PodTemplateSpec>")]
//!     template: PodTemplateSpec,
//!     #[schemars(schema_with = "provreq_schema::builtin::conditions")]
//!     conditions: Vec<Condition>,
//! }
//!
//! let inline = schemars::generate::SchemaSettings::openapi3().with(|it| it.inline_subschemas = true);
//! let schema = inline.into_generator().into_root_schema_for::<Trainer>().to_value();
//! let pod = &schema["properties"]["template"]["properties"]["spec"]["properties"];
//! assert_eq!(pod["containers"]["x-kubernetes-list-map-keys"][0], "name");
//! assert_eq!(schema["properties"]["conditions"]["x-kubernetes-list-type"], "map");
//! ```

pub(crate) mod outline;
mod special;
mod table;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use outline::complete;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

/// The schema of a k8s-openapi type, such as `PodTemplateSpec`, `Quantity` or `RawExtension`.
///
/// Any other type keeps its own. schemars takes a field with `schema_with` to be required, so give an
/// optional one `#[serde(default)]`.
pub fn schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = T::json_schema(generator).to_value();
    complete(&mut schema, &T::schema_name());
    schema.try_into().unwrap_or_default()
}

/// The schema of a `Vec<Condition>`, in which each condition can have its own manager.
pub fn conditions(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": schema::<Condition>(generator),
    })
}
