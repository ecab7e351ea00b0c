//! Selectors as they are written in a URL or after `kubectl --selector`.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::{Expression, Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::names;

/// A label selector. The default one matches everything.
#[derive(Clone, Debug, Default)]
pub struct Labels(Selector);

/// Why a label selector cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LabelsError {
    /// The server would refuse it.
    #[error("invalid label selector {0:?}: {1}")]
    Invalid(String, String),
    /// It compares numbers.
    #[error("< and > in label selectors are not supported")]
    Comparison,
}

impl Labels {
    /// Reads a selector such as `team=ml,tier notin (a,b)`.
    ///
    /// # Errors
    ///
    /// If it is malformed, or compares numbers.
    pub fn parse(text: &str) -> Result<Self, LabelsError> {
        if text.contains(|c: char| c.is_whitespace() && !" \t\r\n".contains(c)) {
            return Err(LabelsError::Invalid(
                text.into(),
                "it has an odd space".into(),
            ));
        }
        terms(text)
            .into_iter()
            .map(requirement)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.0.selects_all()
    }

    /// Whether an object's labels meet it.
    pub fn matches(&self, object: &Value) -> bool {
        if self.is_empty() {
            return true;
        }
        let labels = BTreeMap::deserialize(&object["metadata"]["labels"]);
        self.0.matches(&labels.unwrap_or_default())
    }
}

fn requirement(term: &str) -> Result<Expression, LabelsError> {
    let invalid =
        |problem: &dyn std::fmt::Display| LabelsError::Invalid(term.into(), problem.to_string());
    let (key, values, is_negated) = if term.contains(['<', '>']) {
        return Err(LabelsError::Comparison);
    } else if let Some((start, list)) = term.split_once('(') {
        let list = list
            .trim_end()
            .strip_suffix(')')
            .ok_or_else(|| invalid(&"expected )"))?;
        match start.split_whitespace().collect::<Vec<_>>()[..] {
            [key, operator @ ("in" | "notin")] => {
                (key, Some(list.split(',').collect()), operator == "notin")
            }
            _ => return Err(invalid(&"expected in or notin")),
        }
    } else if let Some((key, value, is_negated)) = equation(term) {
        (key, Some(vec![value]), is_negated)
    } else {
        term.trim()
            .strip_prefix('!')
            .map_or((term, None, false), |key| (key, None, true))
    };
    let values: Option<BTreeSet<String>> =
        values.map(|all: Vec<&str>| all.into_iter().map(|value| value.trim().into()).collect());
    names::check_label_key(key.trim()).map_err(|rule| invalid(&rule))?;
    for value in values.iter().flatten() {
        names::check_label_value(value).map_err(|rule| invalid(&rule))?;
    }
    let key = key.trim().into();
    Ok(match (values, is_negated) {
        (Some(values), false) => Expression::In(key, values),
        (Some(values), true) => Expression::NotIn(key, values),
        (None, false) => Expression::Exists(key),
        (None, true) => Expression::DoesNotExist(key),
    })
}

/// Splits at the commas that are neither in parentheses nor escaped.
pub fn terms(selector: &str) -> Vec<&str> {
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

/// The two sides of `=`, `==` or `!=`, and whether it is the last.
pub fn equation(term: &str) -> Option<(&str, &str, bool)> {
    let (left, right) = term.split_once('=')?;
    Some(match left.strip_suffix('!') {
        Some(left) => (left, right, true),
        None => (left, right.strip_prefix('=').unwrap_or(right), false),
    })
}
