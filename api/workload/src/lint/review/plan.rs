//! The templates and the request for each workload in some manifests.

use std::{collections::HashSet, num::NonZeroU32};

use k8s_openapi::api::{core::v1::PodSpec, storage::v1::StorageClass};
use provreq_api::{
    internal::is_upstreams,
    kueue::v1beta2::ProvisioningRequestConfig,
    manifest::Document,
    validation::{FaultKind, Validate},
};
use serde_json::json;

use super::{
    Diagnostic, Review, quantities,
    route::{Flavors, Router},
    sources,
    subject::{self, Subject, unplannable},
    templates,
};
use crate::{
    finding::Code,
    inventory::{self, REQUEST, WORKLOAD},
    kinds::{control::check_own_controller, templates::holders},
    lint, marks,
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
        review.diagnostics.push(*error);
    }
    review
}

fn plan_all(
    documents: &[Document],
    options: &PlanOptions,
    review: &mut Review,
) -> Result<(), Box<Diagnostic>> {
    if options.class.is_none() {
        review
            .diagnostics
            .extend(sources::unknown_check(documents, options.check.as_deref()));
    }
    // Input that lacks both is told of the config first.
    let of_config = || {
        sources::check_and_config(documents, options.check.as_deref())
            .err()
            .filter(|_| options.class.is_none())
    };
    let mut workloads =
        sources::workloads(documents).map_err(|error| of_config().unwrap_or(error))?;
    review.diagnostics.extend(sources::passed_over(documents));

    let runtimes = sources::runtimes(documents);
    review
        .diagnostics
        .extend(sources::drop_those_without_runtime(
            &mut workloads,
            &runtimes,
        ));
    let mut subjects = workloads
        .iter()
        .map(|document| Subject::read(document, &runtimes))
        .collect::<Result<Vec<_>, _>>()?;
    for subject in &subjects {
        check_templates(subject, review)?;
    }
    if options.class.is_none() {
        let joined = subject::join_pod_groups(subjects, &mut review.diagnostics).into_iter();
        subjects = joined
            .flat_map(|subject| subject.into_admissions(&mut review.diagnostics))
            .collect();
    }
    let classes = sources::of_type(documents, ("storage.k8s.io", "StorageClass"));
    let storage_classes = classes
        .iter()
        .map(|class| class.decode())
        .collect::<Result<_, _>>()
        .map_err(Diagnostic::from)?;
    let planner = Planner {
        options,
        router: Router::new(documents),
        storage_classes,
    };
    let routes = subjects
        .iter()
        .map(|subject| planner.route(subject, review))
        .collect::<Result<Vec<_>, _>>()?;
    let configs = routes
        .iter()
        .flat_map(|route| &route.checks)
        .filter_map(|check| check.source);
    check_inputs(configs, &workloads, review);
    for (subject, route) in subjects.into_iter().zip(&routes) {
        if route.checks.is_empty() {
            let message =
                "No request is made: the workload's queue has no provisioning check for it.";
            review
                .diagnostics
                .push(Diagnostic::warning("no-request", message).at(subject.document, ""));
        }
        for check in &route.checks {
            for part in planner.parts(subject.clone(), check) {
                planner.plan(part, check, &route.flavors, review)?;
            }
        }
    }
    // The parts of one workload have the same warnings.
    let mut said = HashSet::new();
    review
        .diagnostics
        .retain(|found| said.insert(found.to_string()));
    let mut names = HashSet::new();
    let mut requests = review
        .objects
        .iter()
        .filter(|object| inventory::type_of(object) == REQUEST);
    if let Some(second) = requests
        .find(|request| !names.insert((inventory::namespace(request), inventory::name(request))))
    {
        let message = format!(
            "two workloads would share the request {:?}; rename one",
            inventory::name(second)
        );
        return Err(Diagnostic::error("unplannable", message).into());
    }
    Ok(())
}

