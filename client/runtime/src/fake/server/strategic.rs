//! Strategic merge patch, which built-in kinds take.

use std::{collections::HashSet, mem::discriminant};

use serde_json::{Map, Value};

use super::status::{self, ApiError};
use crate::json::{items, text};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";
const SET_ORDER: &str = "$setElementOrder/";

/// `live` with the patch merged in, or what is wrong with the patch.
pub(super) fn merge(schema: &Value, live: &Value, patch: &Value) -> Result<Value, ApiError> {
    match patch {
        Value::Object(patch) => merge_object(schema, live, patch),
        Value::Array(patch) if text(&schema["x-kubernetes-patch-strategy"]).contains("merge") => {
            List(schema).merge(items(live), patch).map(Into::into)
        }
        other => Ok(other.clone()),
    }
}

fn merge_object(
    schema: &Value,
    live: &Value,
    patch: &Map<String, Value>,
) -> Result<Value, ApiError> {
    let mut merged = match patch.get(DIRECTIVE).map(text) {
        Some("delete") => return Ok(Map::new().into()),
        Some("replace") => Map::new(),
        Some(other) => return Err(status::unclassified(format!("{other:?} is no patch type"))),
        None if schema["x-kubernetes-patch-strategy"] == "replace" => Map::new(),
        None => live.as_object().cloned().unwrap_or_default(),
    };
    if !patch.contains_key(DIRECTIVE) {
        check_directives(schema, live, patch)?;
    }
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        merged.retain(|name, _| items(retained).iter().any(|kept| kept == name));
    }
    for (name, value) in patch.iter().filter(|(name, _)| !is_directive(name)) {
        let schema = schema["properties"]
            .get(name)
            .unwrap_or(&schema["additionalProperties"]);
        let new = match merged.remove(name) {
            _ if value.is_null() => None,
            Some(old) => Some(merge(schema, &old, value)?),
            None => without_directives(value),
        };
        merged.extend(new.map(|new| (name.clone(), new)));
    }
    for (directive, value) in patch {
        if let Some(name) = directive.strip_prefix(DELETE_FROM)
            && let Some(Value::Array(list)) = merged.get_mut(name)
        {
            list.retain(|item| !items(value).contains(item));
        }
        if let Some(name) = directive.strip_prefix(SET_ORDER)
            && let Some(Value::Array(list)) = merged.get_mut(name)
        {
            *list = List(&schema["properties"][name]).in_order(
                std::mem::take(list),
                items(value),
                items(&live[name]),
            );
        }
    }
    Ok(merged.into())
}

fn check_directives(
    schema: &Value,
    live: &Value,
    patch: &Map<String, Value>,
) -> Result<(), ApiError> {
    let malformed = |problem: String| Err(status::failure(400, problem));
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        let is_lost = |(name, value): &(&String, &Value)| {
            !value.is_null()
                && !is_directive(name)
                && !items(retained).iter().any(|kept| kept == *name)
        };
        if !retained.is_array() || !items(retained).iter().all(is_scalar) {
            return malformed(format!("{RETAIN_KEYS} must be a list of names"));
        } else if let Some((name, _)) = patch.iter().find(is_lost) {
            return malformed(format!(
                "{RETAIN_KEYS} omits {name:?}, which the patch sets"
            ));
        }
    }
    for (directive, value) in patch {
        if [DELETE_FROM, SET_ORDER].iter().any(|start| {
            directive.starts_with(start.trim_end_matches('/')) && !directive.starts_with(start)
        }) {
            return malformed(format!("{directive} names no field"));
        }
        check_list_directive(schema, live, patch, directive, value)
            .map_err(|problem| status::unclassified(format!("{directive} {problem}")))?;
    }
    Ok(())
}

/// Checks one member of a patch, if it is a `$setElementOrder` or a `$deleteFromPrimitiveList`.
fn check_list_directive(
    schema: &Value,
    live: &Value,
    patch: &Map<String, Value>,
    directive: &str,
    value: &Value,
) -> Result<(), &'static str> {
    if let Some(name) = directive.strip_prefix(SET_ORDER) {
        if let Some(properties) = schema.get("properties")
            && properties.get(name).is_none()
        {
            return Err("is for no list of this type");
        }
        return List(&schema["properties"][name]).check_order(
            value,
            live.get(name),
            patch.get(name),
        );
    }
    if let Some(name) = directive.strip_prefix(DELETE_FROM)
        && has_several_types(items(&live[name]).iter().chain(items(value)))
    {
        return Err("has an item of another type than the list's");
    }
    Ok(())
}

fn is_scalar(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

fn has_several_types<'a>(values: impl Iterator<Item = &'a Value>) -> bool {
    values.map(discriminant).collect::<HashSet<_>>().len() > 1
}

