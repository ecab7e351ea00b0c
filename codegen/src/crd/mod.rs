//! Working with finished CRDs: YAML, structural checks, comparison, and older servers.
//!
//! ```
//! use provreq_codegen::crd;
//!
//! let yaml = "
//! apiVersion: apiextensions.k8s.io/v1
//! kind: CustomResourceDefinition
//! metadata: {name: backups.example.com}
//! spec:
//!   group: example.com
//!   names: {kind: Backup, plural: backups}
//!   scope: Namespaced
//!   versions:
//!   - {name: v1, served: true, storage: true, deprecated: true, schema: {openAPIV3Schema: {type: object}}}
//! ";
//! let old = crd::from_yaml(yaml.as_bytes())?;
//! let new = crd::from_yaml(yaml.replace("Namespaced", "Cluster").as_bytes())?;
//! assert!(crd::diff(&old, &new)[0].is_breaking);
//!
//! let reduced = crd::for_kubernetes(&old[0], 18)?;
//! assert!(reduced.lost[0].contains("deprecated"));
//! print!("{}", crd::to_yaml(&reduced.crd)?);
//! # Ok::<(), provreq_codegen::Error>(())
//! ```

mod acceptance;
mod assemble;
mod defaults;
mod diff;
mod downgrade;
mod enums;
mod files;
mod paths;
mod refine;
mod shape;
pub(crate) mod size;
pub(crate) mod strictness;
mod structural;
mod yaml;

pub(crate) use assemble::{Assembled, Settings, assemble};
pub use diff::{Change, diff};
pub use downgrade::{Downgraded, for_kubernetes};
pub use files::read;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
pub(crate) use refine::Lists;
use serde_json::{Map, Value, json};
pub(crate) use shape::shape_differences;
pub(crate) use size::Descriptions;
pub use structural::{Violation, check_structural};
pub use yaml::{from_yaml, to_yaml};

/// The CRD as JSON with sorted keys, and with whole-number bounds as integers.
pub(crate) fn to_json(crd: &Crd) -> Value {
    let mut json = json!(crd);
    walk_schemas(&mut json, &mut |schema, _| {
        for (_, bound) in schema
            .iter_mut()
            .filter(|(key, _)| matches!(key.as_str(), "minimum" | "maximum"))
        {
            if let Some(whole) = bound
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < 2_f64.powi(53))
            {
                *bound = (whole as i64).into();
            }
        }
    });
    json.sort_all_objects();
    json
}

type Schema = Map<String, Value>;

/// Visits every schema node of every version, parents first, with a path such as `v1: .spec.items[*]`.
fn walk_schemas(crd: &mut Value, visit: &mut dyn FnMut(&mut Schema, &str)) {
    for version in versions_mut(crd) {
        let path = format!("{}: ", version["name"].as_str().unwrap_or_default());
        if let Some(schema) = version.pointer_mut("/schema/openAPIV3Schema") {
            walk(schema, &path, visit);
        }
    }
}

fn walk(node: &mut Value, path: &str, visit: &mut dyn FnMut(&mut Schema, &str)) {
    let Some(schema) = node.as_object_mut() else {
        return;
    };
    visit(schema, path);
    for (keyword, child) in schema {
        match (keyword.as_str(), child) {
            ("properties", Value::Object(properties)) => {
                for (name, child) in properties.iter_mut() {
                    walk(child, &format!("{path}.{name}"), visit);
                }
            }
            ("items" | "additionalProperties", child) => walk(child, &format!("{path}[*]"), visit),
            _ => {}
        }
    }
}

fn versions_mut(crd: &mut Value) -> impl Iterator<Item = &mut Value> {
    crd.pointer_mut("/spec/versions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// The values of an enum, which a nullable field has in `allOf`.
fn enum_of(schema: &Value) -> &Value {
    schema.get("enum").unwrap_or(&schema["allOf"][0]["enum"])
}

/// The items of a list, or none for anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The entries of a map, or none for anything else.
fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
