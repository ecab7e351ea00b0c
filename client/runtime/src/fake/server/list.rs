//! Listing, in pages that all show one moment.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use serde_json::{Value, json};

use super::{ApiError, Context, Store, selector::Selection, status, store::Table};

pub(super) fn list(store: &Store, context: &Context) -> Result<Value, ApiError> {
    let kind = &context.kind;
    let selection = Selection::of(context)?;
    let Page {
        revision,
        after,
        left,
        limit,
    } = page(store, context)?;
    let table = &store.tables[kind.id];

    let mut rest = objects_at(table, revision, &selection.prefix, after)?.peekable();
    let mut items = Vec::new();
    let mut metadata = json!({ "continue": "", "resourceVersion": revision.to_string() });
    while let Some((path, object)) = rest.next() {
        if selection.matches(object) {
            items.push(kind.to_response(object)?);
        }
        if limit == Some(items.len() as u64) && rest.peek().is_some() {
            // Only the first page counts them, and each token passes the count on.
            let left = match left {
                _ if selection.is_filtered() => None,
                Some(left) => Some(left.saturating_sub(items.len())),
                None => Some(rest.count()),
            };
            metadata["continue"] = format!(
                "{revision}:{}:{path}",
                left.map(|left| left.to_string()).unwrap_or_default()
            )
            .into();
            crate::fake::set(&mut metadata, "remainingItemCount", left.into());
            break;
        }
    }
    let list_kind = format!("{}List", kind.spec.kind);
    Ok(
        json!({ "apiVersion": kind.version().api_version, "kind": list_kind, "metadata": metadata, "items": items }),
    )
}

/// The objects as they were at `revision`, in order: the present ones, with later changes undone.
fn objects_at<'a>(
    table: &'a Table,
    revision: u64,
    prefix: &'a str,
    after: &'a str,
) -> Result<impl Iterator<Item = (&'a String, &'a Arc<Value>)>, ApiError> {
    let changes = table
        .changes_after(revision)?
        .rev()
        .filter(|change| change.path.starts_with(prefix) && *change.path > *after);
    let mut earlier = BTreeMap::new();
    for change in changes {
        earlier.insert(&change.path, change.old.as_ref());
    }
    let mut earlier = earlier.into_iter().peekable();
    let present = table
        .objects
        .range::<str, _>((Bound::Excluded(after.max(prefix)), Bound::Unbounded));
    let mut present = present
        .take_while(move |(path, _)| path.starts_with(prefix))
        .peekable();
    let next = move || {
        let Some((path, object)) =
            earlier.next_if(|(path, _)| present.peek().is_none_or(|(next, _)| path <= next))
        else {
            return present.next().map(Some);
        };
        present.next_if(|(next, _)| *next == path);
        Some(object.map(|object| (path, object)))
    };
    Ok(std::iter::from_fn(next).flatten())
}

struct Page<'a> {
    revision: u64,
    /// The last key of the page before.
    after: &'a str,
    /// How many objects that page left.
    left: Option<usize>,
    limit: Option<u64>,
}

fn page<'a>(store: &Store, context: &Context<'a>) -> Result<Page<'a>, ApiError> {
    let request = context.request;
    let wanted = request.number("resourceVersion")?;
    let matching = request.param("resourceVersionMatch");
    let limit = request.number("limit")?.filter(|limit| *limit > 0);
    let token = request.param("continue");
    let (revision, limit) = match (wanted, matching) {
        (None | Some(0), "") if !token.is_empty() => {
            let parsed = token.split_once(':').and_then(|(revision, rest)| {
                let (left, after) = rest.split_once(':')?;
                Some(Page {
                    revision: revision.parse().ok()?,
                    after,
                    left: left.parse().ok(),
                    limit,
                })
            });
            return parsed.ok_or_else(|| status::failure(400, "invalid continue token"));
        }
        _ if !token.is_empty() => {
            return Err(status::failure(
                400,
                "a continue token excludes a resource version",
            ));
        }
        (None, "") => (store.revision, limit),
        // The server's cache answers this, and does not page.
        (Some(0), "" | "NotOlderThan") => (store.revision, None),
        (Some(wanted), _) if wanted > store.revision => {
            return Err(status::failure(504, "Too large resource version"));
        }
        (Some(wanted @ 1..), "Exact") => (wanted, limit),
        (Some(wanted), "") if limit.is_some() => (wanted, limit),
        (Some(_), "" | "NotOlderThan") => (store.revision, limit),
        _ => {
            return Err(status::invalid_field(
                "resourceVersionMatch",
                "does not go with this resourceVersion",
            ));
        }
    };
    Ok(Page {
        revision,
        after: "",
        left: None,
        limit,
    })
}
