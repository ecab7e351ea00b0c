//! Which objects a list or a watch is about.

use provreq_schema::names;
use serde_json::Value;

use super::{Context, Refusal, builtin::Selectable, status};
use crate::fake::text;

pub(super) struct Selection {
    /// The start of every selected key.
    pub prefix: String,
    requirements: Vec<Requirement>,
}

enum Requirement {
    /// With no values, any value does.
    Label {
        key: String,
        values: Option<Vec<String>>,
        is_negated: bool,
    },
    Field {
        pointer: String,
        when_absent: String,
        value: String,
        is_negated: bool,
    },
}

impl Selection {
    pub fn of(context: &Context) -> Result<Self, Refusal> {
        let labels = context.request.option("labelSelector");
        if labels.contains(|c: char| c.is_whitespace() && !" \t\r\n".contains(c)) {
            return Err(status::failure(
                400,
                format!("invalid label selector {labels:?}: it has an odd space"),
            ));
        }
        let labels = terms(labels);
        let fields =
            terms(context.request.option("fieldSelector")).into_iter().filter(|term| !term.is_empty());
        let requirements = labels.into_iter().map(label).chain(fields.map(|term| field(term, context)));
        let prefix =
            context.request.call.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        Ok(Self { prefix, requirements: requirements.collect::<Result<_, _>>()? })
    }

    pub fn is_filtered(&self) -> bool {
        !self.requirements.is_empty()
    }

    pub fn matches(&self, object: &Value) -> bool {
        self.requirements.iter().all(|requirement| match requirement {
            Requirement::Label { key, values, is_negated } => {
                let found = object["metadata"]["labels"].get(key);
                found.is_some_and(|found| {
                    values.as_ref().is_none_or(|all| all.iter().any(|v| v == text(found)))
                }) != *is_negated
            }
            Requirement::Field { pointer, when_absent, value, is_negated } => {
                let found = object
                    .pointer(pointer)
                    .map(|found| found.as_str().map_or_else(|| found.to_string(), Into::into));
                (found.as_ref().unwrap_or(when_absent) == value) != *is_negated
            }
        })
    }
}

/// Splits at the commas that are neither in parentheses nor escaped.
fn terms(selector: &str) -> Vec<&str> {
    if selector.trim().is_empty() {
        return Vec::new();
    }
    let mut is_in_list = false;
    let mut is_escaped = false;
    let is_separator = |c| {
        is_in_list = c == '(' || (is_in_list && c != ')');
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        is_escaped = c == '\\' && !was_escaped;
        c == ',' && !is_in_list && !was_escaped
    };
    selector.split(is_separator).collect()
}

fn label(term: &str) -> Result<Requirement, Refusal> {
    let invalid = |problem: &dyn std::fmt::Display| {
        status::failure(400, format!("invalid label selector {term:?}: {problem}"))
    };
    let (key, values, is_negated) = if term.contains(['<', '>']) {
        return Err(status::unsupported("< and > in label selectors"));
    } else if let Some((start, list)) = term.split_once('(') {
        let list = list.trim_end().strip_suffix(')').ok_or_else(|| invalid(&"expected )"))?;
        match start.split_whitespace().collect::<Vec<_>>()[..] {
            [key, operator @ ("in" | "notin")] => (key, Some(list.split(',').collect()), operator == "notin"),
            _ => return Err(invalid(&"expected in or notin")),
        }
    } else if let Some((key, value, is_negated)) = equation(term) {
        (key, Some(vec![value]), is_negated)
    } else {
        term.trim().strip_prefix('!').map_or((term, None, false), |key| (key, None, true))
    };
    let values: Option<Vec<String>> =
        values.map(|all: Vec<&str>| all.into_iter().map(|value| value.trim().into()).collect());
    names::check_label_key(key.trim()).map_err(|rule| invalid(&rule))?;
    for value in values.iter().flatten() {
        names::check_label_value(value).map_err(|rule| invalid(&rule))?;
    }
    Ok(Requirement::Label { key: key.trim().into(), values, is_negated })
}

fn field(term: &str, context: &Context) -> Result<Requirement, Refusal> {
    let (name, value, is_negated) =
        equation(term).ok_or_else(|| status::failure(400, format!("invalid field selector {term:?}")))?;
    let kind = &context.kind;
    let is_standard = name == "metadata.name" || (name == "metadata.namespace" && kind.spec.is_namespaced);
    let standard = is_standard.then(|| Selectable::parse(name));
    let Some(field) = standard.as_ref().or(kind.version().selectable.iter().find(|field| field.name == name))
    else {
        return Err(status::failure(400, format!("field label not supported: {name}")));
    };
    let value =
        unescaped(value).ok_or_else(|| status::failure(400, format!("invalid field selector {term:?}")))?;
    Ok(Requirement::Field {
        pointer: field.pointer.clone(),
        when_absent: field.when_absent.clone(),
        value,
        is_negated,
    })
}

/// A backslash has to stand before each `\`, `,` and `=`, and before nothing else.
fn unescaped(value: &str) -> Option<String> {
    let mut chars = value.chars();
    let mut plain = String::new();
    while let Some(c) = chars.next() {
        plain.push(match c {
            '\\' => chars.next().filter(|escaped| "\\,=".contains(*escaped))?,
            ',' | '=' => return None,
            _ => c,
        });
    }
    Some(plain)
}

/// The two sides of `=`, `==` or `!=`, and whether it is the last.
fn equation(term: &str) -> Option<(&str, &str, bool)> {
    let (left, right) = term.split_once('=')?;
    Some(match left.strip_suffix('!') {
        Some(left) => (left, right, true),
        None => (left, right.strip_prefix('=').unwrap_or(right), false),
    })
}
