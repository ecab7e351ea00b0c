//! Misspelt fields in Kueue's objects. A field that resembles no known one is allowed, since a newer Kueue may have it.

use serde_json::Value;

use super::{Code, Finding, spelling::nearest};
use crate::inventory::{self, items, members};

/// For each kind and each path below its `spec`, the fields that `v1beta2` and `v1beta1` have there.
#[rustfmt::skip]
const FIELDS: [(&str, &str, &str); 12] = [
    ("ClusterQueue", "", "admissionChecks admissionChecksStrategy admissionScope cohort cohortName concurrentAdmissionPolicy \
        fairSharing flavorFungibility namespaceSelector preemption queueingStrategy resourceGroups stopPolicy"),
    ("ClusterQueue", "admissionChecksStrategy", "admissionChecks"),
    ("ClusterQueue", "admissionChecksStrategy.admissionChecks", "name onFlavors"),
    ("ClusterQueue", "flavorFungibility", "preference whenCanBorrow whenCanPreempt"),
    ("ClusterQueue", "preemption", "borrowWithinCohort reclaimWithinCohort withinClusterQueue"),
    ("ClusterQueue", "resourceGroups", "coveredResources flavors"),
    ("ClusterQueue", "resourceGroups.flavors", "name resources"),
    ("ClusterQueue", "resourceGroups.flavors.resources", "borrowingLimit lendingLimit name nominalQuota"),
    ("LocalQueue", "", "clusterQueue fairSharing stopPolicy"),
    ("ResourceFlavor", "", "nodeLabels nodeTaints tolerations topologyName"),
    ("AdmissionCheck", "", "controllerName parameters retryDelayMinutes"),
    ("AdmissionCheck", "parameters", "apiGroup kind name"),
];

pub(super) fn check(object: &Value) -> Vec<Finding> {
    let (_, kind) = inventory::type_of(object);
    let mut warnings = Vec::new();
    for (_, below, known) in FIELDS.into_iter().filter(|(of, ..)| *of == kind) {
        for (path, value) in values_at(&object["spec"], below) {
            for (field, _) in members(value) {
                if let Some(meant) = nearest(field, known.split_whitespace()) {
                    warnings.push(Finding::in_field(
                        Code::UnknownField,
                        format!("{path}.{field}"),
                        format!(
                            "a {kind} has no such field, so it is refused, or the field is dropped"
                        ),
                        format!("write {meant}"),
                    ));
                }
            }
        }
    }
    warnings
}

/// The values at a dotted path below a spec, through every item of each list on the way.
fn values_at<'a>(spec: &'a Value, below: &str) -> Vec<(String, &'a Value)> {
    let mut found = vec![("spec".to_owned(), spec)];
    for key in below.split_terminator('.') {
        let mut next = Vec::new();
        for (path, value) in found {
            next.push((format!("{path}.{key}"), &value[key]));
            for (index, item) in items(&value[key]).iter().enumerate() {
                next.push((format!("{path}.{key}[{index}]"), item));
            }
        }
        found = next;
    }
    found
}
