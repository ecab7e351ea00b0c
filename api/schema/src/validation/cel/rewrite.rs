//! From a rule as Kubernetes reads it to one that the cel crate evaluates alike.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue},
};

use super::{
    depth::{Program, with_parsed},
    environment::ENVIRONMENT,
    function_names::{BUILT_IN, CUSTOM, is_listed},
    syntax::parts_of,
};

/// The one function through which all custom functions are called, with the name as its first argument. The cel
/// crate does not let them replace its own.
pub(super) const DISPATCH: &str = "@kubernetes";

const GROUPS: [&str; 6] = ["format", "ip", "lists", "optional", "sets", "strings"];

pub(super) fn compile(text: &str) -> Result<Program, String> {
    let compiled = with_parsed(ENVIRONMENT.parser(), text, |mut expression| {
        rewrite(&mut expression).map(|()| Program::new(expression))
    });
    compiled.map_err(|problem| format!("{text:.64} {problem}"))?
}

fn rewrite(expression: &mut IdedExpr) -> Result<(), String> {
    for part in parts_of(&mut expression.expr) {
        rewrite(part)?;
    }
    let Expr::Call(call) = &mut expression.expr else {
        return Ok(());
    };
    // Operators need no rewriting, and their names do not start with a letter.
    if !call
        .func_name
        .starts_with(|c: char| c.is_ascii_alphabetic())
    {
        return Ok(());
    }
    if let Some(expanded) = expand_two_variable_macro(call) {
        *expression = expanded;
        return Ok(());
    }
    let grouped = match call.target.as_ref().map(|target| &target.expr) {
        Some(Expr::Ident(group)) if GROUPS.contains(&group.as_str()) => {
            format!("{group}.{}", call.func_name)
        }
        _ => String::new(),
    };
    let name = call.func_name.clone();
    if is_listed(CUSTOM, &grouped) {
        *call = dispatched(&grouped, std::mem::take(&mut call.args));
    } else if is_listed(CUSTOM, &name) {
        check_pattern(call)?;
        // The target of a method becomes its first argument.
        let mut arguments = std::mem::take(&mut call.args);
        if let Some(target) = call.target.take() {
            arguments.insert(0, *target);
        }
        *call = dispatched(&name, arguments);
    } else if name == "string" {
        // `@text` turns an IP address or a CIDR into a string, and leaves other values alone.
        let text = dispatched("@text", std::mem::take(&mut call.args));
        call.args = vec![node(Expr::Call(text))];
    } else if !is_listed(BUILT_IN, &name) && !is_listed(BUILT_IN, &grouped) {
        return Err(format!("the function {name} is not supported"));
    }
    Ok(())
}

fn check_pattern(call: &CallExpr) -> Result<(), String> {
    // The pattern is the first argument of a method, and the second of a function.
    let position = if call.target.is_some() { 0 } else { 1 };
    let pattern = call.args.get(position).map(|argument| &argument.expr);
    match (call.func_name.as_str(), pattern) {
        ("matches" | "find" | "findAll", Some(Expr::Literal(LiteralValue::String(pattern)))) => {
            crate::validation::pattern::compile(pattern.inner()).map(drop)
        }
        _ => Ok(()),
    }
}

fn dispatched(name: &str, mut arguments: Vec<IdedExpr>) -> CallExpr {
    arguments.insert(
        0,
        node(Expr::Literal(LiteralValue::String(name.to_owned().into()))),
    );
    CallExpr {
        func_name: DISPATCH.into(),
        target: None,
        args: arguments,
    }
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

/// Expands a macro that has two variables, such as `all(key, value, ..)`, into macros that have one.
///
/// The result loops over `[key, value]` pairs, and binds each name by mapping a list of one item.
fn expand_two_variable_macro(call: &CallExpr) -> Option<IdedExpr> {
    let [
        IdedExpr {
            expr: Expr::Ident(key),
            ..
        },
        IdedExpr {
            expr: Expr::Ident(value),
            ..
        },
        bodies @ ..,
    ] = call.args.as_slice()
    else {
        return None;
    };
    let bound = |body: &str| format!("[PAIR[0]].map({key}, [PAIR[1]].map({value}, {body})[0])[0]");
    let template = match (call.func_name.as_str(), bodies.len()) {
        (name @ ("all" | "exists" | "existsOne" | "exists_one"), 1) => {
            format!("PAIRS.{name}(PAIR, {})", bound("FIRST"))
        }
        ("transformList", 1) => format!("PAIRS.map(PAIR, {})", bound("FIRST")),
        ("transformList", 2) => format!("PAIRS.map(PAIR, {}, {})", bound("FIRST"), bound("SECOND")),
        _ => return None,
    };
    let pairs = node(Expr::Call(dispatched(
        "@pairs",
        vec![(**call.target.as_ref()?).clone()],
    )));
    let mut expanded = ENVIRONMENT.parser().parse(&template).ok()?;
    substitute(
        &mut expanded,
        &[
            ("PAIRS", &pairs),
            ("FIRST", bodies.first()?),
            ("SECOND", bodies.last()?),
        ],
    );
    Some(expanded)
}

fn substitute(expression: &mut IdedExpr, placeholders: &[(&str, &IdedExpr)]) {
    if let Some((_, replacement)) = placeholders
        .iter()
        .find(|(name, _)| matches!(&expression.expr, Expr::Ident(it) if it == name))
    {
        return expression.clone_from(replacement);
    }
    for part in parts_of(&mut expression.expr) {
        substitute(part, placeholders);
    }
}
