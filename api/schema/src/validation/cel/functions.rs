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
const MAX_CACHED_PATTERNS: usize = 256;

/// Calls the function that the first argument names. Each group of functions gives `None` for a call that is not its own.
pub(super) fn dispatch(Arguments(arguments): Arguments) -> Result<Value, ExecutionError> {
    let [Text(name), arguments @ ..] = arguments.as_slice() else {
        return Err(ExecutionError::MissingArgumentOrTarget);
    };
    let answer = call_on_string(name, arguments)
        .or_else(|| call_on_list(name, arguments))
        .or_else(|| network::call(name, arguments))
        .or_else(|| objects::call(name, arguments));
    answer.ok_or_else(|| ExecutionError::function_error(name, "it has no result for this value"))
}

fn call_on_string(name: &str, arguments: &[Value]) -> Option<Value> {
    match (name, arguments) {
        ("matches", [Text(text), Text(pattern)]) => {
            with_pattern(pattern, |regex| regex.is_match(text).into())
        }
        ("find", [Text(text), Text(pattern)]) => with_pattern(pattern, |regex| {
            regex.find(text).map_or("", |it| it.as_str()).into()
        }),
        ("findAll", [Text(text), Text(pattern)]) => find_all(text, pattern, -1),
        ("findAll", [Text(text), Text(pattern), Int(limit)]) => find_all(text, pattern, *limit),
        ("duration", [Text(text)]) => {
            Some(Duration(TimeDelta::nanoseconds(duration::strict(text)?)))
        }
        ("duration", [already @ Duration(_)]) => Some(already.clone()),
        ("indexOf" | "lastIndexOf", [Text(text), Text(part), offset @ ..]) => {
            let offset = match offset {
                [Int(offset)] => Some(usize::try_from(*offset).ok()?),
                _ => None,
            };
            let mut positions = char_positions(text, part);
            let found = if name == "indexOf" {
                positions.find(|position| offset.is_none_or(|offset| *position >= offset))
            } else {
                positions.rfind(|position| offset.is_none_or(|offset| *position <= offset))
            };
            Some(index(found))
        }
        _ => None,
    }
}

/// Each position at which `part` starts in `text`. CEL counts characters, not bytes.
fn char_positions(text: &str, part: &str) -> impl DoubleEndedIterator<Item = usize> {
    let mut starts: Vec<_> = text.char_indices().map(|(start, _)| start).collect();
    starts.push(text.len());
    (0..starts.len()).filter(move |position| text[starts[*position]..].starts_with(part))
}

/// A negative `limit` means no limit.
fn find_all(text: &str, pattern: &str, limit: i64) -> Option<Value> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    with_pattern(pattern, |regex| {
        let matches = regex.find_iter(text).take(limit);
        let texts: Vec<_> = matches.map(|found| found.as_str()).collect();
        texts.into()
    })
}

fn with_pattern(pattern: &str, answer: impl FnOnce(&Regex) -> Value) -> Option<Value> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            if compiled.len() == MAX_CACHED_PATTERNS {
                compiled.clear();
            }
            compiled.insert(pattern.into(), pattern::compile(pattern).ok()?);
        }
        compiled.get(pattern).map(answer)
    })
}

fn call_on_list(name: &str, arguments: &[Value]) -> Option<Value> {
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

fn has_all(list: &[Value], wanted: &[Value]) -> bool {
    wanted.iter().all(|item| list.contains(item))
}

fn by_order(a: &&Value, b: &&Value) -> Ordering {
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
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
