//! The templates and the request for each workload in some manifests.

use std::{collections::HashSet, num::NonZeroU32};

use k8s_openapi::api::core::v1::PodSpec;
use serde_json::{Value, json};

use super::{
    Diagnostic, Review,
    admission::{self, Flavors},
    sources, templates,
};
use crate::{
    inventory::{self, REQUEST, WORKLOAD, text},
    kueue::{self, Plan, Workload, v1beta2::ProvisioningRequestConfig},
    lint::{self, Code},
    manifest::Document,
    validation::{FaultKind, Validate},
    workload::{self, templates::holders},
};

/// How to [`plan`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The class to ask with, in place of a config from the input.
    pub class: Option<String>,
    /// The AdmissionCheck's name. By default that of the one in the input, or else `prov`, or with a class none.
    pub check: Option<String>,
    /// The attempt. By default the first.
    pub attempt: Option<NonZeroU32>,
    /// The namespace of workloads that have none.
    pub namespace: Option<String>,
}

/// Plans for each Kueue Workload or, if there is none, each workload of a [known kind](workload).
///
/// The result's objects are the PodTemplates and then the request, as Kueue would make them. With a class, the
/// workload follows, annotated with the request. After an error there are none.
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
    let mut inputs = Vec::new();
    let (check, config) = match &options.class {
        Some(class) => {
            let config = ProvisioningRequestConfig::builder("").provisioning_class(class).build();
            (options.check.as_deref().unwrap_or_default(), config)
        }
        None => {
            let wanted = options.check.as_deref();
            review.diagnostics.extend(sources::unknown_check(documents, wanted));
            let (check, document) = sources::check_and_config(documents, wanted)?;
            // A mistyped field or policy would otherwise change the plan in silence.
            review.diagnostics.extend(Diagnostic::refusals(document));
            inputs.push(document);
            (check, document.decode().map_err(Diagnostic::from)?)
        }
    };
    let workloads = sources::workloads(documents)?;
    inputs.extend(&workloads);
    for (document, warnings) in
        inputs.iter().zip(lint::objects(inputs.iter().map(|document| document.value())))
    {
        let warnings = warnings.iter().filter(|warning| warning.code != Code::DeprecatedVersion);
        review.diagnostics.extend(warnings.map(|warning| Diagnostic::of_warning(document, warning)));
    }

    let planner = Planner { options, check, config, flavors: Flavors::new(documents) };
    for document in workloads {
        planner.plan(document, review)?;
    }
    let mut names = HashSet::new();
    let mut requests = review.objects.iter().filter(|object| inventory::type_of(object) == REQUEST);
    if let Some(second) =
        requests.find(|request| !names.insert((inventory::namespace(request), inventory::name(request))))
    {
        let message =
            format!("two workloads would share the request {:?}; rename one", inventory::name(second));
        return Err(Diagnostic::error("unplannable", message).into());
    }
    Ok(())
}

struct Planner<'a> {
    options: &'a PlanOptions,
    check: &'a str,
    config: ProvisioningRequestConfig,
    flavors: Flavors<'a>,
}

