//! From kube's CRD for each version to one CRD in the form that controller-gen writes.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceConversion, CustomResourceDefinition as Crd, CustomResourceDefinitionVersion,
    JSONSchemaProps, WebhookConversion,
};
use provreq_schema::internal::crd::versions_mut;
use serde_json::{Value, json};

use super::{
    acceptance, defaults,
    enums::derived_crd,
    refine::{finish, refine, repair},
    size::{Descriptions, Fit, fit},
    strictness::{Refinement, keep_only},
};
use crate::{
    Error, Kind,
    model::{SchemaPart, Types, schema_parts},
};

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub descriptions: Descriptions,
    pub refinements: Vec<Refinement>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            descriptions: Descriptions::default(),
            refinements: Refinement::ALL.into(),
        }
    }
}

pub(crate) struct Assembled {
    pub crd: Crd,
    /// False if the CRD is somebody else's, and only tells the kind's names.
    pub is_ours: bool,
    pub warnings: Vec<String>,
}

/// `types` has the Rust types of each version, in the order of `kind.versions`.
pub(crate) fn assemble(
    kind: &Kind,
    types: &[Types],
    settings: &Settings,
) -> Result<Assembled, Error> {
    let mut version_crds = Vec::new();
    for (version, types) in kind.versions.iter().zip(types) {
        version_crds.push(derived_crd(version, types)?);
    }
    let mut crd = merge_versions(&version_crds)?;
    let name = crd.spec.names.kind.clone();
    crd.spec
        .names
        .list_kind
        .get_or_insert_with(|| format!("{name}List"));
    let has_schemas = crd
        .spec
        .versions
        .iter()
        .all(|version| schema(version).is_some());

    let mut json = json!(crd);
    let mut all_parts = Vec::new();
    let mut warnings = Vec::new();
    if has_schemas {
        for (version, types) in versions_mut(&mut json).zip(types) {
            let path = format!("{}: ", version["name"].as_str().unwrap_or_default());
            let root = &mut version["schema"]["openAPIV3Schema"];
            let parts = schema_parts(types, root);
            repair(root, &parts);
            let unrefined = root.clone();
            refine(root, &parts);
            keep_only(&settings.refinements, &unrefined, root);
            if settings.refinements.contains(&Refinement::NoNulls) {
                let left = defaults::leave_to_serde(root, &parts);
                warnings.extend(left.iter().map(|warning| format!("{name} {path}{warning}")));
            }
            finish(root);
            all_parts.push(parts);
        }
    }

    if kind.is_without_crd || !has_schemas {
        if kind.webhook.is_some()
            || kind
                .versions
                .iter()
                .any(|version| !version.declarations.is_empty())
        {
            return Err(Error::Registration(format!(
                "{name} gets no CRD, so it can have no webhook and no conversions"
            )));
        }
        if !kind.is_without_crd {
            warnings.push(format!(
                "{name} has no schema, so it gets a client and no CRD; if that is right, write `.without_crd()` on the kind"
            ));
        }
        return Ok(Assembled {
            crd: decode(json)?,
            is_ours: false,
            warnings,
        });
    }

    json["spec"]["conversion"] = json!(conversion(kind));
    let mut problems = Vec::new();
    match fit(&mut json, &all_parts, settings.descriptions) {
        Fit::Whole => {}
        Fit::Warning(warning) => warnings.push(format!("{name}: {warning}")),
        Fit::Refusal(problem) => problems.push(problem),
    }
    let crd: Crd = decode(json)?;
    check_storage(&crd)?;
    warnings.extend(check_versions(kind, &crd, &all_parts)?);
    problems.extend(acceptance::check_kind(&crd));
    if !problems.is_empty() {
        return Err(Error::Refused {
            subject: name,
            problems,
        });
    }
    Ok(Assembled {
        crd,
        is_ours: true,
        warnings,
    })
}

fn decode(json: Value) -> Result<Crd, Error> {
    serde_json::from_value(json).map_err(|error| Error::Registration(error.to_string()))
}

fn schema(version: &CustomResourceDefinitionVersion) -> Option<&JSONSchemaProps> {
    version.schema.as_ref()?.open_api_v3_schema.as_ref()
}

fn conversion(kind: &Kind) -> Option<CustomResourceConversion> {
    let webhook = WebhookConversion {
        client_config: Some(kind.webhook.clone()?),
        conversion_review_versions: vec!["v1".into()],
    };
    Some(CustomResourceConversion {
        strategy: "Webhook".into(),
        webhook: Some(webhook),
    })
}

fn merge_versions(version_crds: &[Crd]) -> Result<Crd, Error> {
    let first = version_crds
        .first()
        .ok_or_else(|| Error::Registration("a kind has no versions".into()))?;
    let refuse = |problem: &str| {
        Err(Error::Registration(format!(
            "{}: {problem}",
            first.spec.names.kind
        )))
    };
    let mut crd = first.clone();
    crd.spec.versions.clear();
    for spec in version_crds.iter().map(|crd| &crd.spec) {
        let [version] = spec.versions.as_slice() else {
            return refuse("each type must define one version");
        };
        if (&spec.group, &spec.names, &spec.scope)
            != (&first.spec.group, &first.spec.names, &first.spec.scope)
        {
            return refuse(&format!(
                "{} differs from the first version in group, names or scope",
                version.name
            ));
        } else if crd
            .spec
            .versions
            .iter()
            .any(|other| other.name == version.name)
        {
            return refuse(&format!("{} is registered twice", version.name));
        }
        crd.spec.versions.push(version.clone());
    }
    Ok(crd)
}

fn check_storage(crd: &Crd) -> Result<(), Error> {
    let stored = crd.spec.versions.iter().filter(|version| version.storage);
    match stored.count() {
        1 => Ok(()),
        stored => Err(Error::Registration(format!(
            "{}: {stored} versions are stored; give all but one `#[kube(storage = false)]`",
            crd.spec.names.kind
        ))),
    }
}

/// Returns the warnings.
fn check_versions(kind: &Kind, crd: &Crd, parts: &[Vec<SchemaPart>]) -> Result<Vec<String>, Error> {
    let mut warnings = Vec::new();
    for ((registered, version), parts) in kind.versions.iter().zip(&crd.spec.versions).zip(parts) {
        let Some(schema) = schema(version) else {
            continue;
        };
        let violations = acceptance::violations(schema, parts);
        if !violations.is_empty() {
            let kind = crd.spec.names.kind.clone();
            return Err(Error::NotStructural {
                kind,
                version: version.name.clone(),
                violations,
            });
        }
        let findings = acceptance::check_version(version, schema, parts);
        if !findings.problems.is_empty() {
            return Err(registered.refusal(findings.problems));
        }
        warnings.extend(
            findings
                .warnings
                .iter()
                .map(|warning| format!("{} {}: {warning}", registered.kind, version.name)),
        );
    }
    Ok(warnings)
}
