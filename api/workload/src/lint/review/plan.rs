//! The templates and the request for each workload in some manifests.

use std::{collections::HashSet, num::NonZeroU32};

use k8s_openapi::api::{core::v1::PodSpec, storage::v1::StorageClass};
use provreq_api::{
    internal::is_autoscaler_class, kueue::v1beta2::ProvisioningRequestConfig, manifest::Document,
    validation::Validate,
};
use serde_json::{Value, json};

use super::{
    Review, kueue_config, pod_groups,
    quantities::{self, BadQuantity},
    route::{Flavors, KueueSetup},
    sources::{self, Checks, Runtimes},
    subject::{Subject, unplannable},
    templates,
};
use crate::{
    finding::{Code, Finding},
    inventory::{self, ADMISSION_CHECK, CONFIG, REQUEST, WORKLOAD},
    kinds::{control::check_own_controller, templates::template_nodes},
    lint::{self, objects::objects_for, queued::Purpose},
    marks,
    plan::{
        self, Plan,
        forecast::{Counting, Forecast},
        groups::requests_for,
        volumes,
    },
};

/// How to [`plan`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The class to ask with, in place of a config from the input.
    pub class: Option<String>,
    /// The AdmissionCheck's name. By default that of the workload's status or queue, or else of the one in the input, or else `prov`, or with a class none.
    pub check: Option<String>,
    /// The attempt. By default the first.
    pub attempt: Option<NonZeroU32>,
    /// The namespace of workloads that have none.
    pub namespace: Option<String>,
    /// With a class, only the pod sets that use one of these are asked for. By default all are.
    pub managed_resources: Vec<String>,
}

/// Plans for each Kueue Workload or, if there is none, each workload of a [known kind](crate).
///
/// The result's objects are the PodTemplates and then the request, as Kueue would make them. With a class, they
/// are those that the flow would make, for the pods that will really exist. After an error there are none.
pub fn plan(documents: &[Document], options: &PlanOptions) -> Review {
    let mut review = Review::default();
    if let Err(error) = plan_all(documents, options, &mut review) {
        review.objects.clear();
        // The checks of the input may have warned of the very problem that stops the plan.
        review
            .findings
            .retain(|found| !is_same_problem(found, &error));
        review.findings.push(*error);
    }
    review
}

/// Whether both have one code, and are about one field of the input.
fn is_same_problem(a: &Finding, b: &Finding) -> bool {
    !a.path.is_empty() && (a.code, &a.file, a.line, &a.path) == (b.code, &b.file, b.line, &b.path)
}

fn plan_all(
    documents: &[Document],
    options: &PlanOptions,
    review: &mut Review,
) -> Result<(), Box<Finding>> {
    let kueue = KueueSetup::new(documents);
    let subjects = read_subjects(documents, options, &kueue.checks, review)?;
    let classes = sources::of_type(documents, ("storage.k8s.io", "StorageClass"));
    let mut storage_classes = Vec::new();
    for class in classes {
        storage_classes.push(class.decode().map_err(Finding::from)?);
    }
    let planner = Planner {
        options,
        kueue,
        storage_classes,
    };
    let mut assignments = Vec::new();
    for subject in &subjects {
        assignments.push(planner.assign(subject, review)?);
    }
    for (subject, assignment) in subjects.into_iter().zip(&assignments) {
        if assignment.checks.is_empty() {
            let message =
                "No request is made: the workload's queue has no provisioning check for it.";
            review
                .findings
                .push(Finding::new(Code::NoRequest, message).at(subject.document, ""));
        }
        for check in &assignment.checks {
            for part in planner.parts(subject.clone(), check) {
                planner.plan(part, check, &assignment.flavors, review)?;
            }
        }
    }
    // The parts of one workload give the same warnings, so drop the duplicates.
    let mut seen = HashSet::new();
    review
        .findings
        .retain(|found| seen.insert(found.to_string()));
    check_unique_names(&review.objects)
}

/// Finds the workloads to plan for, and checks the input that their plans depend on.
fn read_subjects<'a>(
    documents: &'a [Document],
    options: &'a PlanOptions,
    checks: &Checks<'a>,
    review: &mut Review,
) -> Result<Vec<Subject<'a>>, Box<Finding>> {
    let is_for_kueue = options.class.is_none();
    let wanted_check = options.check.as_deref();
    if is_for_kueue && let Some(wanted) = wanted_check {
        review.findings.extend(checks.check_exists(wanted));
    }
    let mut workloads = match sources::workloads(documents) {
        Ok(workloads) => workloads,
        Err(error) => {
            // If the config is missing too, report that instead.
            if is_for_kueue {
                checks.choose(wanted_check)?;
            }
            return Err(error);
        }
    };
    review
        .findings
        .extend(check_inputs(documents, &workloads, options));
    review
        .findings
        .extend(sources::check_unknown_kinds(documents));
    let runtimes = Runtimes::new(documents);
    let skipped = sources::skip_train_jobs_without_runtime(&mut workloads, &runtimes);
    review.findings.extend(skipped);

    let mut subjects = Vec::new();
    for document in workloads {
        subjects.push(Subject::read(document, &runtimes)?);
    }
    for subject in &subjects {
        check_templates(subject, review)?;
    }
    if !is_for_kueue {
        return Ok(subjects);
    }
    let mut admissions = Vec::new();
    for subject in pod_groups::join(subjects, &mut review.findings) {
        admissions.extend(subject.into_admissions(&mut review.findings));
    }
    Ok(admissions)
}

