//! Kubernetes' functions on strings, lists and sets.

use std::{cell::RefCell, cmp::Ordering, collections::HashMap};

use cel::{
    ExecutionError,
    Value::{self, Duration, Float, Int, List, Map, String as Text},
    extractors::Arguments,
};
use chrono::TimeDelta;
use regex::Regex;

use super::{
    network,
    objects::{self, optional},
};
use crate::validation::{formats::duration, pattern};

/// How many compiled patterns each thread keeps.
const KEPT_PATTERNS: usize = 256;

pub(super) fn dispatch(Arguments(arguments): Arguments) -> Result<Value, ExecutionError> {
    let [Text(name), arguments @ ..] = arguments.as_slice() else {
        return Err(ExecutionError::MissingArgumentOrTarget);
    };
    let answer = of_text(name, arguments)
        .or_else(|| of_lists(name, arguments))
        .or_else(|| network::call(name, arguments))
        .or_else(|| objects::call(name, arguments));
    answer.ok_or_else(|| ExecutionError::function_error(name, "it has no result for this value"))
}

fn of_text(name: &str, arguments: &[Value]) -> Option<Value> {
    let find_all = |text: &str, pattern: &str, most: i64| {
        let most = usize::try_from(most).unwrap_or(usize::MAX);
        with_pattern(pattern, |regex| {
            regex
                .find_iter(text)
                .take(most)
                .map(|it| it.as_str())
                .collect::<Vec<_>>()
                .into()
        })
    };
    match (name, arguments) {
        ("matches", [Text(text), Text(pattern)]) => {
            with_pattern(pattern, |regex| regex.is_match(text).into())
        }
        ("find", [Text(text), Text(pattern)]) => with_pattern(pattern, |regex| {
            regex.find(text).map_or("", |it| it.as_str()).into()
        }),
        ("findAll", [Text(text), Text(pattern)]) => find_all(text, pattern, -1),
        ("findAll", [Text(text), Text(pattern), Int(most)]) => find_all(text, pattern, *most),
        ("duration", [Text(text)]) => {
            Some(Duration(TimeDelta::nanoseconds(duration::strict(text)?)))
        }
        ("duration", [already @ Duration(_)]) => Some(already.clone()),
        ("indexOf" | "lastIndexOf", [Text(text), Text(part), offset @ ..]) => {
            let starts: Vec<_> = text
                .char_indices()
                .map(|(start, _)| start)
                .chain([text.len()])
                .collect();
            let offset = match offset {
                [Int(offset)] => Some(usize::try_from(*offset).ok()?),
                _ => None,
            };
            let mut found =
                (0..starts.len()).filter(|index| text[starts[*index]..].starts_with(part.as_str()));
            Some(index(if name == "indexOf" {
                found.find(|index| offset.is_none_or(|offset| *index >= offset))
            } else {
                found.rfind(|index| offset.is_none_or(|offset| *index <= offset))
            }))
        }
        _ => None,
    }
}

fn with_pattern(pattern: &str, answer: impl FnOnce(&Regex) -> Value) -> Option<Value> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            if compiled.len() == KEPT_PATTERNS {
                compiled.clear();
            }
            compiled.insert(pattern.into(), pattern::compile(pattern).ok()?);
        }
        compiled.get(pattern).map(answer)
    })
}

fn of_lists(name: &str, arguments: &[Value]) -> Option<Value> {
    let has_all = |all: &[Value], some: &[Value]| some.iter().all(|item| all.contains(item));
    let by_order = |a: &&Value, b: &&Value| a.partial_cmp(b).unwrap_or(Ordering::Equal);
    Some(match (name, arguments) {
        ("@pairs", [List(items)]) => (0..)
            .zip(items.iter())
            .map(|(at, item)| vec![Int(at), item.clone()])
            .collect::<Vec<_>>()
            .into(),
        ("@pairs", [Map(map)]) => map
            .map
            .iter()
            .map(|(key, value)| vec![key.into(), value.clone()])
            .collect::<Vec<_>>()
            .into(),
        ("first", [List(items)]) => optional(items.first().cloned()),
        ("last", [List(items)]) => optional(items.last().cloned()),
        ("indexOf", [List(items), wanted]) => index(items.iter().position(|item| item == wanted)),
        ("lastIndexOf", [List(items), wanted]) => {
            index(items.iter().rposition(|item| item == wanted))
        }
        ("isSorted", [List(items)]) => items.is_sorted().into(),
        ("min", [List(items)]) => items.iter().min_by(by_order)?.clone(),
        ("max", [List(items)]) => items.iter().max_by(by_order)?.clone(),
        ("sum", [List(items)]) => match items.split_first() {
            Some((first, others)) => others.iter().try_fold(first.clone(), add)?,
            None => Int(0),
        },
        ("sets.contains", [List(a), List(b)]) => has_all(a, b).into(),
        ("sets.equivalent", [List(a), List(b)]) => (has_all(a, b) && has_all(b, a)).into(),
        ("sets.intersects", [List(a), List(b)]) => a.iter().any(|item| b.contains(item)).into(),
        _ => return None,
    })
}

fn add(a: Value, b: &Value) -> Option<Value> {
    Some(match (a, b) {
        (Int(a), Int(b)) => Int(a.checked_add(*b)?),
        (Value::UInt(a), Value::UInt(b)) => Value::UInt(a.checked_add(*b)?),
        (Float(a), Float(b)) => Float(a + b),
        (Duration(a), Duration(b)) => Duration(a.checked_add(b)?),
        _ => return None,
    })
}

fn index(found: Option<usize>) -> Value {
    Int(found.and_then(|index| index.try_into().ok()).unwrap_or(-1))
}
