//! Whether a change to a rule can matter to objects that were valid before.

use cel::{
    Context, IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
};
use serde_json::Value;

use super::expression::{optional_select, parse, property};
use crate::validation::cel::parts_of;

/// Whether two rules give the same verdict on all values that use only the fields of the old schema.
///
/// Each pair has the old one first. The answer is false wherever that cannot be shown.
#[doc(hidden)]
pub fn rules_judge_alike(rules: [&str; 2], schemas: [&Value; 2]) -> bool {
    let [old, new] = rules.map(|rule| {
        let variables = ["self", "oldSelf"].map(|name| (name.into(), Some(schemas))).into();
        let mut expression = parse(rule).ok()?;
        Simplifier { variables, functions: Context::default() }.simplify(&mut expression);
        Some(expression)
    });
    old.is_some() && old == new
}

/// The old and the new schema of a value.
type Schemas<'a> = [&'a Value; 2];

/// Rewrites an expression as it is for a value that has none of the new fields.
struct Simplifier<'a> {
    variables: Vec<(String, Option<Schemas<'a>>)>,
    /// It has no variables, so only a constant evaluates in it.
    functions: Context<'static, 'static>,
}

impl<'a> Simplifier<'a> {
    fn simplify(&mut self, expression: &mut IdedExpr) {
        // Expressions are compared, and their numbering must not count.
        expression.id = 0;
        self.simplify_parts(&mut expression.expr);
        if let Some(simpler) = self.without_new_fields(&expression.expr).or_else(|| fold(&expression.expr)) {
            expression.expr = simpler;
        }
        if let Ok(cel::Value::Bool(constant)) = cel::Value::resolve(expression, &self.functions) {
            expression.expr = boolean(constant);
        }
    }

    fn simplify_parts(&mut self, expression: &mut Expr) {
        let outer = self.variables.len();
        if let Expr::Comprehension(each) = expression {
            let items = self.schemas(&each.iter_range).map(|lists| lists.map(|list| &list["items"]));
            self.variables.push((each.iter_var.clone(), items));
        }
        for part in parts_of(expression) {
            self.simplify(part);
        }
        self.variables.truncate(outer);
    }

    fn without_new_fields(&self, expression: &Expr) -> Option<Expr> {
        match expression {
            Expr::Select(select) if select.test && self.is_new(&select.operand, &select.field) => {
                Some(boolean(false))
            }
            Expr::Call(call) => {
                let Expr::Call(target) = &call.target.as_ref()?.expr else { return None };
                let (operand, field) = optional_select(target)?;
                match call.func_name.as_str() {
                    _ if !self.is_new(operand, field) => None,
                    "hasValue" => Some(boolean(false)),
                    "orValue" => Some(call.args.first()?.expr.clone()),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Whether no earlier object has the field. One with a default is in all of them.
    fn is_new(&self, operand: &IdedExpr, field: &str) -> bool {
        let Some([old, new]) = self.schemas(operand) else { return false };
        property(new, field).is_some_and(|(_, added)| added["default"].is_null())
            && property(old, field).is_none()
            && old["x-kubernetes-preserve-unknown-fields"] != true
    }

    fn schemas(&self, expression: &IdedExpr) -> Option<Schemas<'a>> {
        match &expression.expr {
            Expr::Ident(name) => self.variables.iter().rfind(|(known, _)| known == name)?.1,
            Expr::Select(select) => {
                let [old, new] = self.schemas(&select.operand)?;
                Some([property(old, &select.field)?.1, property(new, &select.field)?.1])
            }
            _ => None,
        }
    }
}

/// Drops what a constant makes irrelevant.
fn fold(expression: &Expr) -> Option<Expr> {
    match expression {
        Expr::Call(CallExpr { func_name, args, .. }) => match (func_name.as_str(), args.as_slice()) {
            (operators::CONDITIONAL, [condition, yes, no]) => {
                Some(if constant(condition)? { yes } else { no }.expr.clone())
            }
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => {
                let deciding = func_name == operators::LOGICAL_OR;
                let (known, other) = constant(left).zip(Some(right)).or(constant(right).zip(Some(left)))?;
                Some(if known == deciding { boolean(known) } else { other.expr.clone() })
            }
            _ => None,
        },
        // A loop whose step changes nothing gives what it began with.
        Expr::Comprehension(each) => {
            let unchanged = Expr::Ident(each.accu_var.clone());
            let is_idle = each.loop_step.expr == unchanged && each.result.expr == unchanged;
            is_idle.then(|| each.accu_init.expr.clone())
        }
        _ => None,
    }
}

fn boolean(value: bool) -> Expr {
    Expr::Literal(LiteralValue::Boolean(value.into()))
}

fn constant(expression: &IdedExpr) -> Option<bool> {
    [true, false].into_iter().find(|value| expression.expr == boolean(*value))
}
