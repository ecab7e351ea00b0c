//! Comparing, merging and pruning values by their separately owned parts.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Shape,
    set::{FieldSet, Path, has_descendant, with_step},
    shape::{Part, assemble},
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
    let [old_parts, new_parts] = [old, new].map(|value| shape.parts(value?));
    let has_parts =
        |parts: &Option<Vec<Part>>| parts.as_ref().is_some_and(|parts| !parts.is_empty());
    let is_container = |value: Option<&Value>, parts: &Option<_>| {
        parts.is_some() || value.is_some_and(Value::is_null)
    };
    let differs_only_within = is_container(old, &old_parts)
        && is_container(new, &new_parts)
        && (has_parts(&old_parts) || has_parts(&new_parts));
    if new.is_none() {
        changes.removed.insert(path.clone());
    } else if !differs_only_within {
        changes.changed.insert(path.clone());
    }
    let mut pairs = BTreeMap::<String, (Shape, [Vec<&Value>; 2])>::new();
    for (side, parts) in [old_parts, new_parts].into_iter().enumerate() {
        for part in parts.into_iter().flatten() {
            pairs
                .entry(part.step)
                .or_insert((part.shape, Default::default()))
                .1[side]
                .push(part.value);
        }
    }
    for (step, (shape, [old, new])) in pairs {
        with_step(path, step, |path| {
            compare_repeats(shape, &old, &new, path, changes)
        });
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
    let [single_old, single_new] =
        [old, new].map(|values| values.first().copied().filter(|_| values.len() == 1));
    compare(shape, single_old, single_new, path, changes);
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

/// `applied` laid over `live`. Applied list items keep their order, and the others keep their place
/// ahead of the applied item that followed them.
pub(crate) fn merge(shape: Shape, live: &Value, applied: &Value) -> Value {
    let (old, new) = match (shape.parts(live), shape.parts(applied)) {
        (Some(old), Some(new)) if live.is_array() == applied.is_array() => (old, new),
        (Some(old), None) if applied.is_null() && !old.is_empty() => return live.clone(),
        _ => return applied.clone(),
    };
    let find = |parts: &[Part], step: &str| parts.iter().position(|part| part.step == step);
    let untouched = |parts: &[Part]| -> Vec<_> {
        let parts = parts.iter().filter(|part| find(&new, &part.step).is_none());
        parts
            .map(|part| (part.step.clone(), part.value.clone()))
            .collect()
    };
    let mut merged = Vec::new();
    let mut rest = old.as_slice();
    for (index, part) in new.iter().enumerate() {
        let next_shared = new[index..]
            .iter()
            .find(|part| find(&old, &part.step).is_some());
        let end = next_shared
            .and_then(|shared| find(rest, &shared.step))
            .unwrap_or(rest.len());
        merged.extend(untouched(&rest[..end]));
        rest = &rest[end..];
        let value = find(&old, &part.step).map(|at| merge(part.shape, old[at].value, part.value));
        merged.push((
            part.step.clone(),
            value.unwrap_or_else(|| part.value.clone()),
        ));
    }
    merged.extend(untouched(rest));
    assemble(applied, merged)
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
    let Some(parts) = shape
        .parts(value)
        .filter(|parts| !parts.is_empty() && has_descendant(before, path))
    else {
        return value.clone();
    };
    let kept = parts.into_iter().filter_map(|part| {
        with_step(path, part.step.clone(), |path| {
            let is_in = |set: &FieldSet| {
                set.contains(path) || (part.is_declared && has_descendant(set, path))
            };
            (!is_in(before) || is_in(owned)).then(|| {
                (
                    part.step,
                    prune(part.shape, part.value, before, owned, path),
                )
            })
        })
    });
    match kept.collect::<Vec<_>>() {
        kept if kept.is_empty() => Value::Null,
        kept => assemble(value, kept),
    }
}

/// The parts of a value that these fields name.
pub(crate) fn keep(shape: Shape, value: &Value, fields: &FieldSet, path: &mut Path) -> Value {
    let Some(parts) = shape.parts(value) else {
        return value.clone();
    };
    let kept = parts.into_iter().filter_map(|part| {
        with_step(path, part.step.clone(), |path| {
            (fields.contains(path) || has_descendant(fields, path))
                .then(|| (part.step, keep(part.shape, part.value, fields, path)))
        })
    });
    assemble(value, kept)
}
