//! Comparing, merging and pruning values by their separately owned parts.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    set::{FieldSet, Path, has_descendant, with_step},
    shape::{Part, Shape, assemble},
};

#[derive(Default)]
pub(crate) struct Changes {
    /// Added or modified.
    pub changed: FieldSet,
    pub removed: FieldSet,
}

pub(crate) fn compare(
    shape: Shape,
    old: Option<&Value>,
    new: Option<&Value>,
    path: &mut Path,
    changes: &mut Changes,
) {
    if old == new {
        return;
    }
    let old_parts = old.and_then(|value| shape.parts(value));
    let new_parts = new.and_then(|value| shape.parts(value));
    // A null counts as an empty container.
    let old_is_container = old_parts.is_some() || old.is_some_and(Value::is_null);
    let new_is_container = new_parts.is_some() || new.is_some_and(Value::is_null);
    let differs_only_within = old_is_container
        && new_is_container
        && (has_parts(old_parts.as_deref()) || has_parts(new_parts.as_deref()));
    if new.is_none() {
        changes.removed.insert(path.clone());
    } else if !differs_only_within {
        changes.changed.insert(path.clone());
    }
    let mut by_step = BTreeMap::new();
    for part in old_parts.into_iter().flatten() {
        let versions = by_step
            .entry(part.step)
            .or_insert(OldAndNew::new(part.shape));
        versions.old.push(part.value);
    }
    for part in new_parts.into_iter().flatten() {
        let versions = by_step
            .entry(part.step)
            .or_insert(OldAndNew::new(part.shape));
        versions.new.push(part.value);
    }
    for (step, OldAndNew { shape, old, new }) in by_step {
        with_step(path, step, |path| {
            compare_repeats(shape, &old, &new, path, changes)
        });
    }
}

/// The values that one step leads to. There are several if a list repeats a key.
struct OldAndNew<'s, 'v> {
    shape: Shape<'s>,
    old: Vec<&'v Value>,
    new: Vec<&'v Value>,
}

impl<'s> OldAndNew<'s, '_> {
    fn new(shape: Shape<'s>) -> Self {
        Self {
            shape,
            old: Vec::new(),
            new: Vec::new(),
        }
    }
}

fn has_parts(parts: Option<&[Part]>) -> bool {
    parts.is_some_and(|parts| !parts.is_empty())
}

fn single<'v>(values: &[&'v Value]) -> Option<&'v Value> {
    match values {
        [only] => Some(only),
        _ => None,
    }
}

/// Compares all list items that have one key. An update may repeat a key, and those items count as one value.
fn compare_repeats(
    shape: Shape,
    old: &[&Value],
    new: &[&Value],
    path: &mut Path,
    changes: &mut Changes,
) {
    compare(shape, single(old), single(new), path, changes);
    if new.len() > 1 && old != new {
        changes.changed.insert(path.clone());
    } else if old.len() > 1 && new.is_empty() {
        changes.removed.insert(path.clone());
    }
}

/// The paths that applying this value claims.
pub(crate) fn claimed(shape: Shape, value: &Value, path: &mut Path, set: &mut FieldSet) {
    for Part {
        step,
        shape,
        value,
        is_declared,
    } in shape.parts(value).into_iter().flatten()
    {
        with_step(path, step, |path| {
            let is_empty_map = value.as_object().is_some_and(|map| map.is_empty());
            if !is_declared || is_empty_map || shape.parts(value).is_none() {
                set.insert(path.clone());
            }
            claimed(shape, value, path, set);
        });
    }
}

/// Merges `applied` into `live`. Applied list items keep their order, and the others keep their place
/// ahead of the applied item that followed them.
pub(crate) fn merge(shape: Shape, live: &Value, applied: &Value) -> Value {
    let (old, new) = match (shape.parts(live), shape.parts(applied)) {
        (Some(old), Some(new)) if live.is_array() == applied.is_array() => (old, new),
        (Some(old), None) if applied.is_null() && !old.is_empty() => return live.clone(),
        _ => return applied.clone(),
    };
    let mut merged = Vec::new();
    let mut rest = old.as_slice();
    for (index, part) in new.iter().enumerate() {
        // First come the live parts that lie ahead of the next part that both sides have.
        let next_shared = new[index..]
            .iter()
            .find(|part| position(&old, &part.step).is_some());
        let end = next_shared
            .and_then(|shared| position(rest, &shared.step))
            .unwrap_or(rest.len());
        merged.extend(not_applied(&rest[..end], &new));
        rest = &rest[end..];

        let value = match position(&old, &part.step) {
            Some(at) => merge(part.shape, old[at].value, part.value),
            None => part.value.clone(),
        };
        merged.push((part.step.clone(), value));
    }
    merged.extend(not_applied(rest, &new));
    assemble(applied, merged)
}

fn position(parts: &[Part], step: &str) -> Option<usize> {
    parts.iter().position(|part| part.step == step)
}

/// The step and value of each live part that is not among the applied ones.
fn not_applied(live: &[Part], applied: &[Part]) -> Vec<(String, Value)> {
    live.iter()
        .filter(|part| position(applied, &part.step).is_none())
        .map(|part| (part.step.clone(), part.value.clone()))
        .collect()
}

/// Removes what a manager used to apply and nobody owns now. A declared field counts as owned when
/// anything below it is. As on the server, a container that this empties becomes `null`.
pub(crate) fn prune(
    shape: Shape,
    value: &Value,
    before: &FieldSet,
    owned: &FieldSet,
    path: &mut Path,
) -> Value {
    let parts = shape.parts(value).unwrap_or_default();
    if parts.is_empty() || !has_descendant(before, path) {
        return value.clone();
    }
    let mut kept = Vec::new();
    for part in parts {
        path.push(part.step.clone());
        if !covers(before, path, &part) || covers(owned, path, &part) {
            kept.push((
                part.step,
                prune(part.shape, part.value, before, owned, path),
            ));
        }
        path.pop();
    }
    if kept.is_empty() {
        return Value::Null;
    }
    assemble(value, kept)
}

/// Whether the set owns the part, which is at `path`.
fn covers(set: &FieldSet, path: &Path, part: &Part) -> bool {
    set.contains(path) || (part.is_declared && has_descendant(set, path))
}

/// The parts of a value that these fields name.
pub(crate) fn keep(shape: Shape, value: &Value, fields: &FieldSet, path: &mut Path) -> Value {
    let Some(parts) = shape.parts(value) else {
        return value.clone();
    };
    let mut kept = Vec::new();
    for part in parts {
        path.push(part.step.clone());
        if fields.contains(path) || has_descendant(fields, path) {
            kept.push((part.step, keep(part.shape, part.value, fields, path)));
        }
        path.pop();
    }
    assemble(value, kept)
}
