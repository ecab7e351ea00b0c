//! The labels, annotations and owner references by which a provision recognizes its objects.

use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, ResourceExt, api::ListParams};
pub(super) use marks::label_value;
use provreq_api::{kueue::v1beta2::ProvisioningRequestConfig, v1::ProvisioningRequest};
use provreq_workload::{Plan, internal::marks};
use serde_json::json;

use super::needs;

/// The label on every request and template of a provision. Its value is the provision's name or, if that
/// cannot be a label value, the name's SHA-1.
pub const PROVISION_LABEL: &str = marks::PROVISION_LABEL;
/// The annotation that holds a request's attempt number, which a shortened name loses.
pub const ATTEMPT_ANNOTATION: &str = marks::ATTEMPT_ANNOTATION;
/// The annotation that holds the format in which a request was stored. `stored` lists the formats.
pub(super) const FORMAT_ANNOTATION: &str = "provreq/format";
pub(super) const NEEDS_ANNOTATION: &str = "provreq/needs-digests";

/// A hash of something as it was sent, before defaults and admission changed it.
#[derive(Clone, Copy)]
pub(super) enum Digest {
    /// On a template: its pods.
    Pods,
    /// On a request: its spec.
    Spec,
    /// On a request: the pods of all its templates.
    AllPods,
}

impl Digest {
    fn annotation(self) -> &'static str {
        match self {
            Self::Pods => "provreq/template-digest",
            Self::Spec => "provreq/spec-digest",
            Self::AllPods => "provreq/pods-digest",
        }
    }

    pub fn of(self, object: &impl Resource) -> Option<&str> {
        object
            .annotations()
            .get(self.annotation())
            .map(String::as_str)
    }

    /// Whether `live` was sent as `wanted` would be.
    pub fn matches<K: Resource>(self, wanted: &K, live: &K) -> bool {
        self.of(live).is_some() && self.of(live) == self.of(wanted)
    }

    fn write(self, object: &mut impl Resource, text: &str) {
        object
            .annotations_mut()
            .insert(self.annotation().into(), sha1(text));
    }
}

/// Selects the objects of the provision with this name.
pub(super) fn list_params(name: &str) -> ListParams {
    ListParams::default().labels(&format!("{PROVISION_LABEL}={}", label_value(name)))
}

/// The label value of the provision that an object belongs to. For an object of a part, that is the whole
/// provision.
pub(super) fn parent_label_of(object: &impl Resource) -> Option<&String> {
    let labels = object.labels();
    labels
        .get(marks::PARENT_LABEL)
        .or(labels.get(PROVISION_LABEL))
}

pub(super) use provreq_workload::internal::marks::part_name;

pub(super) fn attempt(request: &ProvisioningRequest) -> Option<u32> {
    request
        .annotations()
        .get(ATTEMPT_ANNOTATION)?
        .parse()
        .ok()
        .filter(|attempt| *attempt > 0)
}

/// The number of a request that is known to be an attempt.
pub(super) fn attempt_or_first(attempt_request: &ProvisioningRequest) -> u32 {
    attempt(attempt_request).unwrap_or(1)
}

/// Adds a hash of the alternative to each template's name. Alternatives share their request's name, and must
/// never use each other's templates.
pub(super) fn name_templates_for(alternative: &str, plan: &mut Plan) {
    const MAX_PREFIX_BYTES: usize = 240;
    const HASH_DIGITS: usize = 8;
    for (planned, set) in plan
        .pod_sets
        .iter_mut()
        .zip(&mut plan.request.spec.pod_sets)
    {
        let name = &mut set.pod_template_ref.name;
        let hash = short_sha1(&format!("{name} {alternative}"), HASH_DIGITS);
        let prefix = name[..name.len().min(MAX_PREFIX_BYTES)].trim_end_matches('.');
        *name = format!("{prefix}-{hash}");
        planned.template.metadata.name = Some(name.clone());
    }
}

pub(super) fn write_template_digest(template: &mut PodTemplate) {
    let pods = json!(template.template).to_string();
    Digest::Pods.write(template, &pods);
}

/// Writes the request's digests and attempt number. The templates must have their digests already.
pub(super) fn write_request_digests(plan: &mut Plan, attempt: u32) {
    let all_pods: String = plan
        .templates()
        .filter_map(|template| Digest::Pods.of(template))
        .collect();
    let request = &mut plan.request;
    let sets: Vec<_> = request
        .spec
        .pod_sets
        .iter()
        .map(|set| (&set.pod_template_ref.name, set.count))
        .collect();
    let spec = json!([
        request.spec.provisioning_class_name,
        sets,
        request.spec.parameters
    ])
    .to_string();
    Digest::Spec.write(request, &spec);
    Digest::AllPods.write(request, &all_pods);
    request
        .annotations_mut()
        .insert(ATTEMPT_ANNOTATION.into(), attempt.to_string());
}

/// Writes a short hash of what the pods of each set need of a node, as the user gave them.
pub(super) fn write_needs_digests(plan: &mut Plan, config: &ProvisioningRequestConfig) {
    const HASH_DIGITS: usize = 10;
    let mut digests = Vec::new();
    for template in plan.templates() {
        let needs = needs::of_template(template, config).to_string();
        digests.push(short_sha1(&needs, HASH_DIGITS));
    }
    plan.request
        .annotations_mut()
        .insert(NEEDS_ANNOTATION.into(), digests.join(","));
}

pub(super) fn mark_as_retried(request: &mut ProvisioningRequest) {
    request
        .annotations_mut()
        .insert(marks::RETRIED_ANNOTATION.into(), "true".into());
}

pub(super) fn controller(object: &impl Resource) -> Option<&OwnerReference> {
    object
        .owner_references()
        .iter()
        .find(|owner| owner.controller == Some(true))
}

/// The owner reference that makes a request the controller of a template.
pub(super) fn reference_to(request: &ProvisioningRequest, api_version: &str) -> OwnerReference {
    OwnerReference {
        api_version: api_version.into(),
        kind: ProvisioningRequest::kind(&()).into(),
        name: request.name_any(),
        uid: request.uid().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: None,
    }
}

pub(super) fn owns(request: &ProvisioningRequest, template: &PodTemplate) -> bool {
    template
        .owner_references()
        .iter()
        .any(|owner| Some(&owner.uid) == request.metadata.uid.as_ref())
}

fn sha1(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()
}

/// Marks a new request with the current format.
pub(super) fn write_format(request: &mut ProvisioningRequest) {
    request
        .annotations_mut()
        .insert(FORMAT_ANNOTATION.into(), "4".into());
}

/// The name of the bookmark of the provision whose label has this value.
pub(super) fn bookmark_name(label: &str) -> String {
    format!("provreq-bookmark-{label}")
}

/// Whether one of the request's pod sets names the template.
pub(super) fn refers_to(request: &ProvisioningRequest, template: &PodTemplate) -> bool {
    request
        .template_names()
        .any(|name| Some(name) == template.metadata.name.as_deref())
}

fn short_sha1(text: &str, digits: usize) -> String {
    sha1(text)[..digits].to_owned()
}
