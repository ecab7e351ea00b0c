//! Listing, in pages that all show one moment.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Context, Refusal, Store, selector::Selection, status};

pub(super) fn list(store: &Store, context: &Context) -> Result<Value, Refusal> {
    let kind = &context.kind;
    let selection = Selection::of(context)?;
    let Page { revision, after, limit } = page(store, context)?;
    let table = &store.tables[kind.id];

    // The objects as they were at `revision`: the present ones, with later changes undone.
    let is_in_range = |path: &str| path.starts_with(&selection.prefix) && path > after;
    let present = table
        .objects
        .range(selection.prefix.clone()..)
        .take_while(|(path, _)| path.starts_with(&selection.prefix));
    let mut objects: BTreeMap<_, _> = present.filter(|(path, _)| is_in_range(path)).collect();
    for change in table.changes_after(revision)?.rev().filter(|change| is_in_range(&change.path)) {
        match &change.old {
            Some(old) => objects.insert(&change.path, old),
            None => objects.remove(&change.path),
        };
    }

    let mut rest = objects.into_iter();
    let mut items = Vec::new();
    let mut metadata = json!({ "continue": "", "resourceVersion": revision.to_string() });
    while let Some((path, object)) = rest.next() {
        if selection.matches(object) {
            items.push(kind.present(object));
        }
        if limit == Some(items.len() as u64) && rest.len() > 0 {
            metadata["continue"] = format!("{revision}:{path}").into();
            crate::fake::set(
                &mut metadata,
                "remainingItemCount",
                (!selection.is_filtered()).then(|| rest.len()).into(),
            );
            break;
        }
    }
    let list_kind = format!("{}List", kind.spec.kind);
    Ok(
        json!({ "apiVersion": kind.version().api_version, "kind": list_kind, "metadata": metadata, "items": items }),
    )
}

struct Page<'a> {
    revision: u64,
    /// The last key of the page before.
    after: &'a str,
    limit: Option<u64>,
}

fn page<'a>(store: &Store, context: &Context<'a>) -> Result<Page<'a>, Refusal> {
    let request = context.request;
    let wanted = request.number("resourceVersion")?;
    let matching = request.option("resourceVersionMatch");
    let limit = request.number("limit")?.filter(|limit| *limit > 0);
    let token = request.option("continue");
    let (revision, limit) = match (wanted, matching) {
        (None | Some(0), "") if !token.is_empty() => {
            let parsed = token
                .split_once(':')
                .and_then(|(revision, after)| Some(Page { revision: revision.parse().ok()?, after, limit }));
            return parsed.ok_or_else(|| status::failure(400, "invalid continue token"));
        }
        _ if !token.is_empty() => {
            return Err(status::failure(400, "a continue token excludes a resource version"));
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
    Ok(Page { revision, after: "", limit })
}
