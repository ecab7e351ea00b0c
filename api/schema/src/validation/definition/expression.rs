//! Parsing a rule, and finding the fields that it names.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
    parser::Parser,
};
use serde_json::Value;

use crate::validation::cel::{escape, with_parsed};

/// Gives the rule to `work`, which has the stack to walk it.
pub(super) fn parse<T>(text: &str, work: impl FnOnce(IdedExpr) -> T) -> Result<T, String> {
    with_parsed(Parser::new().enable_optional_syntax(true), text, work)
}

/// The operand and the field of `operand.?field`.
pub(super) fn optional_select(call: &CallExpr) -> Option<(&IdedExpr, &str)> {
    match call.args.as_slice() {
        [
            operand,
            IdedExpr {
                expr: Expr::Literal(LiteralValue::String(field)),
                ..
            },
        ] if call.func_name == operators::OPT_SELECT => Some((operand, field.inner())),
        _ => None,
    }
}

/// The name and the schema of the property that a rule calls `field`.
pub(super) fn property<'a>(schema: &'a Value, field: &str) -> Option<(&'a String, &'a Value)> {
    let mut properties = schema["properties"].as_object()?.iter();
    properties.find(|(name, _)| escape(name) == field || field == format!("__{name}__"))
}