/// Lints the workloads and the configs that are used. A mistyped field or policy would otherwise change the plan in silence.
fn check_inputs<'a>(
    configs: impl Iterator<Item = &'a Document>,
    workloads: &[&'a Document],
    review: &mut Review,
) {
    let mut seen = HashSet::new();
    let mut inputs: Vec<_> = configs
        .filter(|config| seen.insert(std::ptr::from_ref(*config)))
        .collect();
    let mut found: Vec<_> = inputs
        .iter()
        .flat_map(|config| Diagnostic::refusals(config))
        .collect();
    inputs.extend(workloads);
    for (document, warnings) in inputs.iter().zip(lint::objects(
        inputs.iter().map(|document| document.value()),
    )) {
        let warnings = warnings
            .iter()
            .filter(|warning| warning.code != Code::DeprecatedVersion);
        found.extend(warnings.map(|warning| Diagnostic::of_warning(document, warning)));
    }
    review.diagnostics.splice(..0, found);
}

struct Planner<'a> {
    options: &'a PlanOptions,
    router: Router<'a>,
    storage_classes: Vec<StorageClass>,
}

/// What one subject is planned with.
struct Route<'a> {
    checks: Vec<Check<'a>>,
    flavors: Flavors<'a>,
}

struct Check<'a> {
    name: &'a str,
    config: ProvisioningRequestConfig,
    /// The config's document. `None` for a bare class.
    source: Option<&'a Document>,
}

