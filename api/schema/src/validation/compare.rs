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
        let is_scalar = |key| {
            matches!(
                item[key],
                Value::Bool(_) | Value::Number(_) | Value::String(_)
            )
        };
        let has_keys = matches!(&list.list, ListType::Map(keys) if keys.iter().all(is_scalar));
        if by_key.is_empty() || !has_keys {
            None
        } else {
            by_key.get(&identity(list, item)).copied()
        }
    }
}

/// Whether an update leaves the value alone, and so is forgiven its faults. A member that has no schema
/// always counts as changed.
pub(super) fn is_unchanged(node: &Node, new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            let same = |(name, new): (&String, &Value)| {
                node.member(name)
                    .zip(old.get(name))
                    .is_some_and(|(schema, old)| is_unchanged(schema, new, old))
            };
            new.len() == old.len() && new.iter().all(same)
        }
        (Value::Array(items), Value::Array(old_items)) if matches!(node.list, ListType::Map(_)) => {
            let counterpart = pair_items(node, Some(old));
            let same = |new| {
                node.items
                    .as_ref()
                    .zip(counterpart(new))
                    .is_some_and(|(s, old)| is_unchanged(s, new, old))
            };
            items.len() == old_items.len() && items.iter().all(same)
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
                let positions: HashMap<_, _> = new
                    .iter()
                    .map(|item| identity(node, item))
                    .zip(0_usize..)
                    .collect();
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
