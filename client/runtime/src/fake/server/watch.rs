//! Watching, as a cursor over a kind's history.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::stream;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use tower::BoxError;

use super::{
    context::Context,
    kind_version::KindVersion,
    response::{Response, broken_connection, metadata_only, respond},
    selector::Selection,
    status::{self, ApiError},
    store::{Change, Store},
};

const BOOKMARK_INTERVAL: Duration = Duration::from_mins(1);
const LONGEST_WATCH: Duration = Duration::from_hours(24 * 365);

pub(super) fn start(
    shared: &Arc<Mutex<Store>>,
    store: &Store,
    context: &Context,
) -> Result<Response, ApiError> {
    let request = context.request;
    let table = &store.tables[context.kind.id];
    let from = request
        .number("resourceVersion")?
        .filter(|revision| *revision > 0);
    let seconds = request
        .number("timeoutSeconds")?
        .filter(|seconds| *seconds > 0)
        .unwrap_or(1800);
    let mut watch = Watch {
        store: shared.clone(),
        kind: context.kind.clone(),
        selection: Selection::of(context)?,
        is_metadata_only: request.wants_metadata_only(),
        revision: from.unwrap_or(store.revision),
        cuts: *table.signal.borrow(),
        signal: table.signal.subscribe(),
        end: Instant::now() + Duration::from_secs(seconds).min(LONGEST_WATCH),
        next_bookmark: (request.param("allowWatchBookmarks") == "true")
            .then(|| Instant::now() + BOOKMARK_INTERVAL),
        next_change: None,
        unsent: String::new(),
        has_failed: false,
    };
    if from.is_none() {
        for (path, object) in &table.objects {
            watch.add(&Change {
                revision: store.revision,
                time: Instant::now(),
                path: path.clone(),
                old: None,
                new: Some(object.clone()),
            });
        }
    }
    let frames = stream::try_unfold(watch, async |mut watch| {
        let Some(lines) = watch.next().await? else {
            return Ok::<_, BoxError>(None);
        };
        Ok(Some((Frame::data(Bytes::from(lines)), watch)))
    });
    Ok(respond(200, StreamBody::new(frames).boxed_unsync()))
}

struct Watch {
    store: Arc<Mutex<Store>>,
    kind: KindVersion,
    selection: Selection,
    is_metadata_only: bool,
    revision: u64,
    cuts: u64,
    signal: watch::Receiver<u64>,
    end: Instant,
    next_bookmark: Option<Instant>,
    /// When the first change that is being held back is due.
    next_change: Option<Instant>,
    unsent: String,
    has_failed: bool,
}

impl Watch {
    async fn next(&mut self) -> Result<Option<String>, BoxError> {
        loop {
            if *self.signal.borrow_and_update() != self.cuts {
                return Err(broken_connection());
            } else if !self.has_failed {
                self.catch_up();
            }
            if !self.unsent.is_empty() {
                return Ok(Some(std::mem::take(&mut self.unsent)));
            } else if self.has_failed || Instant::now() >= self.end {
                return Ok(None);
            }
            let mut wake_at = self.end;
            for due in [self.next_bookmark, self.next_change].into_iter().flatten() {
                wake_at = wake_at.min(due);
            }
            tokio::select! {
                _ = self.signal.changed() => {}
                () = sleep_until(wake_at) => {}
            }
        }
    }

    fn catch_up(&mut self) {
        let store = self.store.clone();
        let store = store.lock();
        let table = &store.tables[self.kind.id];
        let changes = match table.changes_after(self.revision) {
            Ok(changes) => changes,
            Err(expired) => return self.fail(&expired),
        };
        let mut reached = store.revision;
        self.next_change = None;
        for change in changes {
            let due = change.time + table.lag.min(LONGEST_WATCH);
            if !table.lag.is_zero() && due > Instant::now() {
                reached = change.revision - 1;
                self.next_change = Some(due);
                break;
            }
            self.add(change);
        }
        self.revision = self.revision.max(reached);
        if self
            .next_bookmark
            .is_some_and(|due| Instant::now() >= due.min(self.end))
        {
            self.next_bookmark =
                (Instant::now() < self.end).then(|| Instant::now() + BOOKMARK_INTERVAL);
            let api_version = &self.kind.version().api_version;
            let metadata = json!({ "resourceVersion": self.revision.to_string() });
            self.push(
                "BOOKMARK",
                &json!({ "apiVersion": api_version, "kind": self.kind.spec.kind, "metadata": metadata }),
            );
        }
    }

    fn add(&mut self, change: &Change) {
        let selected = |object: &&Arc<Value>| {
            change.path.starts_with(&self.selection.prefix) && self.selection.matches(object)
        };
        let (type_, stored) = match (
            change.old.as_ref().filter(selected),
            change.new.as_ref().filter(selected),
        ) {
            (None, None) => return,
            (None, Some(new)) => ("ADDED", new),
            (Some(_), Some(new)) => ("MODIFIED", new),
            (Some(old), None) => ("DELETED", old),
        };
        let mut object = match self.kind.to_response(stored) {
            Ok(object) => object,
            Err(error) => return self.fail(&error),
        };
        if type_ == "DELETED" {
            object["metadata"]["resourceVersion"] = change.revision.to_string().into();
        }
        if self.is_metadata_only {
            object = metadata_only(&object, false);
        }
        self.push(type_, &object);
    }

    fn fail(&mut self, error: &ApiError) {
        self.has_failed = true;
        self.push("ERROR", &status::to_json(error));
    }

    fn push(&mut self, type_: &str, object: &Value) {
        self.unsent += &format!("{{\"type\":\"{type_}\",\"object\":{object}}}\n");
    }
}
