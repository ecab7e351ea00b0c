//! CEL rules, evaluated by the cel crate with Kubernetes' functions added.

mod address;
mod depth;
mod environment;
mod function_names;
mod functions;
mod network;
mod objects;
mod quantity;
mod rewrite;
mod syntax;

use std::sync::LazyLock;

use cel::Context;
use depth::Program;
pub(super) use depth::with_parsed;
use environment::ENVIRONMENT;
pub(super) use function_names::{function_names, is_listed};
use objects::optional;
use serde_json::Value;
pub(super) use syntax::{escape, parts_of};

use super::fault::FaultKind;

static FUNCTIONS: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut context = Context::with_env(ENVIRONMENT.clone());
    context
        .add_function(rewrite::DISPATCH, functions::dispatch)
        .expect("no other function has this name");
    context
});

pub(super) struct Rule {
    program: Program,
    message: String,
    message_expression: Option<Program>,
    /// The field that a failure is reported on, relative to the rule's own.
    pub field_path: String,
    kind: FaultKind,
    /// Whether it compares with the old value.
    pub is_transition: bool,
    has_optional_old_value: bool,
}

/// The values that the rules of one node see.
pub(super) struct Inputs {
    pub value: cel::Value,
    pub old: Option<cel::Value>,
}

impl Rule {
    /// The error says why the rule cannot be evaluated offline.
    pub fn compile(rule: &Value) -> Result<Self, String> {
        let text = rule["rule"].as_str().unwrap_or_default();
        let program = rewrite::compile(text)?;
        let message = rule["message"]
            .as_str()
            .map(str::trim)
            .filter(|message| !message.is_empty());
        Ok(Self {
            is_transition: program
                .run(|expression| expression.references().has_variable("oldSelf")),
            program,
            message: message.map_or_else(|| format!("failed rule: {}", text.trim()), Into::into),
            message_expression: rule["messageExpression"]
                .as_str()
                .and_then(|text| rewrite::compile(text).ok()),
            field_path: rule["fieldPath"]
                .as_str()
                .unwrap_or_default()
                .trim_start_matches('.')
                .into(),
            kind: match rule["reason"].as_str() {
                Some("FieldValueForbidden") => FaultKind::Forbidden,
                Some("FieldValueRequired") => FaultKind::Required,
                Some("FieldValueDuplicate") => FaultKind::Duplicate,
                _ => FaultKind::Invalid,
            },
            has_optional_old_value: rule["optionalOldSelf"] == true,
        })
    }

    pub fn needs_old_value(&self) -> bool {
        self.is_transition && !self.has_optional_old_value
    }

    pub fn evaluate(&self, inputs: &Inputs) -> Verdict {
        let mut context = FUNCTIONS.new_inner_scope();
        context.add_variable_from_value("self", inputs.value.clone());
        if self.has_optional_old_value {
            context.add_variable_from_value("oldSelf", optional(inputs.old.clone()));
        } else if let Some(old) = &inputs.old
            && (self.is_transition || self.message_expression.is_some())
        {
            context.add_variable_from_value("oldSelf", old.clone());
        }
        match self.program.run(|expression| context.resolve(expression)) {
            Ok(cel::Value::Bool(true)) => Verdict::Holds,
            Ok(_) => Verdict::Broken(self.kind, self.failure_message(&context)),
            Err(error) => Verdict::Failed(format!("cannot evaluate a rule: {error:.200}")),
        }
    }

    /// Like the server, this uses `message` unless `messageExpression` gives one line of text.
    fn failure_message(&self, context: &Context) -> String {
        if let Some(program) = &self.message_expression
            && let Ok(cel::Value::String(message)) =
                program.run(|expression| context.resolve(expression))
            && !message.trim().is_empty()
            && !message.contains('\n')
        {
            return message.trim().into();
        }
        self.message.clone()
    }
}

pub(super) enum Verdict {
    Holds,
    Broken(FaultKind, String),
    /// Evaluation failed, as when the rule reads an absent field. The server refuses that too.
    Failed(String),
}
