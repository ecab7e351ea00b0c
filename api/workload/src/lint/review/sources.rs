//! Choosing the workloads and the config to plan from.

use std::collections::BTreeMap;

use provreq_api::{kueue::CONTROLLER_NAME, manifest::Document};
use serde_json::Value;

use crate::{
    finding::{Code, Finding},
    inventory::{
        self, ADMISSION_CHECK, CONFIG, Inventory, POD_TEMPLATE, Type, WORKLOAD, items, text,
    },
    kinds::{self, known::trainer, templates::template_nodes},
};

/// The check's name where the input has none.
const DEFAULT_CHECK: &str = "prov";

pub(super) fn of_type<'a>(documents: &'a [Document], type_: Type) -> Vec<&'a Document> {
    documents
        .iter()
        .filter(|document| inventory::type_of(document.value()) == type_)
        .collect()
}

/// Kueue's Workloads, which stand for the Jobs beside them, or else the workloads that no other owns.
pub(super) fn workloads(documents: &[Document]) -> Result<Vec<&Document>, Box<Finding>> {
    let mut found = of_type(documents, WORKLOAD);
    if found.is_empty() {
        found = documents
            .iter()
            .filter(|document| kinds::Kind::of_plannable(document.value()).is_some())
            .collect();
    }
    if !found.iter().all(|document| has_owner(document)) {
        found.retain(|document| document.kind() == WORKLOAD.1 || !has_owner(document));
    }
    if found.is_empty() {
        let message = format!(
            "the input holds no Workload.{}, nor any of {}",
            WORKLOAD.0,
            kinds::Kind::names()
        );
        return Err(Finding::error(Code::NoObjects, message).into());
    }
    Ok(found)
}

fn has_owner(document: &Document) -> bool {
    !items(&document.value()["metadata"]["ownerReferences"]).is_empty()
}

/// The objects that TrainJobs may take their templates from.
pub(super) struct Runtimes<'a>(Inventory<'a>);

impl<'a> Runtimes<'a> {
    pub fn new(documents: &'a [Document]) -> Self {
        let objects = documents
            .iter()
            .filter(|document| document.group() == trainer::GROUP);
        Self(Inventory::new(objects.map(|document| document.value())))
    }

    /// Whether the document is a TrainJob whose runtime is not in the input.
    fn is_missing_for(&self, document: &Document) -> bool {
        document.group() == trainer::GROUP && self.of(document.value()).is_none()
    }

    /// The TrainJob's runtime. `None` if that is not in the input, or the object is no TrainJob.
    pub fn of<'o>(&'o self, train_job: &'o Value) -> Option<&'o Value> {
        let (kind, name) = trainer::reference(train_job);
        let found = self.0.find(
            (trainer::GROUP, kind),
            inventory::namespace(train_job),
            name,
        )?;
        Some(found.object)
    }
}

/// Skips each TrainJob whose runtime is not in the input, unless nothing would be left to plan.
pub(super) fn skip_train_jobs_without_runtime(
    workloads: &mut Vec<&Document>,
    runtimes: &Runtimes,
) -> Vec<Finding> {
    if workloads
        .iter()
        .all(|document| runtimes.is_missing_for(document))
    {
        return Vec::new();
    }
    let message =
        "this TrainJob is left out of the plan, since its runtime is not among these objects";
    let mut warnings = Vec::new();
    for skipped in workloads.extract_if(.., |document| runtimes.is_missing_for(document)) {
        warnings.push(Finding::new(Code::SkippedWorkload, message).at(skipped, "spec.runtimeRef"));
    }
    warnings
}

/// A warning for each object that makes pods, and whose kind is not known.
pub(super) fn check_unknown_kinds(documents: &[Document]) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for document in documents {
        let object = document.value();
        let is_known = kinds::Kind::of_plannable(object).is_some()
            || [POD_TEMPLATE, WORKLOAD].contains(&inventory::type_of(object))
            || document.group() == trainer::GROUP;
        if is_known || has_owner(document) || template_nodes(object).is_empty() {
            continue;
        }
        let message = format!(
            "this {} has pod templates, and is left out of the plan since its kind is not known",
            document.kind()
        );
        warnings.push(Finding::new(Code::SkippedWorkload, message).at(document, "kind"));
    }
    warnings
}

fn by_name<'a>(documents: &'a [Document], type_: Type) -> BTreeMap<&'a str, &'a Document> {
    let mut by_name = BTreeMap::new();
    for document in of_type(documents, type_) {
        by_name.insert(inventory::name(document.value()), document);
    }
    by_name
}

/// The configs, and the AdmissionChecks for which Kueue makes requests. Of two with one name, the later counts, as after
/// `kubectl apply`.
pub(super) struct Checks<'a> {
    checks: BTreeMap<&'a str, &'a Document>,
    configs: BTreeMap<&'a str, &'a Document>,
}

impl<'a> Checks<'a> {
    pub fn new(documents: &'a [Document]) -> Self {
        let mut checks = by_name(documents, ADMISSION_CHECK);
        checks.retain(|_, check| check.value()["spec"]["controllerName"] == CONTROLLER_NAME);
        Self {
            checks,
            configs: by_name(documents, CONFIG),
        }
    }

    /// Warns if the input has checks, and the wanted one is not among them. It may still exist in the cluster.
    pub fn check_exists(&self, wanted: &str) -> Option<Finding> {
        if self.checks.is_empty() || self.checks.contains_key(wanted) {
            return None;
        }
        let message = format!(
            "the input has no AdmissionCheck {wanted:?}, only {}",
            self.names()
        );
        Some(Finding::new(Code::UnknownReference, message))
    }

    /// The name and the config of the wanted check, or else of the only one.
    pub fn choose(&self, wanted: Option<&'a str>) -> Result<(&'a str, &'a Document), Box<Finding>> {
        let check = match wanted {
            Some(name) => self.checks.get_key_value(name),
            None if self.checks.len() > 1 => {
                let message = format!(
                    "the input has the AdmissionChecks {}; choose one with --check",
                    self.names()
                );
                return Err(Finding::error(Code::MissingConfig, message).into());
            }
            None => self.checks.first_key_value(),
        };
        let Some((name, check)) = check else {
            return Ok((wanted.unwrap_or(DEFAULT_CHECK), self.only_config()?));
        };
        let config = text(&check.value()["spec"]["parameters"]["name"]);
        let Some(found) = self.configs.get(config) else {
            let message = format!(
                "the config {config:?} is not among these objects; add it, or correct the name"
            );
            return Err(Finding::error(Code::MissingConfig, message)
                .at(check, "spec.parameters.name")
                .into());
        };
        Ok((name, found))
    }

    fn only_config(&self) -> Result<&'a Document, Box<Finding>> {
        if self.configs.len() == 1
            && let Some(only) = self.configs.values().next()
        {
            return Ok(only);
        }
        let message = format!(
            "the input must hold exactly one {}, and holds {}; add an AdmissionCheck to choose one, or give --class",
            CONFIG.1,
            self.configs.len()
        );
        Err(Finding::error(Code::MissingConfig, message).into())
    }

    fn names(&self) -> String {
        Vec::from_iter(self.checks.keys().copied()).join(", ")
    }
}
