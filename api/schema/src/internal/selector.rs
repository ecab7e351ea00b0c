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
                "it has an unsupported whitespace character".into(),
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
    if term.contains(['<', '>']) {
        return Err(LabelsError::Comparison);
    }
    parse_term(term).map_err(|problem| LabelsError::Invalid(term.into(), problem))
}

fn parse_term(term: &str) -> Result<Expression, String> {
    if let Some((start, list)) = term.split_once('(') {
        let list = list.trim_end().strip_suffix(')').ok_or("expected )")?;
        let words: Vec<_> = start.split_whitespace().collect();
        return match words[..] {
            [key, "in"] => Ok(Expression::In(
                label_key(key)?,
                label_values(list.split(','))?,
            )),
            [key, "notin"] => Ok(Expression::NotIn(
                label_key(key)?,
                label_values(list.split(','))?,
            )),
            _ => Err("expected in or notin".into()),
        };
    }
    if let Some((key, value, is_negated)) = parse_equality(term) {
        let key = label_key(key)?;
        let values = label_values([value])?;
        return Ok(if is_negated {
            Expression::NotIn(key, values)
        } else {
            Expression::In(key, values)
        });
    }
    match term.trim().strip_prefix('!') {
        Some(key) => Ok(Expression::DoesNotExist(label_key(key)?)),
        None => Ok(Expression::Exists(label_key(term)?)),
    }
}

fn label_key(text: &str) -> Result<String, String> {
    let key = text.trim();
    names::check_label_key(key).map_err(|error| error.to_string())?;
    Ok(key.into())
}

fn label_values<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<BTreeSet<String>, String> {
    let values: BTreeSet<String> = texts.into_iter().map(|text| text.trim().into()).collect();
    for value in &values {
        names::check_label_value(value).map_err(|error| error.to_string())?;
    }
    Ok(values)
}

/// Splits at the commas that are neither in parentheses nor escaped.
pub fn terms(selector: &str) -> Vec<&str> {
    if selector.trim().is_empty() {
        return Vec::new();
    }
    let mut is_in_list = false;
    let mut is_escaped = false;
    let mut terms = Vec::new();
    let mut start = 0;
    for (at, character) in selector.char_indices() {
        match character {
            '(' => is_in_list = true,
            ')' => is_in_list = false,
            ',' if !is_in_list && !is_escaped => {
                terms.push(&selector[start..at]);
                start = at + 1;
            }
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    terms.push(&selector[start..]);
    terms
}

/// The two sides of `=`, `==` or `!=`, and whether the operator is `!=`.
pub fn parse_equality(term: &str) -> Option<(&str, &str, bool)> {
    let (left, right) = term.split_once('=')?;
    Some(match left.strip_suffix('!') {
        Some(left) => (left, right, true),
        None => (left, right.strip_prefix('=').unwrap_or(right), false),
    })
}
