//! Whether a change to a rule can matter to objects that were valid before.

use cel::{
    Context, IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
};
use serde_json::Value;

use super::expression::{optional_select, parse, property};
use crate::validation::cel::parts_of;

/// Whether two rules give the same verdict on all values that were valid under the old schema.
///
/// Each pair has the old one first. The answer is false wherever that cannot be shown.
pub fn rules_judge_alike([old_rule, new_rule]: [&str; 2], schemas: [&Value; 2]) -> bool {
    // The calls are nested because a parsed rule may be used only on the large stack that `parse` provides.
    let are_equal = parse(old_rule, |old| {
        parse(new_rule, |new| {
            simplified(old, schemas) == simplified(new, schemas)
        })
    });
    are_equal == Ok(Ok(true))
}

fn simplified(mut expression: IdedExpr, schemas: Schemas) -> IdedExpr {
    let mut simplifier = Simplifier {
        variables: vec![
            ("self".into(), Some(schemas)),
            ("oldSelf".into(), Some(schemas)),
        ],
        guarded: Vec::new(),
        functions: Context::default(),
    };
    simplifier.simplify(&mut expression);
    expression
}

/// The old and the new schema of a value.
type Schemas<'a> = [&'a Value; 2];

/// A chain of fields that starts at a variable, such as `self.spec.replicas`.
#[derive(PartialEq)]
struct FieldPath {
    /// The variable's position among those in scope.
    variable: usize,
    fields: Vec<String>,
}

/// Rewrites an expression as it is for a value that has none of the new fields and enum values.
struct Simplifier<'a> {
    variables: Vec<(String, Option<Schemas<'a>>)>,
    /// The fields that an enclosing `has()` check has shown to be present.
    guarded: Vec<FieldPath>,
    /// It has no variables, so only a constant evaluates in it.
    functions: Context<'static, 'static>,
}

impl<'a> Simplifier<'a> {
    fn simplify(&mut self, expression: &mut IdedExpr) {
        // Expressions are compared, and their numbering must not count.
        expression.id = 0;
        self.simplify_parts(&mut expression.expr);
        let simpler = self
            .without_new_fields(&expression.expr)
            .or_else(|| self.without_new_values(&expression.expr))
            .or_else(|| self.without_idle_loop(&expression.expr))
            .or_else(|| fold(&expression.expr));
        if let Some(simpler) = simpler {
            expression.expr = simpler;
        }
        if let Ok(cel::Value::Bool(constant)) = cel::Value::resolve(expression, &self.functions) {
            expression.expr = boolean(constant);
        }
    }

    fn simplify_parts(&mut self, expression: &mut Expr) {
        if let Expr::Call(call) = expression
            && let Some(outcomes) = guarding_outcomes(&call.func_name)
            && let Some((guard, others)) = call.args.split_first_mut()
        {
            self.simplify(guard);
            for (part, outcome) in others.iter_mut().zip(outcomes) {
                let outer = self.guarded.len();
                self.assume(guard, *outcome);
                self.simplify(part);
                self.guarded.truncate(outer);
            }
            return;
        }

        let outer = self.variables.len();
        if let Expr::Comprehension(each) = expression {
            let items = self
                .schemas(&each.iter_range)
                .map(|lists| lists.map(|list| &list["items"]));
            self.variables.push((each.iter_var.clone(), items));
        }
        for part in parts_of(expression) {
            self.simplify(part);
        }
        self.variables.truncate(outer);
    }

    /// Notes the fields that must be present for a condition to have this outcome.
    fn assume(&mut self, condition: &IdedExpr, outcome: bool) {
        match &condition.expr {
            Expr::Select(select) if select.test && outcome => {
                self.guarded.extend(self.path(condition))
            }
            Expr::Call(call) => {
                let outcome_of_each = match (call.func_name.as_str(), outcome) {
                    (operators::LOGICAL_NOT, _) => !outcome,
                    (operators::LOGICAL_AND, true) | (operators::LOGICAL_OR, false) => outcome,
                    _ => return,
                };
                for part in &call.args {
                    self.assume(part, outcome_of_each);
                }
            }
            _ => {}
        }
    }

