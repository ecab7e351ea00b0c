//! Whether the server would compile a rule. What cannot be checked offline is accepted.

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
    cel::{escape, function_names, is_listed},
    fault::excerpt,
};

/// The names of types and of groups of functions.
const GLOBALS: &str = "base64 bool bytes double dyn format google int ip kubernetes list lists map math net \
    null_type optional optional_type sets string strings type uint";

pub(super) fn check(rule: &Value, schema: &Value, location: &Location) -> Vec<Fault> {
    let is_resource = location.path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
    let own = if is_resource {
        CelType::Resource(schema)
    } else {
        CelType::of(schema)
    };
    let old = if rule["optionalOldSelf"] == true {
        CelType::Optional(own.clone().into())
    } else {
        own.clone()
    };

    let mut faults = Vec::new();
    for (key, expected) in [
        ("rule", CelType::Boolean),
        ("messageExpression", CelType::Text),
    ] {
        let Some(text) = rule[key].as_str() else {
            continue;
        };
        let variables = vec![
            ("self".into(), own.clone()),
            ("oldSelf".into(), old.clone()),
        ];
        let mut checker = TypeChecker {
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
enum CelType<'a> {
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
    Optional(Box<CelType<'a>>),
}

impl<'a> CelType<'a> {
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

struct TypeChecker<'a> {
    variables: Vec<(String, CelType<'a>)>,
    location: &'a Location,
    findings: Vec<(FaultKind, String)>,
}

impl<'a> TypeChecker<'a> {
    fn refuse(&mut self, problem: String) {
        self.note(FaultKind::Invalid, problem);
    }

    fn note(&mut self, kind: FaultKind, problem: String) {
        if !self.findings.iter().any(|(_, known)| *known == problem) {
            self.findings.push((kind, problem));
        }
    }

    fn type_of(&mut self, expression: &IdedExpr) -> CelType<'a> {
        match &expression.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => CelType::Boolean,
            Expr::Literal(
                LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_),
            ) => CelType::Number,
            Expr::Literal(LiteralValue::String(_)) => CelType::Text,
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => {
                let operand = self.type_of(&select.operand);
                let field = self.field(operand, &select.field);
                if select.test { CelType::Boolean } else { field }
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
            _ => CelType::Unknown,
        }
    }

    fn visit_all<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e IdedExpr>,
    ) -> CelType<'a> {
        for expression in expressions {
            self.type_of(expression);
        }
        CelType::Unknown
    }

    fn variable(&mut self, name: &str) -> CelType<'a> {
        if name == "oldSelf" && !self.location.has_old_value {
            self.refuse(
                "uses oldSelf inside a list that has no keys; make that a list of the type map"
                    .into(),
            );
        }
        if let Some((_, found)) = self.variables.iter().rfind(|(known, _)| known == name) {
            return found.clone();
        }
        if !is_listed(GLOBALS, name) {
            self.refuse(format!(
                "names {name}, which is no variable; a field is written self.{name}"
            ));
        }
        CelType::Unknown
    }

    fn field(&mut self, operand: CelType<'a>, name: &str) -> CelType<'a> {
        let schema = match (operand, name) {
            (CelType::Unknown, _) => return CelType::Unknown,
            (CelType::Optional(inner), _) => {
                return CelType::Optional(self.field(*inner, name).into());
            }
            (CelType::Resource(_), "metadata") => return CelType::Metadata,
            (CelType::Resource(_), "apiVersion" | "kind")
            | (CelType::Metadata, "name" | "generateName") => {
                return CelType::Text;
            }
            (CelType::Metadata, _) => {
                self.refuse(format!(
                    "names metadata.{name}, but a rule sees only name and generateName"
                ));
                return CelType::Unknown;
            }
            (CelType::Object(schema) | CelType::Resource(schema), _) => schema,
            (other, _) => {
                self.refuse(format!("asks {} for the field {name}", other.name()));
                return CelType::Unknown;
            }
        };
        if let Some((_, found)) = property(schema, name) {
            return CelType::of(found);
        }
        if let Some(values) = schema.get("additionalProperties") {
            return CelType::of(values);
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
        CelType::Unknown
    }

    fn call(&mut self, call: &CallExpr) -> CelType<'a> {
        if let Some((operand, name)) = optional_select(call) {
            let operand = self.type_of(operand);
            return match self.field(operand, name) {
                optional @ CelType::Optional(_) => optional,
                field => CelType::Optional(field.into()),
            };
        }
        let name = call.func_name.as_str();
        self.check_function(name);
        let target = call
            .target
            .as_ref()
            .map_or(CelType::Unknown, |target| self.type_of(target));

        // The parser leaves the newer macros as calls.
        let variable_count = match name {
            "optMap" | "optFlatMap" | "sortBy" => 1,
            "all" | "exists" | "existsOne" | "exists_one" => 2,
            _ if name.starts_with("transform") => 2,
            _ => 0,
        };
        let (names, arguments) = call.args.split_at(variable_count.min(call.args.len()));
        let outer = self.variables.len();
        for name in names {
            if let Expr::Ident(name) = &name.expr {
                self.variables.push((name.clone(), CelType::Unknown));
            }
        }
        if variable_count > 0 {
            self.check_bounded(&target);
        }
        let arguments: Vec<_> = arguments
            .iter()
            .map(|argument| self.type_of(argument))
            .collect();
        self.variables.truncate(outer);
        self.result(name, target, &arguments)
    }

    fn result(
        &mut self,
        function: &str,
        target: CelType<'a>,
        arguments: &[CelType<'a>],
    ) -> CelType<'a> {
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
                CelType::Boolean
            }
            (INDEX, _, [container, _]) => container.element(),
            ("value" | "orValue", CelType::Optional(inner), _) => *inner,
            ("size", ..) => CelType::Number,
            _ => CelType::Unknown,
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

    fn comprehension(&mut self, comprehension: &ComprehensionExpr) -> CelType<'a> {
        let range = self.type_of(&comprehension.iter_range);
        self.check_bounded(&range);
        let item = if matches!(range, CelType::List(_)) {
            range.element()
        } else {
            CelType::Unknown
        };
        let outer = self.variables.len();
        self.variables.push((comprehension.iter_var.clone(), item));
        self.variables
            .push((comprehension.accu_var.clone(), CelType::Unknown));
        self.type_of(&comprehension.loop_step);
        self.variables.truncate(outer);
        CelType::Unknown
    }

    fn check_bounded(&mut self, range: &CelType) {
        let limit = match range {
            CelType::List(schema) if schema["maxItems"].is_null() => "maxItems",
            CelType::Object(schema) if schema["maxProperties"].is_null() => "maxProperties",
            _ => return,
        };
        let problem = format!(
            "loops over something that has no {limit}, so the server may find it over the CEL cost budget; \
             set {limit}, and maxLength on strings"
        );
        self.note(FaultKind::Unsupported, problem);
    }
}

/// The known name that `name` is a typo of. They may differ in case, in underscores, and in one letter.
fn nearest(name: &str, mut known: impl Iterator<Item = String>) -> Option<String> {
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let max_edits = if name.len() > 4 { 1 } else { 0 };
    known.find(|known| strsim::osa_distance(&plain(known), &plain(name)) <= max_edits)
}
