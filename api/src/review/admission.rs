//! What Kueue has admitted a Workload with: counts, and the flavors' selectors and tolerations.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::api::core::v1::Toleration;
use serde::Deserialize;

use super::{Diagnostic, sources};
use crate::{
    inventory::{self, WORKLOAD, items, members, text},
    kueue::{DEFAULT_POD_SET_NAME, Plan, Workload},
    manifest::Document,
};

const ASSIGNMENTS: &str = "status.admission.podSetAssignments";

pub(super) struct Flavors<'a>(HashMap<&'a str, &'a Document>);

#[derive(Deserialize)]
struct Flavor {
    spec: Option<FlavorSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FlavorSpec {
    node_labels: BTreeMap<String, String>,
    tolerations: Vec<Toleration>,
}

/// The position and value of each pod set's assignment, by the set's name.
fn assignments(workload: &Document) -> HashMap<&str, (usize, &serde_json::Value)> {
    let all = items(&workload.value()["status"]["admission"]["podSetAssignments"]);
    all.iter()
        .enumerate()
        .map(|(index, it)| (it["name"].as_str().unwrap_or(DEFAULT_POD_SET_NAME), (index, it)))
        .collect()
}

pub(super) fn apply_counts(document: &Document, workload: &mut Workload) {
    let assignments = assignments(document);
    for set in &mut workload.pod_sets {
        let admitted =
            assignments.get(set.name.as_str()).and_then(|(_, it)| i32::deserialize(&it["count"]).ok());
        set.count = admitted.unwrap_or(set.count);
    }
}

impl<'a> Flavors<'a> {
    pub fn new(documents: &'a [Document]) -> Self {
        let flavors = sources::of_type(documents, (WORKLOAD.0, "ResourceFlavor"));
        Self(flavors.into_iter().map(|flavor| (inventory::name(flavor.value()), flavor)).collect())
    }

    /// Kueue does this after merging, so a merged set gets the flavors of its first member.
    pub fn apply(&self, document: &Document, plan: &mut Plan) -> Result<Vec<Diagnostic>, Box<Diagnostic>> {
        let assignments = assignments(document);
        let mut warnings = Vec::new();
        for set in &mut plan.pod_sets {
            let Some((index, assignment)) = assignments.get(set.sources[0].as_str()) else { continue };
            let path = format!("{ASSIGNMENTS}[{index}].flavors");
            let pod = set.template.template.get_or_insert_default().spec.get_or_insert_default();
            let names: BTreeSet<_> = members(&assignment["flavors"]).map(|(_, name)| text(name)).collect();
            for name in names {
                let Some(flavor) = self.0.get(name) else {
                    let message = format!(
                        "the ResourceFlavor {name:?} is not among these objects, so the plan lacks its selector and tolerations; add it"
                    );
                    warnings.push(Diagnostic::warning("missing-flavor", message).at(document, &path));
                    continue;
                };
                let spec = flavor.decode::<Flavor>().map_err(Diagnostic::from)?.spec.unwrap_or_default();
                for (key, value) in spec.node_labels {
                    let selected =
                        pod.node_selector.get_or_insert_default().entry(key.clone()).or_insert(value.clone());
                    if *selected != value {
                        let message = format!(
                            "the flavor {name:?} has {key}={value}, and the pods select {key}={selected}"
                        );
                        return Err(Diagnostic::error("flavor-conflict", message).at(document, &path).into());
                    }
                }
                for toleration in spec.tolerations {
                    let tolerations = pod.tolerations.get_or_insert_default();
                    if !tolerations.contains(&toleration) {
                        tolerations.push(toleration);
                    }
                }
            }
        }
        Ok(warnings)
    }
}
