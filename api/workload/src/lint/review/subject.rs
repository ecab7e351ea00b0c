//! One thing to plan for, as read from the input.

use std::collections::HashMap;

use provreq_api::{internal::MAX_POD_SETS, kueue::DEFAULT_POD_SET_NAME, manifest::Document};
use serde::Deserialize;
use serde_json::{Value, json};

use super::sources::Runtimes;
use crate::{
    diagnose::quota::separate_admissions,
    finding::{Code, Finding},
    inventory::{self, POD, WORKLOAD, items, text},
    kinds::{
        self, PodSet, Workload, WorkloadError,
        known::{kind_of, trainer},
    },
    lint::kueue::GROUP_SIZE_ANNOTATION,
    plan::forecast::Forecast,
};

const GROUP_KEY: &str = "kueue.x-k8s.io/pod-group-name";
const ROLE_ANNOTATION: &str = "kueue.x-k8s.io/role-hash";

/// How many pods of a Deployment, or groups of a LeaderWorkerSet, get a plan of their own.
const MOST_PARTS: i32 = 100;

#[derive(Clone)]
pub(super) struct Subject<'a> {
    pub document: &'a Document,
    /// The object that has the templates: the document's own, or a TrainJob's JobSet.
    pub runner: Value,
    pub workload: Workload,
    pub forecast: Forecast,
}

pub(super) fn unplannable(document: &Document, problem: impl ToString) -> Box<Finding> {
    Finding::error(Code::Unplannable, problem.to_string())
        .at(document, "")
        .into()
}

impl<'a> Subject<'a> {
    pub fn read(document: &'a Document, runtimes: &Runtimes) -> Result<Self, Box<Finding>> {
        let mut subject = if document.kind() == WORKLOAD.1 {
            let workload = document.decode().map_err(Finding::from)?;
            Self {
                document,
                runner: document.value().clone(),
                workload,
                forecast: Forecast::default(),
            }
        } else {
            Self::of_known_kind(document, runtimes).map_err(|error| unplannable(document, error))?
        };
        if subject.workload.name.is_empty() {
            subject.workload.name = text(&document.value()["metadata"]["generateName"])
                .trim_end_matches('-')
                .into();
        }
        let assignments =
            items(&document.value()["status"]["admission"]["podSetAssignments"]).iter();
        let admitted: HashMap<_, _> = assignments
            .map(|it| {
                (
                    it["name"].as_str().unwrap_or(DEFAULT_POD_SET_NAME),
                    &it["count"],
                )
            })
            .collect();
        for set in &mut subject.workload.pod_sets {
            set.count = admitted
                .get(&*set.name)
                .and_then(|count| i32::deserialize(*count).ok())
                .unwrap_or(set.count);
        }
        Ok(subject)
    }

    fn of_known_kind(document: &'a Document, runtimes: &Runtimes) -> Result<Self, WorkloadError> {
        let object = document.value();
        let runner = match runtimes.of(object) {
            Some(runtime) => trainer::job_set_of(object, runtime)?,
            None => object.clone(),
        };
        let workload = kinds::read(&runner)?;
        let forecast = Forecast::of(kind_of(&runner, None)?, &runner)?;
        Ok(Self {
            document,
            runner,
            workload,
            forecast,
        })
    }

    /// One for each Workload that Kueue would make of it.
    pub fn into_admissions(mut self, warnings: &mut Vec<Finding>) -> Vec<Self> {
        let Some((part, count @ 1..)) = separate_admissions(self.document.value()) else {
            return vec![self];
        };
        let rest = if count > MOST_PARTS {
            format!("; only the first {MOST_PARTS} are printed")
        } else {
            String::new()
        };
        let message = format!(
            "Kueue admits each {part} by itself, so each has a request, here named by its number{rest}"
        );
        warnings.push(Finding::new(Code::DependsOnAdmission, message).at(self.document, ""));
        for set in &mut self.workload.pod_sets {
            set.count /= count;
        }
        let numbered = |number| {
            let mut part = self.clone();
            part.workload.name += &format!("-{number}");
            part
        };
        (0..count.min(MOST_PARTS)).map(numbered).collect()
    }

    fn group(&self) -> Option<&'a str> {
        let object = self.document.value();
        let name = ["annotations", "labels"]
            .into_iter()
            .find_map(|map| object["metadata"][map][GROUP_KEY].as_str());
        name.filter(|_| inventory::type_of(object) == POD)
    }

    /// Adds a pod of its group to the set of those that Kueue gives the same role.
    fn take_in(&mut self, pod: PodSet) {
        let wanted = role(&pod);
        let sets = &mut self.workload.pod_sets;
        if let Some(alike) = sets
            .iter_mut()
            .take(MAX_POD_SETS)
            .find(|set| role(set) == wanted)
        {
            alike.count += 1;
            return;
        }
        // Kueue names a set by a hash, which only a pod that it has seen shows.
        let hash = pod
            .template
            .metadata
            .as_ref()
            .and_then(|it| it.annotations.as_ref()?.get(ROLE_ANNOTATION));
        let name = hash
            .cloned()
            .unwrap_or_else(|| format!("role-{}", sets.len() + 1));
        sets.push(PodSet { name, ..pod });
    }
}

/// The fields by which Kueue tells the roles in a pod group apart.
fn role(set: &PodSet) -> Value {
    let pod = json!(set.template.spec);
    let shapes = |key: &str| {
        items(&pod[key])
            .iter()
            .map(|it| json!([it["resources"], it["ports"]]))
            .collect::<Value>()
    };
    let keys = [
        "nodeSelector",
        "affinity",
        "tolerations",
        "runtimeClassName",
        "priority",
        "topologySpreadConstraints",
        "overhead",
        "resourceClaims",
    ];
    json!([
        shapes("containers"),
        shapes("initContainers"),
        keys.map(|key| &pod[key])
    ])
}

/// Makes one subject of each pod group, as Kueue makes one Workload. Warns of a group that is not whole.
pub(super) fn join_pod_groups<'a>(
    subjects: Vec<Subject<'a>>,
    warnings: &mut Vec<Finding>,
) -> Vec<Subject<'a>> {
    let mut joined = Vec::<Subject>::new();
    let mut places = HashMap::new();
    for mut subject in subjects {
        let Some(group) = subject.group() else {
            joined.push(subject);
            continue;
        };
        let pods = std::mem::take(&mut subject.workload.pod_sets);
        let place = *places
            .entry((subject.workload.namespace.clone(), group))
            .or_insert_with(|| {
                subject.workload.name = group.into();
                joined.push(subject);
                joined.len() - 1
            });
        for pod in pods {
            joined[place].take_in(pod);
        }
    }
    for group in joined.iter().filter(|subject| subject.group().is_some()) {
        let found: i32 = group.workload.pod_sets.iter().map(|set| set.count).sum();
        let size = group
            .workload
            .annotations
            .get(GROUP_SIZE_ANNOTATION)
            .and_then(|size| size.parse::<i32>().ok());
        if let Some(size) = size.filter(|size| *size != found) {
            let message = format!(
                "the pod group has {size} pods, and the plan is for the {found} that are here"
            );
            warnings.push(Finding::new(Code::DependsOnAdmission, message).at(group.document, ""));
        }
    }
    joined
}
