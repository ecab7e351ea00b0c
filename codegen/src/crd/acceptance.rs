//! Whether the server would take a generated CRD, with what to write in the Rust types if not.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, CustomResourceDefinitionVersion, JSONSchemaProps,
};
use provreq_schema::{internal::check_schema, names, validation::FaultKind};
use serde_json::json;

use super::{defaults, findings::Findings, paths, structural::check_structural};
use crate::{
    error::Violation,
    model::{Content, SchemaPart},
};

const APPROVAL: &str = "api-approved.kubernetes.io";
const ANY_JSON: &str = r#"`#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]`"#;

/// The violations of the rules for a structural schema, each with its Rust field.
pub(super) fn violations(schema: &JSONSchemaProps, parts: &[SchemaPart]) -> Vec<Violation> {
    let mut violations = check_structural(schema);
    for Violation { path, rule } in &mut violations {
        if let Some(origin) = origin(path, parts) {
            let advice = advice(rule);
            *rule = format!("{rule}; see `{origin}`{advice}");
        }
    }
    violations
}

/// What to change in the Rust types for a broken rule. It starts with a colon, or is empty.
fn advice(rule: &str) -> String {
    if rule.starts_with("a type is required") {
        format!(
            ": for any JSON write {ANY_JSON}, or use k8s-openapi's `RawExtension` or `IntOrString`"
        )
    } else if rule.starts_with("$ref") {
        ": use k8s-openapi's `RawExtension` for the nested value".into()
    } else if rule.starts_with("an array needs") {
        ": use a struct in place of a tuple".into()
    } else if rule.starts_with("patternProperties") {
        ": give the map `String` keys".into()
    } else if rule.starts_with("properties and") {
        ": give the map a field of its own, or flatten a map of `serde_json::Value`".into()
    } else if rule.starts_with("the list key") {
        ": give the key a type that is not an `Option`".into()
    } else if rule.ends_with("inside allOf") {
        ": flatten at most one enum into a struct".into()
    } else {
        String::new()
    }
}

pub(super) fn check_version(
    version: &CustomResourceDefinitionVersion,
    schema: &JSONSchemaProps,
    parts: &[SchemaPart],
) -> Findings {
    let mut findings = Findings::default();
    for SchemaPart { at, .. } in parts
        .iter()
        .filter(|part| matches!(part.content, Content::Undeclared))
    {
        findings.problems.push(format!(
            "`{}` is sent as {}, which the schema lacks, so the server would drop it: skip or rename it for serde \
             and schemars alike",
            at.origin, at.path
        ));
    }
    for SchemaPart { at, .. } in parts
        .iter()
        .filter(|part| matches!(part.content, Content::Unsent))
    {
        findings.problems.push(format!(
            "`{}` is not always sent, and the schema requires {}: give it `#[serde(default)]`",
            at.origin, at.path
        ));
    }
    for fault in check_schema(schema) {
        let path = format!(".{}", fault.path);
        let message = match origin(&path, parts) {
            Some(origin) => format!("`{origin}` at {path}: {}", fault.message),
            None => format!("{path}: {}", fault.message),
        };
        if fault.kind == FaultKind::Unsupported {
            findings.warnings.push(message);
        } else {
            findings.problems.push(message);
        }
    }
    let mut root = json!(schema);
    findings.warnings.extend(defaults::null_warnings(&mut root));
    let has_status = version
        .subresources
        .as_ref()
        .is_some_and(|all| all.status.is_some());
    if has_status
        && ["allOf", "anyOf", "oneOf", "not"]
            .iter()
            .any(|it| root.get(it).is_some())
    {
        findings.problems.push(
            "a kind with a status cannot have an enum flattened into its root: give that a field"
                .into(),
        );
    }
    paths::check(version, root, &mut findings);
    findings
}

/// The Rust field that most closely encloses a path in the schema.
fn origin<'a>(path: &str, parts: &'a [SchemaPart]) -> Option<&'a str> {
    let encloses = |part: &&SchemaPart| {
        path.strip_prefix(&part.at.path)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let nearest = parts
        .iter()
        .filter(encloses)
        .max_by_key(|part| part.at.path.len());
    nearest.map(|part| part.at.origin.as_str())
}

/// What is wrong with the kind as a whole.
pub(super) fn check_kind(crd: &Crd) -> Vec<String> {
    let mut problems = Vec::new();
    let group = &crd.spec.group;
    if !group.contains('.') || names::check_object_name(group).is_err() {
        problems.push(format!(
            "the group {group:?} must be a lower-case domain with a dot, such as \"example.com\""
        ));
    }
    let short_names = crd.spec.names.short_names.iter().flatten();
    let versions = crd.spec.versions.iter().map(|version| &version.name);
    for name in versions
        .chain(short_names)
        .chain([&crd.spec.names.plural])
        .chain(&crd.spec.names.singular)
    {
        if names::check_namespace(name).is_err() || !name.starts_with(char::is_alphabetic) {
            problems.push(format!(
                "{name:?} must start with a letter, and have only a-z, 0-9 and '-'"
            ));
        }
    }

    let is_reserved = [".k8s.io", ".kubernetes.io"]
        .iter()
        .any(|domain| format!(".{group}").ends_with(domain));
    if is_reserved
        && !crd
            .metadata
            .annotations
            .as_ref()
            .is_some_and(|all| all.contains_key(APPROVAL))
    {
        problems.push(format!(
            "the group {group:?} is Kubernetes' own: write `.without_crd()` on the kind if the CRD is not yours, \
             and otherwise `#[kube(annotation({APPROVAL:?}, \"<URL of the approval>\"))]`"
        ));
    }

    // The server moves what all versions have in common to the top level of the spec. It then finds selectable
    // fields there without a schema.
    if let [first, others @ ..] = crd.spec.versions.as_slice()
        && first
            .selectable_fields
            .as_ref()
            .is_some_and(|fields| !fields.is_empty())
        && others
            .iter()
            .all(|other| other.selectable_fields == first.selectable_fields)
        && others.iter().any(|other| other.schema != first.schema)
    {
        problems.push(
            "the server refuses versions that have the same selectable fields and differ in their schemas, even \
             in a description: remove `selectable` from one version, or list the fields in another order"
                .into(),
        );
    }
    problems
}
