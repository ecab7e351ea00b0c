//! From a rule as Kubernetes reads it to one that the cel crate evaluates alike.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue},
};

use super::{ENVIRONMENT, Program, with_parsed};

/// The one function through which all of ours are called, with the name as its first argument. The crate would
/// not let them replace its own.
pub(super) const DISPATCH: &str = "@kubernetes";

/// The functions and macros that the crate has, and that behave as the server's.
pub(super) const BUILT_IN: &str = "all bool bytes charAt contains distinct double dyn endsWith exists existsOne \
    exists_one flatten format getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds \
    getMinutes getMonth getSeconds hasValue int join lists.range lowerAscii optFlatMap optMap optional.none optional.of \
    optional.ofNonZeroValue or orValue replace reverse size slice sort sortBy split startsWith string strings.quote \
    substring timestamp transformList trim type uint upperAscii value";

/// Those that the crate lacks, or has in another way.
pub(super) const OURS: &str = "add asApproximateFloat asInteger cidr compareTo containsCIDR containsIP duration family \
    find findAll first format.byte format.date format.datetime format.dns1035Label format.dns1035LabelPrefix \
    format.dns1123Label format.dns1123LabelPrefix format.dns1123Subdomain format.dns1123SubdomainPrefix \
    format.labelValue format.named format.qualifiedName format.uri format.uuid getEscapedPath getHost getHostname getPort \
    getQuery getScheme indexOf ip ip.isCanonical isCIDR isGlobalUnicast isGreaterThan isIP isInteger isLessThan \
    isLinkLocalMulticast isLinkLocalUnicast isLoopback isQuantity isSemver isSorted isURL isUnspecified last \
    lastIndexOf major masked matches max min minor patch prefixLength quantity semver sets.contains sets.equivalent \
    sets.intersects sign sub sum url validate";

/// Those of the server that cannot be evaluated here.
pub(super) const LACKING: &str = "optional.unwrap transformMap transformMapEntry unwrapOpt";

/// Those above that 1.34 evaluates, and does not yet let a new rule call.
pub(super) const NEWER: &str = "distinct flatten lists.range reverse slice sort sortBy";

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

/// The expressions directly within one.
pub(in crate::validation) fn parts_of(expression: &mut Expr) -> Vec<&mut IdedExpr> {
    let entries = match expression {
        Expr::Select(select) => return vec![&mut select.operand],
        Expr::Call(call) => {
            return call
                .target
                .as_deref_mut()
                .into_iter()
                .chain(&mut call.args)
                .collect();
        }
        Expr::List(list) => return list.elements.iter_mut().collect(),
        Expr::Comprehension(each) => {
            return vec![
                &mut each.iter_range,
                &mut each.accu_init,
                &mut each.loop_cond,
                &mut each.loop_step,
                &mut each.result,
            ];
        }
        Expr::Map(map) => &mut map.entries,
        _ => return Vec::new(),
    };
    let mut parts = Vec::new();
    for entry in entries {
        if let EntryExpr::MapEntry(entry) = &mut entry.expr {
            parts.extend([&mut entry.key, &mut entry.value]);
        }
    }
    parts
}

/// A property's name as a rule has to spell it.
pub(in crate::validation) fn escape(name: &str) -> String {
    name.replace("__", "__underscores__")
        .replace('.', "__dot__")
        .replace('-', "__dash__")
        .replace('/', "__slash__")
}
