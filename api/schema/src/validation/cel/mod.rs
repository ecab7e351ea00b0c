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
pub(super) use function_names::function_names;
use objects::optional;
use serde_json::Value;
pub(super) use syntax::{escape, parts_of};

use super::fault::FaultKind;

static FUNCTIONS: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut context = Context::with_env(ENVIRONMENT.clone());
    context
        .add_function(rewrite::DISPATCH, functions::dispatch)
        .expect("the name is ours alone");
    context
});

pub(super) struct Rule {
    program: Program,
    message: String,
    message_expression: Option<Program>,
    /// The field to blame, below the rule's own.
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
    /// The error says why the rule cannot be judged.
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
        } else if let Some(old) = inputs
            .old
            .as_ref()
            .filter(|_| self.is_transition || self.message_expression.is_some())
        {
            context.add_variable_from_value("oldSelf", old.clone());
        }
        let resolve = |program: &Program| program.run(|expression| context.resolve(expression));
        match resolve(&self.program) {
            Ok(cel::Value::Bool(true)) => Verdict::Holds,
            Ok(_) => match self.message_expression.as_ref().map(resolve) {
                Some(Ok(cel::Value::String(message)))
                    if !message.trim().is_empty() && !message.contains('\n') =>
                {
                    Verdict::Broken(self.kind, message.trim().into())
                }
                _ => Verdict::Broken(self.kind, self.message.clone()),
            },
            Err(error) => Verdict::Failed(format!("cannot evaluate a rule: {error:.200}")),
        }
    }
}

pub(super) enum Verdict {
    Holds,
    Broken(FaultKind, String),
    /// It has no answer for this value, as when it reads a field that is absent. The server refuses that too.
    Failed(String),
}
