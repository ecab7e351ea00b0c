//! Pairing the parts of a new value with those of the old one, as the server does.

use std::collections::HashMap;

use serde_json::Value;

use super::schema::{ListType, Node};

/// What makes an item of a set or a map list the same item. `None` in an atomic list.
pub(super) fn identity(list: &Node, item: &Value) -> Option<Value> {
    match &list.list {
        ListType::Atomic => None,
        ListType::Set => Some(item.clone()),
        ListType::Map(keys) => Some(
            keys.iter()
                .filter_map(|key| Some((key, item.get(key)?.clone())))
                .collect(),
        ),
    }
}

/// Finds the old counterpart of a new item. Only an item of a map list whose keys are all scalars has one.
pub(super) fn pair_items<'a>(
    list: &'a Node,
    old: Option<&'a Value>,
) -> impl Fn(&Value) -> Option<&'a Value> {
    let old_items = match (&list.list, old) {
        (ListType::Map(_), Some(Value::Array(items))) => items.as_slice(),
        _ => &[],
    };
    // In reverse, so that the first of any duplicates wins.
    let by_key: HashMap<_, _> = old_items
        .iter()
        .rev()
        .map(|item| (identity(list, item), item))
        .collect();
    move |item| {
        if by_key.is_empty() || !has_scalar_keys(list, item) {
            return None;
        }
        by_key.get(&identity(list, item)).copied()
    }
}

fn has_scalar_keys(list: &Node, item: &Value) -> bool {
    let ListType::Map(keys) = &list.list else {
        return false;
    };
    keys.iter().all(|key| {
        matches!(
            item[key],
            Value::Bool(_) | Value::Number(_) | Value::String(_)
        )
    })
}

/// Whether an update leaves the value unchanged, so that ratcheting accepts it. A member that has no schema
/// always counts as changed.
pub(super) fn is_unchanged(node: &Node, new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            new.len() == old.len()
                && new
                    .iter()
                    .all(|(name, new)| match (node.member(name), old.get(name)) {
                        (Some(schema), Some(old)) => is_unchanged(schema, new, old),
                        _ => false,
                    })
        }
        (Value::Array(items), Value::Array(old_items)) if matches!(node.list, ListType::Map(_)) => {
            let counterpart = pair_items(node, Some(old));
            items.len() == old_items.len()
                && items
                    .iter()
                    .all(|new| match (&node.items, counterpart(new)) {
                        (Some(schema), Some(old)) => is_unchanged(schema, new, old),
                        _ => false,
                    })
        }
        _ => new == old,
    }
}

/// Gives each set and map list in `old` the order that it has in `new`. The server's CEL compares such
/// lists without regard to order, and the cel crate's does not.
pub(super) fn align(node: &Node, new: &Value, old: &mut Value) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            for (name, old) in old {
                if let Some(schema) = node.member(name)
                    && let Some(new) = new.get(name)
                {
                    align(schema, new, old);
                }
            }
        }
        (Value::Array(new), Value::Array(old)) => {
            if !matches!(node.list, ListType::Atomic) {
                let mut positions = HashMap::new();
                for (position, item) in new.iter().enumerate() {
                    positions.insert(identity(node, item), position);
                }
                old.sort_by_cached_key(|item| {
                    positions
                        .get(&identity(node, item))
                        .copied()
                        .unwrap_or(usize::MAX)
                });
            }
            let Some(schema) = &node.items else { return };
            for (new, old) in new.iter().zip(old) {
                align(schema, new, old);
            }
        }
        _ => {}
    }
}
