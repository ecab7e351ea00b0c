//! Whether the server would compile a rule. What cannot be told here is let through.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators},
};
use serde_json::Value;

use super::{
    expression::{optional_select, parse, property},
    location::Location,
};
use crate::validation::{
    Fault, FaultKind,
    cel::{escape, function_names},
    fault::excerpt,
};

/// The names of types and of groups of functions.
const GLOBALS: &str = "base64 bool bytes double dyn format google int ip kubernetes list lists map math net \
    null_type optional optional_type sets string strings type uint";

pub(super) fn check(rule: &Value, schema: &Value, location: &Location) -> Vec<Fault> {
    let is_resource = location.path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    let own = if is_resource {
        Type::Resource(schema)
    } else {
        Type::of(schema)
    };
    let old = if rule["optionalOldSelf"] == true {
        Type::Optional(own.clone().into())
    } else {
        own.clone()
    };

    let mut faults = Vec::new();
    for (key, expected) in [("rule", Type::Boolean), ("messageExpression", Type::Text)] {
        let Some(text) = rule[key].as_str() else {
            continue;
        };
        let variables = vec![
            ("self".into(), own.clone()),
            ("oldSelf".into(), old.clone()),
        ];
        let mut checker = Checker {
            variables,
            location,
            findings: Vec::new(),
        };
        match parse(text, |expression| checker.type_of(&expression)) {
            Ok(found) if found.differs_from(&expected) => {
                checker.refuse(format!(
                    "gives {}, and not {}",
                    found.name(),
                    expected.name()
                ));
            }
            Ok(_) => {}
            Err(problem) => checker.refuse(problem),
        }
        for (kind, problem) in checker.findings {
            faults.push(location.fault(kind, format!("the {key} {} {problem}", excerpt(text))));
        }
    }
    faults
}

