//! Sets of field paths.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fields_v1::{Fields, ITSELF, Step};

/// The [FieldsV1 key](Step::to_key) of each step.
pub(crate) type Path = Vec<String>;
pub(crate) type FieldSet = BTreeSet<Path>;

pub(crate) fn decode(fields: &Value) -> FieldSet {
    fn walk(fields: Fields, path: &mut Path, set: &mut FieldSet) {
        if !path.is_empty() && (fields.is_leaf() || fields.0.get(ITSELF).is_some()) {
            set.insert(path.clone());
        }
        for (step, child) in fields.children() {
            with_step(path, step.into(), |path| walk(child, path, set));
        }
    }
    let mut set = FieldSet::new();
    walk(Fields(fields), &mut Path::new(), &mut set);
    set
}

pub(crate) fn encode(set: &FieldSet) -> Value {
    let mut root = json!({});
    for path in set {
        let node = path.iter().fold(&mut root, |node, step| &mut node[step]);
        *node = if has_descendant(set, path) {
            json!({ ITSELF: {} })
        } else {
            json!({})
        };
    }
    root
}

/// Whether the set has a path that goes on from this one.
pub(crate) fn has_descendant(set: &FieldSet, path: &Path) -> bool {
    use std::ops::Bound::{Excluded, Unbounded};
    set.range::<Path, _>((Excluded(path), Unbounded))
        .next()
        .is_some_and(|next| next.starts_with(path))
}

/// Runs `visit` with one more step on the path.
pub(crate) fn with_step<T>(path: &mut Path, step: String, visit: impl FnOnce(&mut Path) -> T) -> T {
    path.push(step);
    let result = visit(path);
    path.pop();
    result
}

/// The path as the server writes it in a conflict: `.status.conditions[type="Ready"].reason`.
pub(crate) fn describe(path: &Path) -> String {
    let describe_step = |step: &String| match Step::parse(step) {
        Some(Step::Field(name)) => format!(".{name}"),
        Some(Step::Keyed(keys)) => {
            let pairs: Vec<_> = keys
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .collect();
            format!("[{}]", pairs.join(","))
        }
        Some(Step::Item(item)) => format!("[={item}]"),
        None => step.clone(),
    };
    path.iter().map(describe_step).collect()
}
