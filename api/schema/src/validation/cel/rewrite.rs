//! From a rule as Kubernetes reads it to one that the cel crate evaluates alike.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue},
};

use super::{
    depth::{Program, with_parsed},
    environment::ENVIRONMENT,
    function_names::{BUILT_IN, OURS},
    syntax::parts_of,
};

/// The one function through which all of ours are called, with the name as its first argument. The crate would
/// not let them replace its own.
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
    if !call
        .func_name
        .starts_with(|c: char| c.is_ascii_alphabetic())
    {
        return Ok(());
    }
    if let Some(expanded) = with_one_variable(call) {
        *expression = expanded;
        return Ok(());
    }
    let is_in = |names: &str, name: &str| names.split(' ').any(|known| known == name);
    let grouped = match call.target.as_ref().map(|target| &target.expr) {
        Some(Expr::Ident(group)) if GROUPS.contains(&group.as_str()) => {
            format!("{group}.{}", call.func_name)
        }
        _ => String::new(),
    };
    let name = call.func_name.clone();
    if is_in(OURS, &grouped) {
        *call = dispatched(&grouped, std::mem::take(&mut call.args));
    } else if is_in(OURS, &name) {
        check_pattern(call)?;
        let target = call.target.take().map(|target| *target);
        *call = dispatched(
            &name,
            target
                .into_iter()
                .chain(std::mem::take(&mut call.args))
                .collect(),
        );
    } else if name == "string" {
        call.args = vec![node(Expr::Call(dispatched(
            "@text",
            std::mem::take(&mut call.args),
        )))];
    } else if !is_in(BUILT_IN, &name) && !is_in(BUILT_IN, &grouped) {
        return Err(format!("the function {name} is not supported"));
    }
    Ok(())
}

fn check_pattern(call: &CallExpr) -> Result<(), String> {
    let pattern = call
        .args
        .get(usize::from(call.target.is_none()))
        .map(|argument| &argument.expr);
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

/// A macro with two variables, as ones that have one. A loop over a list of one item binds a name.
fn with_one_variable(call: &CallExpr) -> Option<IdedExpr> {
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
    fill_in(
        &mut expanded,
        &[
            ("PAIRS", &pairs),
            ("FIRST", bodies.first()?),
            ("SECOND", bodies.last()?),
        ],
    );
    Some(expanded)
}

fn fill_in(expression: &mut IdedExpr, blanks: &[(&str, &IdedExpr)]) {
    if let Some((_, filling)) = blanks
        .iter()
        .find(|(name, _)| matches!(&expression.expr, Expr::Ident(it) if it == name))
    {
        return expression.clone_from(filling);
    }
    for part in parts_of(&mut expression.expr) {
        fill_in(part, blanks);
    }
}