#[derive(Clone, PartialEq)]
enum Type<'a> {
    Unknown,
    Boolean,
    Number,
    Text,
    /// An object or a map.
    Object(&'a Value),
    /// An object that has `apiVersion`, `kind` and `metadata` whatever its schema says.
    Resource(&'a Value),
    /// The metadata of such an object.
    Metadata,
    List(&'a Value),
    Optional(Box<Type<'a>>),
}

impl<'a> Type<'a> {
    fn of(schema: &'a Value) -> Self {
        match schema["type"].as_str().unwrap_or_default() {
            "boolean" => Self::Boolean,
            "integer" | "number" => Self::Number,
            "string" if schema["format"].is_null() => Self::Text,
            "object" if schema["x-kubernetes-embedded-resource"] == true => Self::Resource(schema),
            "object" => Self::Object(schema),
            "array" => Self::List(schema),
            _ => Self::Unknown,
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::Object(_) | Self::Resource(_) | Self::Metadata => "an object",
            Self::List(_) => "a list",
            Self::Unknown | Self::Optional(_) => "",
        }
    }

    fn differs_from(&self, other: &Self) -> bool {
        !self.name().is_empty() && !other.name().is_empty() && self.name() != other.name()
    }

    /// An item of a list, or a value of a map.
    fn element(&self) -> Self {
        match self {
            Self::List(schema) => Self::of(&schema["items"]),
            Self::Object(schema) => Self::of(&schema["additionalProperties"]),
            _ => Self::Unknown,
        }
    }
}

struct Checker<'a> {
    variables: Vec<(String, Type<'a>)>,
    location: &'a Location,
    findings: Vec<(FaultKind, String)>,
}

impl<'a> Checker<'a> {
    fn refuse(&mut self, problem: String) {
        self.note(FaultKind::Invalid, problem);
    }

    fn note(&mut self, kind: FaultKind, problem: String) {
        if !self.findings.iter().any(|(_, known)| *known == problem) {
            self.findings.push((kind, problem));
        }
    }

    fn type_of(&mut self, expression: &IdedExpr) -> Type<'a> {
        match &expression.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => Type::Boolean,
            Expr::Literal(
                LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_),
            ) => Type::Number,
            Expr::Literal(LiteralValue::String(_)) => Type::Text,
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => {
                let operand = self.type_of(&select.operand);
                let field = self.field(operand, &select.field);
                if select.test { Type::Boolean } else { field }
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::List(list) => self.visit_all(&list.elements),
            Expr::Map(map) => {
                let entries = map.entries.iter().filter_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => Some([&entry.key, &entry.value]),
                    EntryExpr::StructField(_) => None,
                });
                self.visit_all(entries.flatten())
            }
            _ => Type::Unknown,
        }
    }

    fn visit_all<'e>(&mut self, expressions: impl IntoIterator<Item = &'e IdedExpr>) -> Type<'a> {
        for expression in expressions {
            self.type_of(expression);
        }
        Type::Unknown
    }

    fn variable(&mut self, name: &str) -> Type<'a> {
        if name == "oldSelf" && !self.location.has_old_value {
            self.refuse(
                "uses oldSelf inside a list that has no keys; make that a list of the type map"
                    .into(),
            );
        }
        if let Some((_, found)) = self.variables.iter().rfind(|(known, _)| known == name) {
            return found.clone();
        }
        if !GLOBALS.split(' ').any(|known| known == name) {
            self.refuse(format!(
                "names {name}, which is no variable; a field is written self.{name}"
            ));
        }
        Type::Unknown
    }

    fn field(&mut self, operand: Type<'a>, name: &str) -> Type<'a> {
        let schema = match (operand, name) {
            (Type::Unknown, _) => return Type::Unknown,
            (Type::Optional(inner), _) => return Type::Optional(self.field(*inner, name).into()),
            (Type::Resource(_), "metadata") => return Type::Metadata,
            (Type::Resource(_), "apiVersion" | "kind")
            | (Type::Metadata, "name" | "generateName") => {
                return Type::Text;
            }
            (Type::Metadata, _) => {
                self.refuse(format!(
                    "names metadata.{name}, but a rule sees only name and generateName"
                ));
                return Type::Unknown;
            }
            (Type::Object(schema) | Type::Resource(schema), _) => schema,
            (other, _) => {
                self.refuse(format!("asks {} for the field {name}", other.name()));
                return Type::Unknown;
            }
        };
        if let Some(found) = property(schema, name)
            .map(|(_, found)| found)
            .or(schema.get("additionalProperties"))
        {
            return Type::of(found);
        }
        let known = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(known, _)| escape(known));
        let hint = nearest(name, known)
            .map(|near| format!("; did you mean {near}?"))
            .unwrap_or_default();
        self.refuse(format!(
            "names the field {name}, which does not exist{hint}"
        ));
        Type::Unknown
    }

    fn call(&mut self, call: &CallExpr) -> Type<'a> {
        if let Some((operand, name)) = optional_select(call) {
            let operand = self.type_of(operand);
            return match self.field(operand, name) {
                optional @ Type::Optional(_) => optional,
                field => Type::Optional(field.into()),
            };
        }
        let name = call.func_name.as_str();
        self.check_function(name);
        let target = call
            .target
            .as_ref()
            .map_or(Type::Unknown, |target| self.type_of(target));

        // The parser leaves the newer macros as calls.
        let bound = match name {
            "optMap" | "optFlatMap" | "sortBy" => 1,
            "all" | "exists" | "existsOne" | "exists_one" => 2,
            _ if name.starts_with("transform") => 2,
            _ => 0,
        };
        let (names, arguments) = call.args.split_at(bound.min(call.args.len()));
        let outer = self.variables.len();
        for name in names {
            if let Expr::Ident(name) = &name.expr {
                self.variables.push((name.clone(), Type::Unknown));
            }
        }
        if bound > 0 {
            self.check_bounded(&target);
        }
        let arguments: Vec<_> = arguments
            .iter()
            .map(|argument| self.type_of(argument))
            .collect();
        self.variables.truncate(outer);
        self.result(name, target, &arguments)
    }

    fn result(&mut self, function: &str, target: Type<'a>, arguments: &[Type<'a>]) -> Type<'a> {
        use operators::{EQUALS, GREATER, GREATER_EQUALS, INDEX, LESS, LESS_EQUALS, NOT_EQUALS};
        match (function, target, arguments) {
            (
                EQUALS | NOT_EQUALS | LESS | LESS_EQUALS | GREATER | GREATER_EQUALS,
                _,
                [left, right],
            ) => {
                if left.differs_from(right) {
                    self.refuse(format!("compares {} with {}", left.name(), right.name()));
                }
                Type::Boolean
            }
            (INDEX, _, [container, _]) => container.element(),
            ("value" | "orValue", Type::Optional(inner), _) => *inner,
            ("size", ..) => Type::Number,
            _ => Type::Unknown,
        }
    }

    fn check_function(&mut self, name: &str) {
        let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
        if is_operator || function_names().any(|known| known == name) {
            return;
        }
        match nearest(name, function_names().map(Into::into)) {
            Some(near) => self.refuse(format!(
                "calls {name}, which does not exist; did you mean {near}?"
            )),
            None => self.note(
                FaultKind::Unsupported,
                format!("calls {name}, which Kubernetes 1.34 lacks"),
            ),
        }
    }

    fn comprehension(&mut self, comprehension: &ComprehensionExpr) -> Type<'a> {
        let range = self.type_of(&comprehension.iter_range);
        self.check_bounded(&range);
        let item = if matches!(range, Type::List(_)) {
            range.element()
        } else {
            Type::Unknown
        };
        let outer = self.variables.len();
        self.variables.push((comprehension.iter_var.clone(), item));
        self.variables
            .push((comprehension.accu_var.clone(), Type::Unknown));
        self.type_of(&comprehension.loop_step);
        self.variables.truncate(outer);
        Type::Unknown
    }

    fn check_bounded(&mut self, range: &Type) {
        let limit = match range {
            Type::List(schema) if schema["maxItems"].is_null() => "maxItems",
            Type::Object(schema) if schema["maxProperties"].is_null() => "maxProperties",
            _ => return,
        };
        let problem = format!(
            "loops over something that has no {limit}, so the server may find it over the CEL cost budget; \
             set {limit}, and maxLength on strings"
        );
        self.note(FaultKind::Unsupported, problem);
    }
}

/// The known name that `name` is a slip for: in its case, its underscores, or one letter.
fn nearest(name: &str, mut known: impl Iterator<Item = String>) -> Option<String> {
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let slips = usize::from(name.len() > 4);
    known.find(|known| strsim::osa_distance(&plain(known), &plain(name)) <= slips)
}
