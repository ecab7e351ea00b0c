//! Sets of field paths.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// Each step is spelt as in FieldsV1: `f:name`, `k:{"type":"Ready"}` or `v:"value"`.
pub(super) type Path = Vec<String>;
pub(super) type FieldSet = BTreeSet<Path>;

pub(super) fn decode(fields: &Value) -> FieldSet {
    fn walk(fields: &Value, path: &mut Path, set: &mut FieldSet) {
        let Some(members) = fields.as_object() else { return };
        if !path.is_empty() && (members.is_empty() || members.contains_key(".")) {
            set.insert(path.clone());
        }
        for (step, child) in members.iter().filter(|(step, _)| *step != ".") {
            below(path, step.clone(), |path| walk(child, path, set));
        }
    }
    let mut set = FieldSet::new();
    walk(fields, &mut Path::new(), &mut set);
    set
}

pub(super) fn encode(set: &FieldSet) -> Value {
    let mut root = json!({});
    for path in set {
        let node = path.iter().fold(&mut root, |node, step| &mut node[step]);
        *node = if has_below(set, path) { json!({ ".": {} }) } else { json!({}) };
    }
    root
}

/// Whether the set has a path that goes on from this one.
pub(super) fn has_below(set: &FieldSet, path: &Path) -> bool {
    use std::ops::Bound::{Excluded, Unbounded};
    set.range::<Path, _>((Excluded(path), Unbounded)).next().is_some_and(|next| next.starts_with(path))
}

/// Runs `visit` with one more step on the path.
pub(super) fn below<T>(path: &mut Path, step: String, visit: impl FnOnce(&mut Path) -> T) -> T {
    path.push(step);
    let result = visit(path);
    path.pop();
    result
}

/// The path as the server writes it in a conflict: `.status.conditions[type="Ready"].reason`.
pub(super) fn describe(path: &Path) -> String {
    let describe_step = |step: &String| match step.split_at_checked(2) {
        Some(("f:", name)) => format!(".{name}"),
        Some(("k:", key)) => {
            let key: serde_json::Map<_, _> = serde_json::from_str(key).unwrap_or_default();
            format!(
                "[{}]",
                key.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",")
            )
        }
        Some((_, value)) => format!("[={value}]"),
        None => step.clone(),
    };
    path.iter().map(describe_step).collect()
}
