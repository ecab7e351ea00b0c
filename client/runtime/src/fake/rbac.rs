//! Which calls some roles allow, and which roles some calls need.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;
use provreq_schema::internal::permissions::Permissions;
use serde_json::{Value, json};

use super::calls::LoggedCall;
use crate::{Call, Verb};

/// What a client may do.
pub(super) struct Grants {
    pub permissions: Permissions,
    pub namespace: String,
}

impl Grants {
    /// Whether any rule allows the call, which has to come from `Request::authorized`.
    pub fn allows(&self, call: &Call) -> bool {
        let Permissions {
            in_namespace,
            everywhere,
        } = &self.permissions;
        if namespace(call) == Some(&self.namespace)
            && in_namespace.iter().any(|rule| rule_allows(rule, call))
        {
            return true;
        }
        everywhere.iter().any(|rule| rule_allows(rule, call))
    }
}

/// A namespace counts as being in itself.
fn namespace(call: &Call) -> Option<&String> {
    let is_a_namespace = call.group.is_empty()
        && call.resource == "namespaces"
        && !matches!(call.verb, Verb::List | Verb::Watch | Verb::Create);
    if is_a_namespace {
        call.name.as_ref()
    } else {
        call.namespace.as_ref()
    }
}

fn resource(call: &Call) -> String {
    match &call.subresource {
        Some(subresource) => format!("{}/{subresource}", call.resource),
        None => call.resource.clone(),
    }
}

fn rule_allows(rule: &PolicyRule, call: &Call) -> bool {
    let groups = rule.api_groups.as_deref().unwrap_or_default();
    let resources = rule.resources.as_deref().unwrap_or_default();
    let names = rule.resource_names.as_deref().unwrap_or_default();
    let matches_any_subresource = call
        .subresource
        .as_ref()
        .is_some_and(|subresource| resources.contains(&format!("*/{subresource}")));
    includes(&rule.verbs, &call.verb.to_string())
        && includes(groups, &call.group)
        && (includes(resources, &resource(call)) || matches_any_subresource)
        && (names.is_empty() || names.contains(&call.name.clone().unwrap_or_default()))
}

fn includes(list: &[String], wanted: &str) -> bool {
    list.iter().any(|item| item == "*" || item == wanted)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Permission {
    group: String,
    resource: String,
    verb: String,
}

impl Permission {
    fn new(call: &Call, verb: Verb) -> Self {
        Self {
            group: call.group.clone(),
            resource: resource(call),
            verb: verb.to_string(),
        }
    }
}

/// A Role, and a ClusterRole for the calls that are in no namespace. One that would be empty is left out.
pub(super) fn smallest_roles(calls: &[LoggedCall], name: &str) -> Vec<Value> {
    let mut cluster_wide = BTreeSet::new();
    let mut namespaced = BTreeSet::new();
    for LoggedCall { call, code, .. } in calls {
        let needed = match call.namespace {
            Some(_) => &mut namespaced,
            None => &mut cluster_wide,
        };
        needed.insert(Permission::new(call, call.verb));
        // An apply or an update that creates needs both permissions.
        if *code == Some(201) {
            needed.insert(Permission::new(call, Verb::Create));
        }
    }
    namespaced.retain(|permission| !cluster_wide.contains(permission));

    let mut roles = Vec::new();
    for (kind, permissions) in [("ClusterRole", cluster_wide), ("Role", namespaced)] {
        if !permissions.is_empty() {
            roles.push(role(kind, name, permissions));
        }
    }
    roles
}

/// A role with one rule for each resource.
fn role(kind: &str, name: &str, permissions: BTreeSet<Permission>) -> Value {
    let mut verbs_by_resource = BTreeMap::<_, Vec<_>>::new();
    for Permission {
        group,
        resource,
        verb,
    } in permissions
    {
        verbs_by_resource
            .entry((group, resource))
            .or_default()
            .push(verb);
    }
    let mut rules = Vec::new();
    for ((group, resource), verbs) in verbs_by_resource {
        rules.push(json!({ "apiGroups": [group], "resources": [resource], "verbs": verbs }));
    }
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": kind,
        "metadata": { "name": name },
        "rules": rules,
    })
}