impl Planner<'_> {
    fn plan(&self, document: &Document, review: &mut Review) -> Result<(), Box<Diagnostic>> {
        let mut workload = read(document)?;
        workload.namespace = workload.namespace.or(self.options.namespace.clone());
        review.diagnostics.extend(self.other_namespace(document));
        review.diagnostics.extend(dropped_fields(document));

        let attempt = self.options.attempt.map_or(1, NonZeroU32::get);
        let plan = kueue::plan(&self.config, &workload, self.check, attempt)
            .map_err(|error| unplannable(document, error))?;
        let Some(mut plan) = plan else {
            let message = "No request is needed: no pod set has both pods and a managed resource.";
            review.diagnostics.push(Diagnostic::warning("no-request", message).at(document, ""));
            return Ok(());
        };
        review.diagnostics.extend(self.flavors.apply(document, &mut plan)?);
        if let Err(faults) = plan.request.validate() {
            return Err(unplannable(document, format!("the server would refuse the request: {faults}")));
        }

        let objects: Vec<_> =
            plan.templates().map(|template| json!(template)).chain([json!(plan.request)]).collect();
        review.diagnostics.extend(self.lint(document, &objects));
        review.objects.extend(objects);
        if self.options.class.is_some() && document.kind() != WORKLOAD.1 {
            review.diagnostics.extend(unfit_to_apply(document));
            review.objects.push(attached(document, &workload, &plan)?);
        }
        Ok(())
    }

    fn other_namespace(&self, document: &Document) -> Option<Diagnostic> {
        let own = inventory::namespace(document.value())?;
        let given = self.options.namespace.as_deref().filter(|given| *given != own)?;
        let message = format!("the plan is for the workload's own namespace {own:?}, not for {given:?}");
        Some(Diagnostic::warning("other-namespace", message).at(document, "metadata.namespace"))
    }

    /// The warnings about the planned objects that the input has not given already.
    fn lint(&self, document: &Document, objects: &[Value]) -> Vec<Diagnostic> {
        let has_config = self.options.class.is_none();
        let mut found = Vec::new();
        for mut warning in lint::objects(objects).into_iter().flatten() {
            match warning.code {
                Code::BadParameter => continue,
                Code::RetiredClass | Code::MisspeltClass | Code::IgnoredParameter if has_config => continue,
                Code::MultiplePodSets if has_config => {
                    warning.fix = "set podSetMergePolicy in the config so that they merge, unless your GKE version takes several".into();
                }
                _ => {}
            }
            found.push(Diagnostic::warning(warning.code, format!("in the plan, {warning}")).at(document, ""));
        }
        found
    }
}

fn unplannable(document: &Document, problem: impl ToString) -> Box<Diagnostic> {
    Diagnostic::error("unplannable", problem.to_string()).at(document, "").into()
}

fn read(document: &Document) -> Result<Workload, Box<Diagnostic>> {
    let mut workload: Workload = if document.kind() == WORKLOAD.1 {
        document.decode().map_err(Diagnostic::from)?
    } else {
        workload::read(document.value()).map_err(|error| unplannable(document, error))?
    };
    if workload.name.is_empty() {
        workload.name = text(&document.value()["metadata"]["generateName"]).trim_end_matches('-').into();
    }
    admission::apply_counts(document, &mut workload);
    Ok(workload)
}

fn dropped_fields(document: &Document) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for template in holders(document.value()).iter().filter(|holder| holder.is_pod()) {
        let written = &template.value["spec"];
        let Ok(kept) = serde_json::from_value::<PodSpec>(written.clone()) else { continue };
        for path in templates::unknown_fields(written, &json!(kept), &template.path_of("spec")) {
            warnings.push(
                Diagnostic::warning(FaultKind::UnknownField, "unknown field, left out of the plan")
                    .at(document, &path),
            );
        }
    }
    warnings
}

fn unfit_to_apply(workload: &Document) -> Option<Diagnostic> {
    let message = if lint::kueue::is_queued(workload.value()) {
        "Kueue holds this workload until it admits it, and may make a request of its own; remove its queue's label"
    } else if inventory::is_live(workload.value()) && matches!(workload.kind(), "Job" | "Pod") {
        "this was read from a cluster, where its pod template cannot change; plan from its manifest, and make it again"
    } else {
        return None;
    };
    Some(Diagnostic::warning("unfit-to-apply", message).at(workload, ""))
}

fn attached(document: &Document, workload: &Workload, plan: &Plan) -> Result<Value, Box<Diagnostic>> {
    let mut object = document.value().clone();
    workload::attach(&mut object, &plan.pod_updates(&plan.request))
        .map_err(|error| unplannable(document, error))?;
    if inventory::namespace(&object).is_none() && workload.namespace.is_some() {
        object["metadata"]["namespace"] = json!(workload.namespace);
    }
    Ok(object)
}