    fn without_new_fields(&self, expression: &Expr) -> Option<Expr> {
        match expression {
            Expr::Select(select) if select.test && self.is_new(&select.operand, &select.field) => {
                Some(boolean(false))
            }
            Expr::Call(call) => {
                let Expr::Call(target) = &call.target.as_ref()?.expr else {
                    return None;
                };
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

    /// Evaluates a comparison of an enum field with a value that the old schema did not allow.
    fn without_new_values(&self, expression: &Expr) -> Option<Expr> {
        let Expr::Call(call) = expression else {
            return None;
        };
        let outcome = match call.func_name.as_str() {
            operators::EQUALS => false,
            operators::NOT_EQUALS => true,
            _ => return None,
        };
        let [left, right] = call.args.as_slice() else {
            return None;
        };
        (self.was_not_allowed(left, right) || self.was_not_allowed(right, left))
            .then(|| boolean(outcome))
    }

    fn was_not_allowed(&self, field: &IdedExpr, value: &IdedExpr) -> bool {
        let Expr::Literal(LiteralValue::String(text)) = &value.expr else {
            return false;
        };
        let Some([old, _]) = self.schemas(field) else {
            return false;
        };
        old["enum"]
            .as_array()
            .is_some_and(|values| values.iter().all(|known| known != text.inner()))
    }

    /// A loop whose step changes nothing gives what it began with, if its list is there.
    fn without_idle_loop(&self, expression: &Expr) -> Option<Expr> {
        let Expr::Comprehension(each) = expression else {
            return None;
        };
        let unchanged = Expr::Ident(each.accu_var.clone());
        let is_idle = each.loop_step.expr == unchanged && each.result.expr == unchanged;
        (is_idle && self.schemas(&each.iter_range).is_some()).then(|| each.accu_init.expr.clone())
    }

    /// Whether no earlier object has the field. One with a default is in all of them.
    fn is_new(&self, operand: &IdedExpr, field: &str) -> bool {
        let Some([old, new]) = self.schemas(operand) else {
            return false;
        };
        property(new, field).is_some_and(|(_, added)| added["default"].is_null())
            && property(old, field).is_none()
            && old["x-kubernetes-preserve-unknown-fields"] != true
    }

    /// The schemas of a value that is sure to be there. Reading one that is absent fails the rule.
    fn schemas(&self, expression: &IdedExpr) -> Option<Schemas<'a>> {
        match &expression.expr {
            Expr::Ident(name) => self.variables.iter().rfind(|(known, _)| known == name)?.1,
            Expr::Select(select) => {
                let [old, new] = self.schemas(&select.operand)?;
                let (name, field) = property(old, &select.field)?;
                let is_there =
                    always_has(old, name) || self.guarded.contains(&self.path(expression)?);
                is_there.then_some([field, property(new, &select.field)?.1])
            }
            _ => None,
        }
    }

    fn path(&self, expression: &IdedExpr) -> Option<FieldPath> {
        match &expression.expr {
            Expr::Ident(name) => {
                let variable = self
                    .variables
                    .iter()
                    .rposition(|(known, _)| known == name)?;
                Some(FieldPath {
                    variable,
                    fields: Vec::new(),
                })
            }
            Expr::Select(select) => {
                let mut path = self.path(&select.operand)?;
                path.fields.push(select.field.clone());
                Some(path)
            }
            _ => None,
        }
    }
}

/// Whether every valid object has the field. To a rule, a null is absent.
fn always_has(object: &Value, name: &str) -> bool {
    let field = &object["properties"][name];
    let is_required = object["required"]
        .as_array()
        .is_some_and(|names| names.iter().any(|it| it == name));
    (is_required || !field["default"].is_null()) && field["nullable"] != true
}

/// For each of an operator's later arguments, the outcome of the first under which it matters.
fn guarding_outcomes(operator: &str) -> Option<&'static [bool]> {
    match operator {
        operators::LOGICAL_AND => Some(&[true]),
        operators::LOGICAL_OR => Some(&[false]),
        operators::CONDITIONAL => Some(&[true, false]),
        _ => None,
    }
}

/// Drops what a constant makes irrelevant.
fn fold(expression: &Expr) -> Option<Expr> {
    let Expr::Call(CallExpr {
        func_name, args, ..
    }) = expression
    else {
        return None;
    };
    match (func_name.as_str(), args.as_slice()) {
        (operators::CONDITIONAL, [condition, yes, no]) => {
            let chosen = if constant(condition)? { yes } else { no };
            Some(chosen.expr.clone())
        }
        (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => {
            // `true` decides an `||`, and `false` decides an `&&`.
            let deciding = func_name == operators::LOGICAL_OR;
            let (known, other) = match constant(left) {
                Some(known) => (known, right),
                None => (constant(right)?, left),
            };
            Some(if known == deciding {
                boolean(known)
            } else {
                other.expr.clone()
            })
        }
        _ => None,
    }
}

fn boolean(value: bool) -> Expr {
    Expr::Literal(LiteralValue::Boolean(value.into()))
}

fn constant(expression: &IdedExpr) -> Option<bool> {
    [true, false]
        .into_iter()
        .find(|value| expression.expr == boolean(*value))
}
