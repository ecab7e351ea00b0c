//! The rules that the API server sets for a CRD's schema.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use provreq_schema::internal::crd::{entries, items};
use serde_json::{Value, json};

use crate::error::Violation;

/// Every way in which a version's schema is not structural.
pub fn check_structural(schema: &JSONSchemaProps) -> Vec<Violation> {
    let root = json!(schema);
    let mut checker = Checker(Vec::new());
    checker.require(
        root["type"] == "object",
        "",
        "the root must have type object",
    );
    checker.require(
        root["additionalProperties"].is_null(),
        "",
        "the root must not have additionalProperties",
    );
    let metadata = &root["properties"]["metadata"];
    let only_names = entries(metadata)
        .all(|(keyword, _)| matches!(keyword.as_str(), "type" | "properties"))
        && entries(&metadata["properties"])
            .all(|(name, _)| matches!(name.as_str(), "name" | "generateName"));
    checker.require(
        only_names,
        ".metadata",
        "only name and generateName may be specified",
    );
    checker.node(&root, "");
    checker.0
}

struct Checker(Vec<Violation>);

impl Checker {
    fn require(&mut self, holds: bool, path: &str, rule: &str) {
        if !holds {
            self.0.push(Violation {
                path: if path.is_empty() { "." } else { path }.into(),
                rule: rule.into(),
            });
        }
    }

    fn node(&mut self, schema: &Value, path: &str) {
        let has = |keyword: &str| !schema[keyword].is_null();
        if has("$ref") {
            return self.require(
                false,
                path,
                "$ref is not allowed, so a type cannot contain itself",
            );
        }
        self.forbidden_keywords(schema, path);
        let preserves = &schema["x-kubernetes-preserve-unknown-fields"];
        let is_untyped = schema["x-kubernetes-int-or-string"] == true || *preserves == true;
        self.require(
            has("type") || is_untyped,
            path,
            "a type is required, unless x-kubernetes-int-or-string or x-kubernetes-preserve-unknown-fields is true",
        );
        self.require(
            *preserves != false,
            path,
            "x-kubernetes-preserve-unknown-fields must be true or absent",
        );
        self.require(
            schema["type"] != "array" || schema["items"].is_object(),
            path,
            "an array needs one schema in items",
        );
        self.require(
            !has("properties")
                || !has("additionalProperties")
                || schema["additionalProperties"] == true,
            path,
            "properties and additionalProperties exclude each other",
        );
        self.require(
            schema["x-kubernetes-embedded-resource"] != true || schema["type"] == "object",
            path,
            "an embedded resource must have type object",
        );
        self.list_type(schema, path);
        self.branches(schema, schema, path);

        for (name, property) in entries(&schema["properties"]) {
            self.node(property, &format!("{path}.{name}"));
        }
        for element in [&schema["items"], &schema["additionalProperties"]]
            .into_iter()
            .filter(|e| e.is_object())
        {
            self.node(element, &format!("{path}[*]"));
        }
    }

    fn forbidden_keywords(&mut self, schema: &Value, path: &str) {
        for keyword in [
            "$schema",
            "additionalItems",
            "definitions",
            "dependencies",
            "id",
            "patternProperties",
        ] {
            self.require(
                schema[keyword].is_null(),
                path,
                &format!("{keyword} is not allowed"),
            );
        }
        self.require(
            schema["uniqueItems"] != true,
            path,
            "uniqueItems is not allowed; use x-kubernetes-list-type: set",
        );
    }

    fn list_type(&mut self, schema: &Value, path: &str) {
        let item = &schema["items"];
        let is_scalar = |schema: &Value| schema["type"] != "object" && schema["type"] != "array";
        let keys = items(&schema["x-kubernetes-list-map-keys"]);
        let list_type = &schema["x-kubernetes-list-type"];
        self.require(
            list_type.is_null() || schema["type"] == "array",
            path,
            "only an array has a list type",
        );
        self.require(
            (list_type == "map") != keys.is_empty(),
            path,
            "list type map and its keys need each other",
        );
        if list_type == "set" {
            let is_atomic = item["type"] != "object" || item["x-kubernetes-map-type"] == "atomic";
            self.require(
                is_atomic,
                path,
                "the items of a set must be scalar or atomic",
            );
        }
        self.require(
            list_type.is_null() || list_type == "atomic" || item["nullable"] != true,
            path,
            "the items of a set or a map list must not be nullable",
        );
        for key in keys {
            let property = &item["properties"][key.as_str().unwrap_or_default()];
            let is_always_set =
                items(&item["required"]).contains(key) || !property["default"].is_null();
            let rule = format!(
                "the list key {key} must be a scalar property that is required or has a default"
            );
            self.require(
                property.is_object() && is_scalar(property) && is_always_set,
                path,
                &rule,
            );
            self.require(
                property["nullable"] != true,
                path,
                &format!("the list key {key} must not be nullable"),
            );
        }
    }

    /// Logical operators may only restrict the values of what `outside` already describes.
    fn branches(&mut self, schema: &Value, outside: &Value, path: &str) {
        let int_or_string = json!([{ "type": "integer" }, { "type": "string" }]);
        for operator in ["allOf", "anyOf", "oneOf"] {
            if operator != "anyOf" || schema[operator] != int_or_string {
                for branch in items(&schema[operator]) {
                    self.branch(branch, outside, operator, path);
                }
            }
        }
        if let Some(branch) = schema.get("not") {
            self.branch(branch, outside, "not", path);
        }
    }

    fn branch(&mut self, branch: &Value, outside: &Value, operator: &str, path: &str) {
        self.require(
            outside.is_object(),
            path,
            &format!("a field inside {operator} must also be specified outside it"),
        );
        self.forbidden_keywords(branch, path);
        for (keyword, _) in entries(branch) {
            let describes = keyword.starts_with("x-kubernetes-")
                || [
                    "additionalProperties",
                    "default",
                    "description",
                    "nullable",
                    "title",
                    "type",
                ]
                .contains(&&**keyword);
            self.require(
                !describes,
                path,
                &format!("{keyword} is not allowed inside {operator}"),
            );
        }
        for (name, property) in entries(&branch["properties"]) {
            let outside = outside["properties"]
                .get(name)
                .unwrap_or(&outside["additionalProperties"]);
            self.branch(property, outside, operator, &format!("{path}.{name}"));
        }
        if let Some(item) = branch.get("items") {
            self.branch(item, &outside["items"], operator, &format!("{path}[*]"));
        }
        self.branches(branch, outside, path);
    }
}
