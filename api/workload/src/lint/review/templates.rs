//! Checks pod templates against k8s-openapi's types.

use k8s_openapi::api::core::v1::PodTemplate;
use provreq_api::{manifest::Document, resources::Resources};
use serde_json::{Value, json};

use crate::{
    finding::{Code, Finding},
    inventory::POD_TEMPLATE,
};

/// The ends of the paths of pod fields that only some of Kubernetes 1.33 to 1.37 have. The build knows one version,
/// and the cluster may have another.
const RECENT_FIELDS: &str = ".spec.hostnameOverride .spec.workloadRef .spec.schedulingGroup .spec.evictionResponders \
    .restartPolicyRules .fileKeyRef .podCertificate .userAnnotations .defaultUser .bindMountOptions ].user \
    .serviceAccountToken.user .clusterTrustBundle.user .podCertificate.user .emptyDir.mode .httpGet.protocol .grpc.mode";

/// An error if the object is meant to be a PodTemplate, and kubectl would find no such kind.
pub(super) fn check_type(document: &Document) -> Option<Finding> {
    let (_, kind) = POD_TEMPLATE;
    let is_near = document.kind().len() < 100
        && strsim::osa_distance(&document.kind().to_lowercase(), &kind.to_lowercase()) <= 2;
    let is_exact = document.kind() == kind && document.value()["apiVersion"] == "v1";
    // A CRD's group has a dot.
    if !is_near || is_exact || document.group().contains('.') {
        return None;
    }
    Some(
        Finding::error(
            Code::UnknownKind,
            "there is no such kind; write PodTemplate, with apiVersion v1",
        )
        .at(document, "kind"),
    )
}

/// The errors in a PodTemplate's types and field names. The server checks much more.
pub(super) fn check(document: &Document) -> Vec<Finding> {
    let template: PodTemplate = match document.decode() {
        Ok(template) => template,
        Err(error) => {
            return vec![Finding {
                code: Code::WrongType,
                ..error.into()
            }];
        }
    };
    let mut errors = Vec::new();
    for path in unknown_fields(document.value(), &json!(template), "") {
        if !RECENT_FIELDS.split(' ').any(|end| path.ends_with(end)) {
            let error = Finding::error(Code::UnknownField, "a PodTemplate has no such field");
            errors.push(error.at(document, &path));
        }
    }

    let pod = template
        .template
        .and_then(|template| template.spec)
        .unwrap_or_default();
    if pod.containers.is_empty() && errors.is_empty() {
        let error = Finding::error(Code::Required, "is required");
        errors.push(error.at(document, "template.spec.containers"));
    }
    if let Err(malformed) = Resources::of_pod(&pod) {
        let error = Finding::error(Code::Invalid, malformed.to_string());
        errors.push(error.at(document, "template.spec"));
    }
    errors
}

/// The paths of the fields in `written` that decoding has not `kept`.
pub(super) fn unknown_fields(written: &Value, kept: &Value, path: &str) -> Vec<String> {
    let mut unknown = Vec::new();
    // Free-form parts, such as `managedFields`, are kept whole, and may have long keys above many values.
    if written == kept {
        return unknown;
    }
    match written {
        Value::Object(members) => {
            for (key, member) in members.iter().filter(|(_, member)| !member.is_null()) {
                let path = if path.is_empty() {
                    key.clone()
                } else {
                    format!("{path}.{key}")
                };
                match kept.get(key) {
                    Some(kept) => unknown.extend(unknown_fields(member, kept, &path)),
                    None => unknown.push(path),
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                unknown.extend(unknown_fields(
                    item,
                    &kept[index],
                    &format!("{path}[{index}]"),
                ));
            }
        }
        _ => {}
    }
    unknown
}
