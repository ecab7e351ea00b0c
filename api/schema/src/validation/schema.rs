//! A schema, compiled once.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{cel::Rule, formats::Format, pattern};

#[derive(Default)]
pub(super) struct Node {
    pub type_: Option<Type>,
    pub is_nullable: bool,
    pub default: Option<Value>,
    pub enum_values: Option<Vec<Value>>,
    pub format: Option<Format>,
    /// With the text that the schema gave.
    pub pattern: Option<(Regex, String)>,
    pub minimum: Option<Bound>,
    pub maximum: Option<Bound>,
    pub multiple_of: Option<i64>,
    pub length: Size,
    pub item_count: Size,
    pub property_count: Size,
    pub required: Vec<String>,
    pub properties: BTreeMap<String, Node>,
    pub additional: Option<Box<Node>>,
    pub keeps_unknown: bool,
    pub items: Option<Box<Node>>,
    pub list: ListType,
    pub all_of: Vec<Node>,
    pub any_of: Vec<Node>,
    pub one_of: Vec<Node>,
    pub not: Option<Box<Node>>,
    pub rules: Vec<Rule>,
    /// Whether it is an object with its own `apiVersion`, `kind` and `metadata`.
    pub is_embedded_resource: bool,
    /// The keywords here that cannot be checked, each with the reason.
    pub unsupported: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    IntOrString,
}

#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub value: f64,
    pub is_exclusive: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub min: Option<u64>,
    pub max: Option<u64>,
}

#[derive(Default)]
pub(super) enum ListType {
    #[default]
    Atomic,
    Set,
    Map(Vec<String>),
}