/// Fails if two planned requests have the same namespace and name.
fn check_unique_names(planned: &[Value]) -> Result<(), Box<Finding>> {
    let mut seen = HashSet::new();
    for object in planned {
        if inventory::type_of(object) != REQUEST {
            continue;
        }
        let name = inventory::name(object);
        if !seen.insert((inventory::namespace(object), name)) {
            let message = format!("two workloads would share the request {name:?}; rename one");
            return Err(Finding::error(Code::Unplannable, message).into());
        }
    }
    Ok(())
}

/// Whether the document is one of the cluster's settings that a plan depends on.
fn is_setting(document: &Document, options: &PlanOptions) -> bool {
    match inventory::type_of(document.value()) {
        WORKLOAD => false,
        // A class takes the place of these.
        CONFIG | ADMISSION_CHECK => options.class.is_none(),
        (group, kind) => group == CONFIG.0 || matches!(kind, "LimitRange" | "PriorityClass"),
    }
}

/// Lints what the plan is made from. A mistyped field or policy would otherwise change it without a warning.
fn check_inputs(
    documents: &[Document],
    workloads: &[&Document],
    options: &PlanOptions,
) -> Vec<Finding> {
    let of_class = options
        .class
        .as_ref()
        .map(|class| json!(config_of(class, options)));
    let inputs: Vec<_> = documents
        .iter()
        .filter(|document| is_setting(document, options))
        .chain(workloads.iter().copied())
        .collect();
    let configurations = kueue_config::within(documents.iter().map(|document| document.value()));
    let objects = inputs
        .iter()
        .map(|document| document.value())
        .chain(&of_class)
        .chain(&configurations);
    let purpose = if of_class.is_some() {
        Purpose::PlanWithClass
    } else {
        Purpose::PlanForKueue
    };

    let mut lists = objects_for(purpose, objects).into_iter();
    let mut findings = Vec::new();
    for (document, warnings) in inputs.iter().zip(&mut lists) {
        let is_used =
            of_class.is_none() || document.group() != CONFIG.0 || document.kind() == WORKLOAD.1;
        if is_used {
            findings.extend(Finding::refusals(document));
            findings.extend(
                warnings
                    .into_iter()
                    .map(|warning| warning.in_file(document)),
            );
        }
    }
    // The remaining objects are in no file, so their warnings get no line.
    findings.extend(lists.flatten());
    findings
}

fn config_of(class: &str, options: &PlanOptions) -> ProvisioningRequestConfig {
    let config = ProvisioningRequestConfig::builder("").provisioning_class(class);
    config.managed_resources(&options.managed_resources).build()
}

struct Planner<'a> {
    options: &'a PlanOptions,
    kueue: KueueSetup<'a>,
    storage_classes: Vec<StorageClass>,
}

/// The checks and flavors that one subject is planned with.
struct Assignment<'a> {
    checks: Vec<Check<'a>>,
    flavors: Flavors<'a>,
}

struct Check<'a> {
    name: &'a str,
    config: ProvisioningRequestConfig,
}

