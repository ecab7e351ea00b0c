//! Checking, before any node is bought, that the server will take all of a workload's pods.

use k8s_openapi::api::core::v1::{PodSpec, ResourceQuota, ResourceQuotaSpec};
use kube::ResourceExt;
use provreq_api::{
    internal::{Amounts, ONE, format_quantity},
    resources::Resources,
    v1::ProvisioningRequest,
};
use provreq_workload::internal::not_checked;

use super::{admit::Draft, state::Driver};
use crate::{
    Error,
    provision::{ProvisionError, dry_run},
};

impl Driver<'_> {
    /// Checks the workload's pods against the namespace's ResourceQuotas. `drafts` are the templates of
    /// `request`. The pods of other parts, and those that need no booking, get their dry run here.
    pub(super) async fn check_all_pods(
        &mut self,
        request: &ProvisioningRequest,
        drafts: &[Draft],
    ) -> Result<(), ProvisionError> {
        let (Some(whole), Some(own)) = (&self.description.all_parts, self.description.plan(1)?)
        else {
            return Ok(());
        };
        let own_sets: Vec<_> = own.pod_sets.iter().flat_map(|set| &set.sources).collect();
        let mut pods = pods_with_counts(request, drafts);
        if let Some(others) = whole.plan_of_other_pods(&own_sets)? {
            let templates: Vec<_> = others.templates().cloned().collect();
            pods.extend(pods_with_counts(
                &others.request,
                &self.drafts(&templates).await?,
            ));
        }

        let quotas = self
            .clients
            .connection
            .namespaced::<ResourceQuota>(self.description.namespace());
        let quotas = match quotas.list(&Default::default()).await {
            Ok(listed) => listed.items,
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(error @ Error::Forbidden { .. }) => {
                let message = format!("a ResourceQuota may refuse some of the pods: {error}");
                self.warn(not_checked(
                    "quotas",
                    message,
                    "allow `list` on resourcequotas",
                ));
                return Ok(());
            }
            Err(_) => return Ok(()),
        };
        quotas
            .iter()
            .try_for_each(|quota| check_quota(quota, &pods))
    }
}

/// Each draft's pod, and how many of it the request is for.
fn pods_with_counts(request: &ProvisioningRequest, drafts: &[Draft]) -> Vec<(PodSpec, i32)> {
    let mut pods = Vec::new();
    for draft in drafts {
        let mut sets = request.spec.pod_sets.iter();
        let set = sets.find(|set| set.pod_template_ref.name == draft.given.name_any());
        if let (Some(pod), Some(set)) = (draft.pod(), set) {
            pods.push((pod.clone(), set.count));
        }
    }
    pods
}

fn check_quota(quota: &ResourceQuota, pods: &[(PodSpec, i32)]) -> Result<(), ProvisionError> {
    let (Some(spec), Some(status)) = (&quota.spec, &quota.status) else {
        return Ok(());
    };
    let pods: Vec<_> = pods
        .iter()
        .filter(|(pod, _)| is_counted(spec, pod))
        .collect();
    let hard = Resources::parse(status.hard.iter().flatten()).unwrap_or_default();
    let used = Resources::parse(status.used.iter().flatten()).unwrap_or_default();
    for (resource, left) in hard.saturating_sub(&used).nanos() {
        let mut needed: i128 = 0;
        for (pod, count) in &pods {
            let amount = usage(pod, resource).saturating_mul((*count).into());
            needed = needed.saturating_add(amount);
        }
        if needed > left {
            return Err(ProvisionError::OverQuota {
                quota: format!(
                    "{}/{}",
                    quota.namespace().unwrap_or_default(),
                    quota.name_any()
                ),
                resource: resource.into(),
                left: format_quantity(left),
                needed: format_quantity(needed),
            });
        }
    }
    Ok(())
}

/// Whether the pod is surely in all of the quota's scopes.
fn is_counted(quota: &ResourceQuotaSpec, pod: &PodSpec) -> bool {
    let mut scopes = quota.scopes.iter().flatten();
    let selector = quota.scope_selector.iter();
    let mut terms = selector.flat_map(|selector| selector.match_expressions.iter().flatten());
    scopes.all(|scope| is_in_scope(pod, scope, "Exists", &[]))
        && terms.all(|term| {
            let values = term.values.as_deref().unwrap_or_default();
            is_in_scope(pod, &term.scope_name, &term.operator, values)
        })
}

fn is_in_scope(pod: &PodSpec, scope: &str, operator: &str, values: &[String]) -> bool {
    let class = pod.priority_class_name.as_ref();
    let is_listed = class.is_some_and(|class| values.contains(class));
    let is_best_effort = usage(pod, "cpu") == 0 && usage(pod, "memory") == 0;
    match (scope, operator) {
        ("PriorityClass", "In") => is_listed,
        ("PriorityClass", "NotIn") => !is_listed,
        ("PriorityClass", "Exists") => class.is_some(),
        ("PriorityClass", "DoesNotExist") => class.is_none(),
        ("Terminating", _) => pod.active_deadline_seconds.is_some(),
        ("NotTerminating", _) => pod.active_deadline_seconds.is_none(),
        ("BestEffort", _) => is_best_effort,
        ("NotBestEffort", _) => !is_best_effort,
        // The dry run has shown whether a quota with any other scope holds one pod.
        _ => false,
    }
}

/// How much of a quota's limit one pod uses, in billionths.
fn usage(pod: &PodSpec, limit: &str) -> i128 {
    if matches!(limit, "pods" | "count/pods") {
        return ONE;
    }
    let mut pod = pod.clone();
    let resource = match limit.strip_prefix("limits.") {
        Some(resource) => {
            // `Resources::of_pod` uses the limit where a request is missing, so without requests it adds up the
            // limits.
            for container in dry_run::containers(&mut pod) {
                if let Some(resources) = &mut container.resources {
                    resources.requests = None;
                }
            }
            if let Some(resources) = &mut pod.resources {
                resources.requests = None;
            }
            resource
        }
        None => match limit.strip_prefix("requests.") {
            Some(resource) => resource,
            // A vendor's resource is limited only under `requests.`.
            None if limit.contains('/') => return 0,
            None => limit,
        },
    };
    let needs = Resources::of_pod(&pod).unwrap_or_default();
    needs.amount(resource).unwrap_or(0)
}
