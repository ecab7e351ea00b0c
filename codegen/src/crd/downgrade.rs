//! CRDs for servers that do not know all of their fields.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use provreq_schema::internal::{
    crd::{Schema, versions_mut, walk_schemas},
    oldest_server_for,
};
use serde_json::{Value, json};

use crate::Error;

/// A CRD that an older server accepts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Downgraded {
    /// The CRD.
    pub crd: Crd,
    /// Each guarantee that the server will not keep, with its version and field.
    pub lost: Vec<String>,
}

/// Leaves out of a CRD what Kubernetes `1.<minor>` does not know with its default feature gates.
///
/// # Errors
///
/// [`Error::KubernetesTooOld`] below 1.16.
pub fn for_kubernetes(crd: &Crd, minor: u32) -> Result<Downgraded, Error> {
    if minor < 16 {
        return Err(Error::KubernetesTooOld(minor));
    }
    let mut json = json!(crd);
    let mut lost = Vec::new();
    for version in versions_mut(&mut json).filter_map(Value::as_object_mut) {
        let name = version
            .get("name")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        if minor < 19 && version.remove("deprecated").is_some() {
            version.remove("deprecationWarning");
            lost.push(format!(
                "{name}: clients are not warned that it is deprecated (needs 1.19)"
            ));
        }
        if minor < 31 && version.remove("selectableFields").is_some() {
            lost.push(format!(
                "{name}: its own fields cannot be used in field selectors (needs 1.31)"
            ));
        }
    }
    walk_schemas(&mut json, &mut |schema, path| {
        lost.extend(
            downgrade_node(schema, minor)
                .into_iter()
                .map(|loss| format!("{path}: {loss}")),
        );
    });
    let crd =
        serde_json::from_value(json).map_err(|error| Error::Registration(error.to_string()))?;
    Ok(Downgraded { crd, lost })
}

fn downgrade_node(schema: &mut Schema, minor: u32) -> Vec<String> {
    const RULES: &str = "x-kubernetes-validations";
    let mut lost = Vec::new();
    if minor < 17 && schema.remove("x-kubernetes-map-type").is_some() {
        lost.push("the map type is ignored (needs 1.17)".into());
    }
    if minor < 18
        && schema
            .get("x-kubernetes-list-type")
            .is_some_and(|list_type| list_type != "atomic")
    {
        lost.push("duplicate items are not refused (needs 1.18)".into());
    }
    let Some(Value::Array(mut rules)) = schema.remove(RULES) else {
        return lost;
    };
    rules.retain_mut(|rule| downgrade_rule(rule, minor, &mut lost));
    if !rules.is_empty() {
        schema.insert(RULES.into(), rules.into());
    }
    lost
}

/// Removes the fields of a rule that the server does not know. Returns false if the whole rule has to go.
fn downgrade_rule(rule: &mut Value, minor: u32, lost: &mut Vec<String>) -> bool {
    let text = rule["rule"].to_string();
    let mut needed = oldest_server_for(rule["rule"].as_str().unwrap_or_default());
    if rule["optionalOldSelf"] == true {
        needed = needed.max(30);
    }
    if minor < needed {
        lost.push(format!(
            "the rule {text} is not enforced (needs 1.{needed})"
        ));
        return false;
    }
    let message_expression = rule["messageExpression"].as_str().unwrap_or_default();
    let for_message = oldest_server_for(message_expression).max(27);
    for (field, needed) in [
        ("messageExpression", for_message),
        ("fieldPath", 28),
        ("reason", 28),
        ("optionalOldSelf", 30),
    ] {
        if minor < needed
            && let Some(fields) = rule.as_object_mut()
            && fields.remove(field).is_some()
        {
            lost.push(format!(
                "the rule {text} loses its {field} (needs 1.{needed})"
            ));
        }
    }
    true
}
