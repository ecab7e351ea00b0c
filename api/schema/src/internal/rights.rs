//! The rights that a manifest gives, for the fake and the test server to read alike.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use serde::Deserialize;

use crate::manifest::{self, RawDocument};

const GROUP: &str = "rbac.authorization.k8s.io";

/// The rules of a manifest's roles, by where they count.
#[derive(Default)]
pub struct Rights {
    /// Those of Roles, and of ClusterRoles that a RoleBinding names.
    pub in_namespace: Vec<PolicyRule>,
    /// Those of other ClusterRoles.
    pub everywhere: Vec<PolicyRule>,
}

impl Rights {
    /// Where there are bindings, a role counts only as it is bound. The error says why the rights cannot be told.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let all = manifest::read("manifest", bytes).map_err(|error| error.to_string())?;
        let of = |kinds: [&'static str; 2]| {
            all.iter()
                .filter(move |it| it.group() == GROUP && kinds.contains(&it.kind()))
        };
        let roles: Vec<_> = of(["Role", "ClusterRole"]).collect();
        let mut grants = Vec::new();
        for binding in of(["RoleBinding", "ClusterRoleBinding"]) {
            let [kind, name] = ["kind", "name"].map(|field| &binding.value()["roleRef"][field]);
            let namespace =
                |document: &RawDocument| document.value()["metadata"]["namespace"].clone();
            let is_it = |role: &&&RawDocument| {
                let is_near = role.kind() == "ClusterRole" || namespace(role) == namespace(binding);
                kind == role.kind() && role.value()["metadata"]["name"] == *name && is_near
            };
            let lacking = || {
                format!(
                    "manifest:{}: the {kind} {name} is not in the manifest",
                    binding.line_of("roleRef")
                )
            };
            grants.push((
                *roles.iter().find(is_it).ok_or_else(lacking)?,
                binding.kind(),
            ));
        }
        if grants.is_empty() {
            grants.extend(roles.iter().map(|role| (*role, role.kind())));
        }
        if grants.is_empty() {
            return Err("the manifest holds no Role and no ClusterRole".into());
        }

        let mut rights = Self::default();
        for (role, kind) in grants {
            let list = if kind.starts_with("Cluster") {
                &mut rights.everywhere
            } else {
                &mut rights.in_namespace
            };
            list.extend(rules(role)?);
        }
        Ok(rights)
    }
}

fn rules(role: &RawDocument) -> Result<Vec<PolicyRule>, String> {
    let mut fields = role.value().clone();
    fields["kind"] = "ClusterRole".into();
    let at = |problem: String| format!("manifest:{}: {problem}", role.line_of(""));
    match ClusterRole::deserialize(fields).map_err(|error| at(error.to_string()))? {
        ClusterRole {
            aggregation_rule: Some(_),
            ..
        } => Err(at("an aggregated role has no rules of its own".into())),
        ClusterRole { rules, .. } => Ok(rules.unwrap_or_default()),
    }
}
