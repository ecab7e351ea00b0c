//! The paths by which a CRD names its own fields.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionVersion;
use provreq_schema::internal::crd::{items, walk};
use serde_json::Value;

use super::findings::Findings;

const ON_THE_WIRE: &str = "write its name on the wire, as in \".spec.queueName\"";

/// What a path leads to.
enum Found<'a> {
    Field(&'a Value),
    /// The schema does not say, or the path has more than names.
    Anything,
    Nothing,
}

impl Found<'_> {
    fn may_be(&self, type_: &str) -> bool {
        match self {
            Self::Field(schema) => schema["type"] == type_ || schema["type"].is_null(),
            Self::Anything => true,
            Self::Nothing => false,
        }
    }
}

pub(super) fn check(
    version: &CustomResourceDefinitionVersion,
    mut root: Value,
    findings: &mut Findings,
) {
    check_selectable_fields(version, &root, &mut findings.problems);
    check_printer_columns(version, &root, findings);
    check_scale(version, &root, &mut findings.problems);
    check_rule_field_paths(&mut root, &mut findings.problems);
}

fn check_selectable_fields(
    version: &CustomResourceDefinitionVersion,
    root: &Value,
    problems: &mut Vec<String>,
) {
    for path in version
        .selectable_fields
        .iter()
        .flatten()
        .map(|field| &field.json_path)
    {
        let type_ = root
            .pointer(&path.replace('.', "/properties/"))
            .and_then(|field| field["type"].as_str());
        if !matches!(type_, Some("string" | "integer" | "boolean")) {
            problems.push(format!(
                "`selectable = {path:?}` names no string, integer or boolean: {ON_THE_WIRE}"
            ));
        }
    }
}

fn check_printer_columns(
    version: &CustomResourceDefinitionVersion,
    root: &Value,
    findings: &mut Findings,
) {
    let Findings { problems, warnings } = findings;
    for column in version.additional_printer_columns.iter().flatten() {
        let (name, path) = (&column.name, &column.json_path);
        let is_known =
            ["boolean", "date", "integer", "number", "string"].contains(&column.type_.as_str());
        if !is_known || !path.starts_with('.') {
            problems.push(format!(
                "the printcolumn {name:?} needs a path that starts with a dot, and one of the types boolean, date, \
                 integer, number and string"
            ));
        } else if !path.starts_with(".metadata.") && matches!(follow(root, path), Found::Nothing) {
            warnings.push(format!(
                "the printcolumn {name:?} stays empty, since {path} names no field: {ON_THE_WIRE}"
            ));
        }
    }
}

fn check_scale(
    version: &CustomResourceDefinitionVersion,
    root: &Value,
    problems: &mut Vec<String>,
) {
    if let Some(scale) = version
        .subresources
        .as_ref()
        .and_then(|all| all.scale.as_ref())
    {
        for (path, starts, type_) in [
            (Some(&scale.spec_replicas_path), &[".spec."][..], "integer"),
            (Some(&scale.status_replicas_path), &[".status."], "integer"),
            (
                scale.label_selector_path.as_ref(),
                &[".spec.", ".status."],
                "string",
            ),
        ] {
            let Some(path) = path else { continue };
            if !starts.iter().any(|start| path.starts_with(start)) {
                problems.push(format!(
                    "the path {path:?} in `scale` must start with {:?}",
                    starts[0]
                ));
            } else if path.contains('[') || !follow(root, path).may_be(type_) {
                problems.push(format!(
                    "the path {path:?} in `scale` names no {type_}: {ON_THE_WIRE}"
                ));
            }
        }
    }
}

fn check_rule_field_paths(root: &mut Value, problems: &mut Vec<String>) {
    walk(root, "", &mut |schema, rule_path| {
        let Some(rules) = schema.get("x-kubernetes-validations") else {
            return;
        };
        for path in items(rules)
            .iter()
            .filter_map(|rule| rule["fieldPath"].as_str())
        {
            if matches!(follow(&Value::Object(schema.clone()), path), Found::Nothing) {
                let rule_path = if rule_path.is_empty() { "." } else { rule_path };
                problems.push(format!(
                    "the field path {path:?} of a rule at {rule_path} names no field there: {ON_THE_WIRE}"
                ));
            }
        }
    });
}

fn follow<'a>(mut schema: &'a Value, mut path: &str) -> Found<'a> {
    while !path.is_empty() {
        let (next, rest) = if let Some(rest) = path.strip_prefix('.') {
            let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            if name.is_empty() || name.contains(['*', '\\']) {
                return Found::Anything;
            }
            (
                schema["properties"]
                    .get(name)
                    .unwrap_or(&schema["additionalProperties"]),
                rest,
            )
        } else {
            match path
                .split_once(']')
                .filter(|(inside, _)| inside.matches('[').count() == 1)
            {
                Some((_, rest)) if schema["type"] == "array" => (&schema["items"], rest),
                _ => return Found::Anything,
            }
        };
        if !next.is_object() {
            let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
                || schema["x-kubernetes-embedded-resource"] == true;
            return if is_open {
                Found::Anything
            } else {
                Found::Nothing
            };
        }
        (schema, path) = (next, rest);
    }
    Found::Field(schema)
}
