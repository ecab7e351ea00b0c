//! Read, change, write, and try again on a conflict.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{TypedClient, scope};
use crate::{Error, Object, Verb};

/// After a conflict. Nine retries make ten tries in all.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(250))
    .with_jitter()
    .with_max_times(9);

impl<K: Object, S: scope::Named> TypedClient<K, S> {
    /// Reads the object, lets `change` edit it, and writes it back unless somebody else wrote first.
    ///
    /// On a conflict it starts over, up to 10 times in all. Only the difference is sent, as a merge patch
    /// tied to the version that was read, so fields that `K` does not know survive (outside lists that
    /// changed). Nothing is written if nothing changed. It needs the verbs `get` and `patch`.
    ///
    /// ```no_run
    /// # async fn example(connection: provreq_runtime::Connection) -> Result<(), provreq_runtime::Error> {
    /// use k8s_openapi::api::batch::v1::Job;
    ///
    /// let jobs = connection.namespaced::<Job>("ml");
    /// jobs.modify("train", |job| job.spec.get_or_insert_default().suspend = Some(true)).await?;
    /// # Ok(()) }
    /// ```
    pub async fn modify(&self, name: &str, change: impl FnMut(&mut K) + Send) -> Result<K, Error> {
        self.modify_through(false, name, change).await
    }

    /// As [`modify`](Self::modify), writing through the status subresource.
    pub async fn modify_status(&self, name: &str, change: impl FnMut(&mut K) + Send) -> Result<K, Error> {
        self.modify_through(true, name, change).await
    }

    async fn modify_through(
        &self,
        status: bool,
        name: &str,
        mut change: impl FnMut(&mut K),
    ) -> Result<K, Error> {
        let to_json = |object: &K| {
            serde_json::to_value(object)
                .map_err(|error| self.endpoint.call(Verb::Patch, Some(name)).undecodable(error))
        };
        let mut delays = BACKOFF.build();
        loop {
            let mut object = self.get(name).await?;
            let before = to_json(&object)?;
            change(&mut object);
            let Some(mut patch) = merge_patch(&before, &to_json(&object)?) else { return Ok(object) };
            patch["metadata"]["resourceVersion"] = before["metadata"]["resourceVersion"].clone();
            let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
            let written = match status {
                true => self.patch_status(name, &params, &patch).await,
                false => self.patch(name, &params, &patch).await,
            };
            match written {
                Err(Error::Conflict { .. }) if let Some(delay) = delays.next() => sleep(delay).await,
                written => return written,
            }
        }
    }
}

fn merge_patch(before: &Value, after: &Value) -> Option<Value> {
    match (before, after) {
        _ if before == after => None,
        (Value::Object(old), Value::Object(new)) => {
            let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key, json!(null)));
            let changed =
                new.iter().filter_map(|(key, value)| Some((key, merge_patch(&before[key], value)?)));
            Some(removed.chain(changed).collect())
        }
        _ => Some(after.clone()),
    }
}
