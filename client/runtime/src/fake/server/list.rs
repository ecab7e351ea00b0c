//! Listing, in pages that all show one moment.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use serde_json::{Value, json};

use super::{
    context::Context,
    selector::Selection,
    status::{self, ApiError},
    store::{Store, Table},
};
use crate::json::set;

pub(super) fn list(store: &Store, context: &Context) -> Result<Value, ApiError> {
    let kind = &context.kind;
    let selection = Selection::of(context)?;
    let Page {
        revision,
        after,
        remaining,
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
            let remaining = match remaining {
                _ if selection.is_filtered() => None,
                Some(remaining) => Some(remaining.saturating_sub(items.len())),
                None => Some(rest.count()),
            };
            let count = remaining.map(|count| count.to_string()).unwrap_or_default();
            metadata["continue"] = format!("{revision}:{count}:{path}").into();
            set(&mut metadata, "remainingItemCount", remaining.into());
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
    // Going backwards, the last write for each key is its state at `revision`, or `None` if it did not exist.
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
    // Merge the two sorted sequences. Where both have a key, the earlier state wins.
    Ok(std::iter::from_fn(move || {
        loop {
            let undone =
                earlier.next_if(|(path, _)| present.peek().is_none_or(|(next, _)| path <= next));
            let Some((path, old)) = undone else {
                return present.next();
            };
            present.next_if(|(next, _)| *next == path);
            if let Some(old) = old {
                return Some((path, old));
            }
        }
    }))
}

struct Page<'a> {
    revision: u64,
    /// The last key of the page before.
    after: &'a str,
    /// How many objects remained after that page.
    remaining: Option<usize>,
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
            return parse_token(token, limit)
                .ok_or_else(|| status::failure(400, "invalid continue token"));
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
        remaining: None,
        limit,
    })
}

/// A continue token is `revision:remaining:last key`.
fn parse_token(token: &str, limit: Option<u64>) -> Option<Page<'_>> {
    let (revision, rest) = token.split_once(':')?;
    let (remaining, after) = rest.split_once(':')?;
    Some(Page {
        revision: revision.parse().ok()?,
        after,
        remaining: remaining.parse().ok(),
        limit,
    })
}