/// Where there is nothing to patch, the server drops each map that has a directive, with all that is in it.
fn without_directives(value: &Value) -> Option<Value> {
    match value {
        Value::Object(members) if members.contains_key(DIRECTIVE) => None,
        Value::Object(members) => {
            let members = members.iter().filter(|(name, _)| !is_directive(name));
            Some(
                members
                    .filter_map(|(name, member)| Some((name, without_directives(member)?)))
                    .collect(),
            )
        }
        Value::Array(items) => Some(items.iter().filter_map(without_directives).collect()),
        other => Some(other.clone()),
    }
}

/// A new list item is taken as it is, so the directives in it are only unknown fields.
fn as_plain_data(value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            let members = members.iter().filter(|(name, _)| !is_directive(name));
            members
                .map(|(name, member)| (name, as_plain_data(member)))
                .collect()
        }
        Value::Array(items) => items.iter().map(as_plain_data).collect(),
        other => other.clone(),
    }
}

fn is_directive(name: &str) -> bool {
    [DIRECTIVE, RETAIN_KEYS, DELETE_FROM, SET_ORDER]
        .iter()
        .any(|directive| name.starts_with(directive))
}

/// The schema of a list that merges.
struct List<'a>(&'a Value);

impl List<'_> {
    /// An item's merge key, or a scalar item itself.
    fn identity<'v>(&self, item: &'v Value) -> &'v Value {
        self.0["x-kubernetes-patch-merge-key"]
            .as_str()
            .map_or(item, |key| &item[key])
    }

    fn position(&self, list: &[Value], item: &Value) -> Option<usize> {
        list.iter()
            .position(|other| self.identity(other) == self.identity(item))
    }

    fn check_order(
        &self,
        order: &Value,
        live: Option<&Value>,
        patch: Option<&Value>,
    ) -> Result<(), &'static str> {
        if [Some(order), live, patch]
            .into_iter()
            .flatten()
            .any(|list| !list.is_array())
        {
            return Err("must be a list, and be for one");
        }
        let order = items(order);
        let has_unusable_key = order.iter().any(|item| {
            let key = self.identity(item);
            key.is_null() || !is_scalar(key)
        });
        if has_unusable_key && (live.is_some() || patch.is_some()) {
            return Err("has an item that names none of the list's");
        }
        if order.is_empty() {
            return Ok(());
        }
        // The patch's items have to be a subsequence of the order.
        let mut rest = order;
        for item in patch.map(items).unwrap_or_default() {
            if item.get(DIRECTIVE).is_some() {
                continue;
            }
            let Some(index) = self.position(rest, item) else {
                return Err("must have the patch's items, in their order");
            };
            rest = &rest[index + 1..];
        }
        Ok(())
    }

    fn merge(&self, live: &[Value], patch: &[Value]) -> Result<Vec<Value>, ApiError> {
        let (directives, given): (Vec<_>, Vec<_>) = patch
            .iter()
            .cloned()
            .partition(|item| item.get(DIRECTIVE).is_some());
        let mut merged = live.to_vec();
        for directive in &directives {
            match text(&directive[DIRECTIVE]) {
                "replace" => merged.clear(),
                "delete" if !self.identity(directive).is_null() => {
                    merged.retain(|item| self.identity(item) != self.identity(directive));
                }
                other => {
                    return Err(status::unclassified(format!(
                        "{directive} cannot be used as {other:?} in a list"
                    )));
                }
            }
        }
        if merged.iter().all(|item| !item.is_object()) {
            let mut seen = HashSet::new();
            merged.retain(|item| seen.insert(item.clone()));
        }
        let kept = merged.clone();
        for item in &given {
            if self.identity(item).is_null() {
                return Err(status::unclassified(format!(
                    "{item} lacks the list's merge key"
                )));
            }
            match self.position(&merged, item) {
                Some(at) => merged[at] = merge(&self.0["items"], &merged[at], item)?,
                None => merged.push(as_plain_data(item)),
            }
        }
        Ok(self.in_order(merged, &given, &kept))
    }

    /// Puts the items that `order` names in that order. Any other goes ahead of those that it was ahead of in `live`.
    fn in_order(&self, list: Vec<Value>, order: &[Value], live: &[Value]) -> Vec<Value> {
        let (mut named, mut others): (Vec<_>, Vec<_>) = list
            .into_iter()
            .partition(|item| self.position(order, item).is_some());
        named.sort_by_cached_key(|item| self.position(order, item));
        others.sort_by_cached_key(|item| self.position(live, item));
        let mut others = others.into_iter().peekable();
        let mut ordered = Vec::new();
        for item in named {
            if let Some(was_at) = self.position(live, &item) {
                let was_ahead =
                    |other: &Value| self.position(live, other).is_some_and(|at| at < was_at);
                while let Some(other) = others.next_if(was_ahead) {
                    ordered.push(other);
                }
            }
            ordered.push(item);
        }
        ordered.extend(others);
        ordered
    }
}
