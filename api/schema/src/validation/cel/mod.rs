//! CEL rules, compiled by kube-cel for one node of a schema.

use kube_cel::{CompiledSchema, ValidationError};
use serde_json::Value;

/// The rules of one node.
pub(super) struct Rules(CompiledSchema);

impl Rules {
    pub fn compile(schema: &Value) -> Result<Self, String> {
        let mut compiled = kube_cel::compile_schema(schema);
        for rule in &compiled.validations {
            if rule.as_ref().map_err(ToString::to_string)?.rule.optional_old_self == Some(true) {
                return Err("optionalOldSelf is not supported".into());
            }
        }
        drop_nested_rules(&mut compiled);
        Ok(Self(compiled))
    }

    /// Each rule that the value breaks, or that cannot be evaluated.
    pub fn evaluate(
        &self,
        value: &Value,
        old: Option<&Value>,
    ) -> impl Iterator<Item = ValidationError> + use<> {
        kube_cel::validate_compiled(&self.0, value, old).err().into_iter().flatten()
    }

    /// Whether every rule compares with the old value.
    pub fn are_all_transitions(&self) -> bool {
        self.0.validations.iter().flatten().all(|found| found.is_transition_rule)
    }

    /// Whether the rule with this text compares with the old value.
    pub fn is_transition(&self, rule: &str) -> bool {
        let mut same_text = self.0.validations.iter().flatten().filter(|found| found.rule.rule == rule);
        same_text.all(|found| found.is_transition_rule)
    }
}

/// The nested schemas stay, since they tell kube-cel the types of the values.
fn drop_nested_rules(schema: &mut CompiledSchema) {
    let elements = schema.items.iter_mut().chain(&mut schema.additional_properties).map(AsMut::as_mut);
    for child in schema.properties.values_mut().chain(elements) {
        child.validations.clear();
        drop_nested_rules(child);
    }
}
