//! Which Kubernetes versions accept a rule.

use cel::{
    IdedExpr,
    common::ast::{Expr, operators},
};

use super::expression;
use crate::validation::cel::{is_listed, parts_of};

/// The first minor version that runs rules by default.
const FIRST_WITH_RULES: u32 = 25;

/// The first minor version at which a new CRD may call each function. It is one after the function was added, so that
/// a server can be rolled back.
const SINCE: [(u32, &str); 7] = [
    (
        29,
        "hasValue isQuantity of ofNonZeroValue none optFlatMap optMap or orValue quantity",
    ),
    (30, "equivalent format intersects quote sets"),
    (31, "cidr ip isCIDR isCanonical isIP"),
    (32, "validate"),
    (33, "existsOne transformList transformMap transformMapEntry"),
    (34, "isSemver semver"),
    (35, "distinct flatten range reverse slice sort sortBy"),
];

/// The oldest Kubernetes minor version that has all the functions and syntax that a rule uses.
pub fn oldest_server_for(rule: &str) -> u32 {
    expression::parse(rule, |mut parsed| needed_by(&mut parsed)).unwrap_or(FIRST_WITH_RULES)
}

fn needed_by(expression: &mut IdedExpr) -> u32 {
    let own = match &expression.expr {
        Expr::Call(call) => {
            match (
                call.func_name.as_str(),
                call.target.as_ref().map(|target| &target.expr),
            ) {
                (operators::OPT_SELECT | operators::OPT_INDEX, _) => since("orValue"),
                // With one variable these are macros, which the parser has expanded.
                ("all" | "exists" | "exists_one", _) => since("transformList"),
                (_, Some(Expr::Ident(group))) if group == "sets" => since("sets"),
                (_, Some(Expr::Ident(group))) if group == "format" => since("validate"),
                (name, _) => since(name),
            }
        }
        _ => FIRST_WITH_RULES,
    };
    parts_of(&mut expression.expr)
        .into_iter()
        .map(needed_by)
        .fold(own, u32::max)
}

fn since(function: &str) -> u32 {
    for (minor, names) in SINCE {
        if is_listed(names, function) {
            return minor;
        }
    }
    FIRST_WITH_RULES
}
