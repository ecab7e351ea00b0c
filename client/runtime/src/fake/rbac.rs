//! Which calls some roles allow, and which roles some calls need.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;
use provreq_schema::internal::rights::Rights;
use serde_json::{Value, json};

use super::LoggedCall;
use crate::{Call, Verb};

/// What a client may do.
pub(super) struct Grants {
    pub rights: Rights,
    pub namespace: String,
}

impl Grants {
    /// The call's name is the one that the server authorizes by.
    pub fn may(&self, call: &Call) -> bool {
        let is_near = namespace(call) == Some(&self.namespace);
        let near = self.rights.in_namespace.iter().filter(|_| is_near);
        near.chain(&self.rights.everywhere)
            .any(|rule| allows(rule, call))
    }
}

/// A namespace counts as being in itself.
fn namespace(call: &Call) -> Option<&String> {
    let is_one = call.group.is_empty()
        && call.resource == "namespaces"
        && !matches!(call.verb, Verb::List | Verb::Watch | Verb::Create);
    if is_one {
        call.name.as_ref()
    } else {
        call.namespace.as_ref()
    }
}

fn resource(call: &Call) -> String {
    call.subresource
        .as_ref()
        .map_or(call.resource.clone(), |part| {
            format!("{}/{part}", call.resource)
        })
}

fn allows(rule: &PolicyRule, call: &Call) -> bool {
    let has = |list: &[String], wanted: &str| list.iter().any(|item| item == "*" || item == wanted);
    let [groups, resources, names] = [&rule.api_groups, &rule.resources, &rule.resource_names]
        .map(|list| list.as_deref().unwrap_or_default());
    let has_part = call
        .subresource
        .as_ref()
        .is_some_and(|part| resources.contains(&format!("*/{part}")));
    has(&rule.verbs, &call.verb.to_string())
        && has(groups, &call.group)
        && (has(resources, &resource(call)) || has_part)
        && (names.is_empty() || names.contains(&call.name.clone().unwrap_or_default()))
}

/// A Role, and a ClusterRole for the calls that are in no namespace. One that would be empty is left out.
pub(super) fn smallest_roles(calls: &[LoggedCall], name: &str) -> Vec<Value> {
    let mut needed = BTreeSet::new();
    for LoggedCall { call, code, .. } in calls {
        // An apply or an update that creates needs both rights.
        for verb in [call.verb]
            .into_iter()
            .chain((*code == Some(201)).then_some(Verb::Create))
        {
            needed.insert((
                call.namespace.is_none(),
                call.group.clone(),
                resource(call),
                verb.to_string(),
            ));
        }
    }
    let mut rules = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (is_everywhere, group, resource, verb) in &needed {
        if *is_everywhere
            || !needed.contains(&(true, group.clone(), resource.clone(), verb.clone()))
        {
            let kind = if *is_everywhere {
                "ClusterRole"
            } else {
                "Role"
            };
            rules
                .entry(kind)
                .or_default()
                .entry((group, resource))
                .or_default()
                .push(verb);
        }
    }
    let role = |(kind, rules): (_, BTreeMap<_, _>)| {
        let rule = |((group, resource), verbs)| json!({ "apiGroups": [group], "resources": [resource], "verbs": verbs });
        let rules: Vec<_> = rules.into_iter().map(rule).collect();
        json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": { "name": name }, "rules": rules })
    };
    rules.into_iter().map(role).collect()
}