impl<'a> Planner<'a> {
    fn route(
        &self,
        subject: &Subject<'a>,
        review: &mut Review,
    ) -> Result<Route<'a>, Box<Diagnostic>> {
        let wanted = self.options.check.as_deref();
        let is_past_kueue = self.options.class.is_some() && subject.document.kind() != WORKLOAD.1;
        let flavors = if is_past_kueue {
            Flavors::new()
        } else {
            self.router.flavors(subject, &mut review.diagnostics)
        };
        let mut checks = Vec::new();
        if let Some(class) = &self.options.class {
            let config = ProvisioningRequestConfig::builder("").provisioning_class(class);
            let config = config
                .managed_resources(&self.options.managed_resources)
                .build();
            checks.push(Check {
                name: wanted.unwrap_or_default(),
                config,
                source: None,
            });
        } else {
            for (name, source) in
                self.router
                    .checks(subject, &flavors, wanted, &mut review.diagnostics)?
            {
                let config = source
                    .decode()
                    .inspect_err(|_| review.diagnostics.extend(Diagnostic::refusals(source)));
                checks.push(Check {
                    name,
                    config: config.map_err(Diagnostic::from)?,
                    source: Some(source),
                });
            }
        }
        Ok(Route { checks, flavors })
    }

    fn plan(
        &self,
        mut subject: Subject,
        check: &Check,
        flavors: &Flavors<'a>,
        review: &mut Review,
    ) -> Result<(), Box<Diagnostic>> {
        let document = subject.document;
        subject.workload.namespace = subject
            .workload
            .namespace
            .or(self.options.namespace.clone());
        if self.options.class.as_deref().is_some_and(is_upstreams) {
            subject.forecast.unattached();
        }
        review.diagnostics.extend(self.other_namespace(document));

        if self.options.class.is_some() {
            check_own_controller(document.value()).map_err(|error| unplannable(document, error))?;
        }
        let Some(mut plan) = self
            .objects_for(&subject, check)
            .map_err(|error| unplannable(document, error))?
        else {
            let message =
                "No request is needed: no pod set has both pods to place and a managed resource.";
            review
                .diagnostics
                .push(Diagnostic::warning("no-request", message).at(document, ""));
            return Ok(());
        };
        if let Some(flaw) = &plan.flaw {
            return Err(unplannable(document, flaw));
        }
        review
            .diagnostics
            .extend(self.router.apply(document, flavors, &mut plan)?);
        if let Err(faults) = plan.request.validate() {
            return Err(unplannable(
                document,
                format!("the server would refuse the request: {faults}"),
            ));
        }
        let mut of_volumes = Vec::new();
        for set in &mut plan.pod_sets {
            let unknown = volumes::keep_places(&mut set.template, &self.storage_classes);
            of_volumes.extend(unknown.into_iter().map(lint::forecast::volumes_left_out));
        }
        of_volumes.dedup();
        review
            .diagnostics
            .extend(self.lint(document, [Forecast::of_plan(&plan), of_volumes].concat()));
        review
            .objects
            .extend(plan.manifests().chain([json!(plan.request)]));

        if self.options.class.is_none() {
            return Ok(());
        }
        let of_workload = subject.forecast.of_workload(&plan);
        review.diagnostics.extend(
            of_workload
                .iter()
                .map(|warning| Diagnostic::of_warning(document, warning)),
        );
        Ok(())
    }

    /// With a class, one for each request that the flow would make.
    fn parts(&self, whole: Subject<'a>, check: &Check) -> Vec<Subject<'a>> {
        let (Some(class), Ok(Some(plan))) = (&self.options.class, self.objects_for(&whole, check))
        else {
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
            for set in part
                .workload
                .pod_sets
                .iter_mut()
                .filter(|set| !names.contains(&set.name))
            {
                part.forecast.leave_out(set);
            }
            parts.push(part);
        }
        parts
    }

    fn objects_for(
        &self,
        subject: &Subject,
        check: &Check,
    ) -> Result<Option<Plan>, plan::PlanError> {
        let attempt = self.options.attempt.map_or(1, NonZeroU32::get);
        match self.options.class {
            Some(_) => subject.forecast.plan(
                &check.config,
                &subject.workload,
                check.name,
                attempt,
                Counting::Lacking,
            ),
            None => plan::plan(&check.config, &subject.workload, check.name, attempt),
        }
    }

    fn other_namespace(&self, document: &Document) -> Option<Diagnostic> {
        let own = inventory::namespace(document.value())?;
        let given = self
            .options
            .namespace
            .as_deref()
            .filter(|given| *given != own)?;
        let message =
            format!("the plan is for the workload's own namespace {own:?}, not for {given:?}");
        Some(Diagnostic::warning("other-namespace", message).at(document, "metadata.namespace"))
    }

    /// The warnings about the planned objects that the input has not given already.
    fn lint(&self, document: &Document, warnings: Vec<lint::Warning>) -> Vec<Diagnostic> {
        let has_config = self.options.class.is_none();
        let mut found = Vec::new();
        for mut warning in warnings {
            match warning.code {
                Code::BadParameter => continue,
                Code::RetiredClass | Code::MisspeltClass | Code::IgnoredParameter if has_config => {
                    continue;
                }
                Code::MultiplePodSets if has_config => {
                    warning.fix = "set podSetMergePolicy in the config so that they merge, unless your GKE version takes several".into();
                }
                _ => {}
            }
            found.push(
                Diagnostic::warning(warning.code, format!("in the plan, {warning}"))
                    .at(document, ""),
            );
        }
        found
    }
}

/// Fails on a quantity that the server would refuse, and warns of each field that the plan will lack.
fn check_templates(subject: &Subject, review: &mut Review) -> Result<(), Box<Diagnostic>> {
    for template in holders(&subject.runner)
        .iter()
        .filter(|holder| holder.is_pod())
    {
        let written = &template.value["spec"];
        if let Some((path, fault)) = quantities::faults(written).into_iter().next() {
            let error = Diagnostic::error(
                FaultKind::Invalid,
                format!("{fault}, so the server would refuse it"),
            );
            return Err(error
                .at(subject.document, &template.path_of(&format!("spec.{path}")))
                .into());
        }
        let Ok(kept) = serde_json::from_value::<PodSpec>(written.clone()) else {
            continue;
        };
        for path in templates::unknown_fields(written, &json!(kept), &template.path_of("spec")) {
            let warning = Diagnostic::warning(
                FaultKind::UnknownField,
                "unknown field, left out of the plan",
            );
            review.diagnostics.push(warning.at(subject.document, &path));
        }
    }
    Ok(())
}
