//! Parsing a rule, and finding the fields that it names.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
    parser::Parser,
};
use serde_json::Value;

use crate::validation::cel::escape;

pub(super) fn parse(text: &str) -> Result<IdedExpr, String> {
    Parser::new().enable_optional_syntax(true).parse(text).map_err(|errors| {
        let first = errors.errors.first();
        format!("has a syntax error at column {}", first.map_or(1, |error| error.pos.1))
    })
}

/// The operand and the field of `operand.?field`.
pub(super) fn optional_select(call: &CallExpr) -> Option<(&IdedExpr, &str)> {
    match call.args.as_slice() {
        [operand, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }]
            if call.func_name == operators::OPT_SELECT =>
        {
            Some((operand, field.inner()))
        }
        _ => None,
    }
}

/// The name and the schema of the property that a rule calls `field`.
pub(super) fn property<'a>(schema: &'a Value, field: &str) -> Option<(&'a String, &'a Value)> {
    let mut properties = schema["properties"].as_object()?.iter();
    properties.find(|(name, _)| escape(name) == field || field == format!("__{name}__"))
}
