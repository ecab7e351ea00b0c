//! The RBAC permissions that a manifest grants. The fake and the test server both read them here.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use serde::Deserialize;

use crate::manifest::{self, RawDocument};

const GROUP: &str = "rbac.authorization.k8s.io";

/// The rules of a manifest's roles, by where they apply.
#[derive(Default)]
pub struct Permissions {
    /// Those of Roles, and of ClusterRoles that a RoleBinding names.
    pub in_namespace: Vec<PolicyRule>,
    /// Those of other ClusterRoles.
    pub everywhere: Vec<PolicyRule>,
}

impl Permissions {
    /// If the manifest has bindings, only the roles that they bind apply. The error says why the permissions are unknown.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let all = manifest::read("manifest", bytes).map_err(|error| error.to_string())?;
        let roles = of_kinds(&all, ["Role", "ClusterRole"]);
        // Each role, with the kind that decides its scope: that of its binding, or else its own.
        let mut grants = Vec::new();
        for binding in of_kinds(&all, ["RoleBinding", "ClusterRoleBinding"]) {
            grants.push((bound_role(binding, &roles)?, binding.kind()));
        }
        if grants.is_empty() {
            grants.extend(roles.iter().map(|role| (*role, role.kind())));
        }
        if grants.is_empty() {
            return Err("the manifest holds no Role and no ClusterRole".into());
        }

        let mut permissions = Self::default();
        for (role, kind) in grants {
            let list = if kind.starts_with("Cluster") {
                &mut permissions.everywhere
            } else {
                &mut permissions.in_namespace
            };
            list.extend(rules(role)?);
        }
        Ok(permissions)
    }
}

fn of_kinds<'a>(documents: &'a [RawDocument], kinds: [&str; 2]) -> Vec<&'a RawDocument> {
    documents
        .iter()
        .filter(|document| document.group() == GROUP && kinds.contains(&document.kind()))
        .collect()
}

/// The role that a binding's `roleRef` names. A Role has to be in the binding's namespace.
fn bound_role<'a>(
    binding: &RawDocument,
    roles: &[&'a RawDocument],
) -> Result<&'a RawDocument, String> {
    let kind = &binding.value()["roleRef"]["kind"];
    let name = &binding.value()["roleRef"]["name"];
    let namespace = &binding.value()["metadata"]["namespace"];
    for role in roles {
        let metadata = &role.value()["metadata"];
        let is_in_scope = role.kind() == "ClusterRole" || metadata["namespace"] == *namespace;
        if kind == role.kind() && metadata["name"] == *name && is_in_scope {
            return Ok(role);
        }
    }
    let line = binding.line_of("roleRef");
    Err(format!(
        "manifest:{line}: the {kind} {name} is not in the manifest"
    ))
}

fn rules(role: &RawDocument) -> Result<Vec<PolicyRule>, String> {
    let mut fields = role.value().clone();
    fields["kind"] = "ClusterRole".into();
    let at = |problem: String| format!("manifest:{}: {problem}", role.line_of(""));
    let role = ClusterRole::deserialize(fields).map_err(|error| at(error.to_string()))?;
    if role.aggregation_rule.is_some() {
        return Err(at("an aggregated role has no rules of its own".into()));
    }
    Ok(role.rules.unwrap_or_default())
}
