//! Choosing the workloads and the config to plan from.

use provreq_api::{kueue::CONTROLLER_NAME, manifest::Document};

use super::Diagnostic;
use crate::{
    finding::Code,
    inventory::{self, ADMISSION_CHECK, CONFIG, POD_TEMPLATE, Type, WORKLOAD, items, text},
    kinds::{self, known::trainer, templates::holders},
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
pub(super) fn workloads(documents: &[Document]) -> Result<Vec<&Document>, Box<Diagnostic>> {
    let mut found = of_type(documents, WORKLOAD);
    if found.is_empty() {
        found = documents
            .iter()
            .filter(|document| kinds::Kind::planned(document.value()).is_some())
            .collect();
    }
    let is_owned =
        |document: &&Document| !items(&document.value()["metadata"]["ownerReferences"]).is_empty();
    if !found.iter().all(is_owned) {
        found.retain(|document| document.kind() == WORKLOAD.1 || !is_owned(document));
    }
    if found.is_empty() {
        let message = format!(
            "the input holds no Workload.{}, nor any of {}",
            WORKLOAD.0,
            kinds::Kind::names()
        );
        return Err(Diagnostic::error("no-workload", message).into());
    }
    Ok(found)
}

/// The objects that TrainJobs may take their templates from.
pub(super) fn runtimes(documents: &[Document]) -> Vec<&Document> {
    let is_runtime = |document: &&Document| {
        document.group() == trainer::GROUP && document.kind().ends_with("Runtime")
    };
    documents.iter().filter(is_runtime).collect()
}

/// Passes over each TrainJob whose runtime is not at hand, unless nothing would be left to plan.
pub(super) fn drop_those_without_runtime(
    workloads: &mut Vec<&Document>,
    runtimes: &[&Document],
) -> Vec<Diagnostic> {
    let lacks_it = |document: &&Document| {
        document.group() == trainer::GROUP
            && !runtimes
                .iter()
                .any(|runtime| trainer::is_runtime_of(document.value(), runtime.value()))
    };
    if workloads.iter().all(lacks_it) {
        return Vec::new();
    }
    let message =
        "this TrainJob is left out of the plan, since its runtime is not among these objects";
    let dropped = workloads.extract_if(.., |document| lacks_it(document));
    dropped
        .map(|document| {
            Diagnostic::warning("skipped-workload", message).at(document, "spec.runtimeRef")
        })
        .collect()
}

/// A warning for each object that makes pods, and whose kind is not known.
pub(super) fn passed_over(documents: &[Document]) -> Vec<Diagnostic> {
    let is_passed_over = |document: &&Document| {
        let object = document.value();
        kinds::Kind::planned(object).is_none()
            && ![POD_TEMPLATE, WORKLOAD].contains(&inventory::type_of(object))
            && document.group() != trainer::GROUP
            && items(&object["metadata"]["ownerReferences"]).is_empty()
            && !holders(object).is_empty()
    };
    let warning = |document: &Document| {
        let message = format!(
            "this {} has pod templates, and is left out of the plan since its kind is not known",
            document.kind()
        );
        Diagnostic::warning("skipped-workload", message).at(document, "kind")
    };
    documents
        .iter()
        .filter(is_passed_over)
        .map(warning)
        .collect()
}

/// The AdmissionChecks for which Kueue makes requests.
fn provisioning_checks(documents: &[Document]) -> Vec<&Document> {
    let mut checks = of_type(documents, ADMISSION_CHECK);
    checks.retain(|check| check.value()["spec"]["controllerName"] == CONTROLLER_NAME);
    checks
}

/// Warns if the input has checks, and the wanted one is not among them. It may still exist in the cluster.
pub(super) fn unknown_check(documents: &[Document], wanted: Option<&str>) -> Option<Diagnostic> {
    let wanted = wanted?;
    let checks = provisioning_checks(documents);
    let names: Vec<_> = checks
        .iter()
        .map(|check| inventory::name(check.value()))
        .collect();
    if names.is_empty() || names.contains(&wanted) {
        return None;
    }
    let message = format!(
        "the input has no AdmissionCheck {wanted:?}, only {}",
        names.join(", ")
    );
    Some(Diagnostic::warning("unknown-check", message))
}

/// The AdmissionCheck's name and its config.
pub(super) fn check_and_config<'a>(
    documents: &'a [Document],
    wanted: Option<&'a str>,
) -> Result<(&'a str, &'a Document), Box<Diagnostic>> {
    let name = |document: &'a Document| inventory::name(document.value());
    let configs = of_type(documents, CONFIG);
    let mut checks = provisioning_checks(documents);
    checks.retain(|check| wanted.is_none_or(|wanted| name(check) == wanted));
    match (&checks[..], &configs[..]) {
        ([], [config]) => Ok((wanted.unwrap_or(DEFAULT_CHECK), config)),
        ([], _) => {
            let message = format!(
                "the input must hold exactly one {}, and holds {}; add an AdmissionCheck to choose one, or give --class",
                CONFIG.1,
                configs.len()
            );
            Err(Diagnostic::error(Code::MissingConfig, message).into())
        }
        ([check], _) => {
            let wanted = text(&check.value()["spec"]["parameters"]["name"]);
            let Some(config) = configs.iter().find(|config| name(config) == wanted) else {
                let message = format!(
                    "the config {wanted:?} is not among these objects; add it, or correct the name"
                );
                return Err(Diagnostic::error(Code::MissingConfig, message)
                    .at(check, "spec.parameters.name")
                    .into());
            };
            Ok((name(check), config))
        }
        _ => {
            let names: Vec<_> = checks.iter().map(|check| name(check)).collect();
            let message = format!(
                "the input has the AdmissionChecks {}; choose one with --check",
                names.join(", ")
            );
            Err(Diagnostic::error("several-checks", message).into())
        }
    }
}