impl<'a> Planner<'a> {
    fn assign(
        &self,
        subject: &Subject<'a>,
        review: &mut Review,
    ) -> Result<Assignment<'a>, Box<Finding>> {
        let wanted = self.options.check.as_deref();
        let bypasses_kueue = self.options.class.is_some() && subject.document.kind() != WORKLOAD.1;
        let flavors = if bypasses_kueue {
            Flavors::new()
        } else {
            self.kueue.flavors(subject, &mut review.findings)
        };
        let mut checks = Vec::new();
        if let Some(class) = &self.options.class {
            checks.push(Check {
                name: wanted.unwrap_or_default(),
                config: config_of(class, self.options),
            });
        } else {
            for (name, source) in
                self.kueue
                    .checks(subject, &flavors, wanted, &mut review.findings)?
            {
                checks.push(Check {
                    name,
                    config: source.decode().map_err(Finding::from)?,
                });
            }
        }
        Ok(Assignment { checks, flavors })
    }

    fn plan(
        &self,
        mut subject: Subject,
        check: &Check,
        flavors: &Flavors<'a>,
        review: &mut Review,
    ) -> Result<(), Box<Finding>> {
        let document = subject.document;
        subject.workload.namespace = subject
            .workload
            .namespace
            .or(self.options.namespace.clone());
        if self
            .options
            .class
            .as_deref()
            .is_some_and(is_autoscaler_class)
        {
            subject.forecast.unattached();
        }
        review.findings.extend(self.other_namespace(document));

        if self.options.class.is_some() {
            check_own_controller(document.value()).map_err(|error| unplannable(document, error))?;
            self.kueue.add_defaults(&mut subject);
        }
        let Some(mut plan) = self
            .make_plan(&subject, check)
            .map_err(|error| unplannable(document, error))?
        else {
            let message =
                "No request is needed: no pod set has both pods to place and a managed resource.";
            review
                .findings
                .push(Finding::new(Code::NoRequest, message).at(document, ""));
            return Ok(());
        };
        if let Some(plan_error) = &plan.plan_error {
            return Err(unplannable(document, plan_error));
        }
        review
            .findings
            .extend(self.kueue.apply(document, flavors, &mut plan)?);
        if let Err(faults) = plan.request.validate() {
            return Err(unplannable(
                document,
                format!("the server would refuse the request: {faults}"),
            ));
        }
        let mut of_volumes = Vec::new();
        for set in &mut plan.pod_sets {
            let unknown =
                volumes::restrict_to_allowed_topologies(&mut set.template, &self.storage_classes);
            of_volumes.extend(unknown.into_iter().map(lint::forecast::volumes_left_out));
        }
        of_volumes.dedup();
        let of_plan = Forecast::of_pod_sets(&plan).into_iter().chain(of_volumes);
        review
            .findings
            .extend(of_plan.map(|warning| in_the_plan(document, warning)));
        review
            .objects
            .extend(plan.manifests().chain([json!(plan.request)]));

        if self.options.class.is_none() {
            return Ok(());
        }
        let of_workload = subject.forecast.of_workload(&plan);
        review.findings.extend(
            of_workload
                .into_iter()
                .map(|warning| warning.in_file(document)),
        );
        Ok(())
    }

    /// With a class, splits the subject into one for each request that the flow would make.
    fn parts(&self, whole: Subject<'a>, check: &Check) -> Vec<Subject<'a>> {
        let Some(class) = &self.options.class else {
            return vec![whole];
        };
        // Planning the whole subject will report the error, or that no request is needed.
        let Ok(Some(plan)) = self.make_plan(&whole, check) else {
            return vec![whole];
        };
        let mut sets = whole.workload.pod_sets.clone();
        sets.retain(|set| !plan.skipped.contains(&set.name));
        let mut parts = Vec::new();
        for names in requests_for(class, &sets, |_| false) {
            let mut part = whole.clone();
            if !parts.is_empty() {
                part.workload.name = marks::part_name(&whole.workload.name, &names[0]);
            }
            for set in &mut part.workload.pod_sets {
                if !names.contains(&set.name) {
                    part.forecast.leave_out(set);
                }
            }
            parts.push(part);
        }
        parts
    }

    fn make_plan(&self, subject: &Subject, check: &Check) -> Result<Option<Plan>, plan::PlanError> {
        let attempt = self.options.attempt.map_or(1, NonZeroU32::get);
        match self.options.class {
            Some(_) => subject.forecast.plan(
                &check.config,
                &subject.workload,
                check.name,
                attempt,
                Counting::Missing,
            ),
            None => plan::plan(&check.config, &subject.workload, check.name, attempt),
        }
    }

    fn other_namespace(&self, document: &Document) -> Option<Finding> {
        let own = inventory::namespace(document.value())?;
        let given = self.options.namespace.as_deref()?;
        if given == own {
            return None;
        }
        let message =
            format!("the plan is for the workload's own namespace {own:?}, not for {given:?}");
        Some(Finding::new(Code::OtherNamespace, message).at(document, "metadata.namespace"))
    }
}

/// A warning about a planned object, at the workload that it was planned for.
fn in_the_plan(workload: &Document, warning: Finding) -> Finding {
    let message = format!("in the plan, {}: {}", warning.path, warning.message);
    Finding { message, ..warning }.at(workload, "")
}

/// Fails on a quantity that the server would refuse, and warns of each field that the plan will lack.
fn check_templates(subject: &Subject, review: &mut Review) -> Result<(), Box<Finding>> {
    for template in template_nodes(&subject.with_templates)
        .iter()
        .filter(|template_node| template_node.is_pod())
    {
        let written = &template.value["spec"];
        if let Err(BadQuantity { path, problem }) = quantities::check(written) {
            let error = Finding::error(
                Code::Invalid,
                format!("{problem}, so the server would refuse it"),
            );
            return Err(error
                .at(subject.document, &template.path_of(&format!("spec.{path}")))
                .into());
        }
        let Ok(kept) = serde_json::from_value::<PodSpec>(written.clone()) else {
            continue;
        };
        for path in templates::unknown_fields(written, &json!(kept), &template.path_of("spec")) {
            let warning = Finding::new(
                Code::UnknownField,
                "unknown field, which the plan keeps as written",
            );
            review.findings.push(warning.at(subject.document, &path));
        }
    }
    Ok(())
}