impl Node {
    pub fn compile(schema: &Value) -> Self {
        let mut node = Self::default();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            if let Err(reason) = node.add(keyword, value, schema) {
                node.unsupported
                    .push(format!("{keyword} cannot be checked offline: {reason}"));
            }
        }
        node
    }

    fn add(&mut self, keyword: &str, value: &Value, schema: &Value) -> Result<(), String> {
        let list = || value.as_array().into_iter().flatten();
        let bound = |flag: &str| {
            value.as_f64().map(|value| Bound {
                value,
                is_exclusive: schema[flag] == true,
            })
        };
        let text = value.as_str().unwrap_or_default();
        match keyword {
            "type" => {
                let parsed = Type::parse(text).ok_or("the type is unknown")?;
                // `x-kubernetes-int-or-string` wins, whichever keyword comes first.
                self.type_.get_or_insert(parsed);
            }
            "x-kubernetes-int-or-string" if *value == true => self.type_ = Some(Type::IntOrString),
            "nullable" => self.is_nullable = *value == true,
            "default" => self.default = Some(value.clone()).filter(|value| !value.is_null()),
            "enum" => {
                self.enum_values = value
                    .as_array()
                    .filter(|values| !values.is_empty())
                    .cloned()
            }
            "format" => self.format = Format::parse(text),
            "pattern" => self.pattern = Some((pattern::compile(text)?, text.into())),
            "minimum" => self.minimum = bound("exclusiveMinimum"),
            "maximum" => self.maximum = bound("exclusiveMaximum"),
            "multipleOf" => {
                let factor = value
                    .as_f64()
                    .filter(|n| n.fract() == 0.0 && *n >= 1.0 && schema["type"] == "integer");
                self.multiple_of =
                    Some(factor.ok_or("only whole factors of integers are exact")? as i64);
            }
            "minLength" => self.length.min = value.as_u64(),
            "maxLength" => self.length.max = value.as_u64(),
            "minItems" => self.item_count.min = value.as_u64(),
            "maxItems" => self.item_count.max = value.as_u64(),
            "minProperties" => self.property_count.min = value.as_u64(),
            "maxProperties" => self.property_count.max = value.as_u64(),
            "required" => self.required = strings(value),
            "properties" => {
                let properties = value.as_object().into_iter().flatten();
                self.properties = properties
                    .map(|(name, schema)| (name.clone(), Self::compile(schema)))
                    .collect();
            }
            "additionalProperties" if value.is_object() => {
                self.additional = Some(Self::compile(value).into())
            }
            "additionalProperties" if *value == true => {
                let anything = Self {
                    is_nullable: true,
                    ..Self::default()
                };
                self.additional = Some(anything.into());
            }
            "x-kubernetes-preserve-unknown-fields" => self.keeps_unknown = *value == true,
            "items" if value.is_object() => self.items = Some(Self::compile(value).into()),
            "x-kubernetes-list-type" if text == "set" => self.list = ListType::Set,
            "x-kubernetes-list-type" if text == "map" => {
                self.list = ListType::Map(strings(&schema["x-kubernetes-list-map-keys"]));
            }
            "allOf" => self.all_of = list().map(Self::compile).collect(),
            "anyOf" => self.any_of = list().map(Self::compile).collect(),
            "oneOf" => self.one_of = list().map(Self::compile).collect(),
            "not" => self.not = Some(Self::compile(value).into()),
            "x-kubernetes-validations" => {
                for rule in list() {
                    match Rule::compile(rule) {
                        Ok(rule) => self.rules.push(rule),
                        Err(reason) => self
                            .unsupported
                            .push(format!("a rule cannot be checked offline: {reason}")),
                    }
                }
            }
            "x-kubernetes-embedded-resource" => self.is_embedded_resource = *value == true,
            "x-kubernetes-list-type" if text == "atomic" => {}
            "uniqueItems" | "x-kubernetes-int-or-string" if *value == false => {}
            // These restrict nothing, or are read with another keyword.
            "description" | "title" | "example" | "externalDocs" | "x-kubernetes-map-type" => {}
            "exclusiveMinimum" | "exclusiveMaximum" | "x-kubernetes-list-map-keys" => {}
            _ => return Err("the keyword is not supported".into()),
        }
        Ok(())
    }

    /// A schema that says nothing.
    pub fn any() -> &'static Self {
        static ANY: LazyLock<Node> = LazyLock::new(Node::default);
        &ANY
    }

    /// The schema of an object's member.
    pub fn member(&self, name: &str) -> Option<&Node> {
        self.properties.get(name).or(self.additional.as_deref())
    }

    /// This node and all below it, each with its path.
    pub fn walk(&self, path: &str, visit: &mut dyn FnMut(&Node, &str)) {
        visit(self, path);
        for (name, property) in &self.properties {
            property.walk(format!("{path}.{name}").trim_start_matches('.'), visit);
        }
        for element in self.items.iter().chain(&self.additional) {
            element.walk(&format!("{path}[*]"), visit);
        }
        let branches = self
            .all_of
            .iter()
            .chain(&self.any_of)
            .chain(&self.one_of)
            .chain(self.not.as_deref());
        for branch in branches {
            branch.walk(path, visit);
        }
    }
}

fn strings(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).map(Into::into).collect()
}

impl Type {
    const NAMES: [(Self, &str); 7] = [
        (Self::Object, "object"),
        (Self::Array, "array"),
        (Self::String, "string"),
        (Self::Integer, "integer"),
        (Self::Number, "number"),
        (Self::Boolean, "boolean"),
        (Self::IntOrString, "integer or string"),
    ];

    fn parse(text: &str) -> Option<Self> {
        Self::NAMES
            .into_iter()
            .find(|(_, name)| *name == text)
            .map(|(type_, _)| type_)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES
            .into_iter()
            .find(|(type_, _)| *type_ == self)
            .map_or("", |(_, name)| name)
    }

    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.is_i64() => Self::Integer,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        })
    }

    pub fn admits(self, found: Self) -> bool {
        self == found
            || matches!(
                (self, found),
                (Self::Number, Self::Integer) | (Self::IntOrString, Self::Integer | Self::String)
            )
    }
}
