//! Read, change, write, and try again on a conflict.

use kube::api::{Patch, PatchParams};
use serde_json::{Map, Value};

use super::{TypedClient, scope};
use crate::{Error, Object, Verb, conflict::ConflictRetries};

/// What a write goes to.
#[derive(Clone, Copy)]
enum Target {
    Object,
    Status,
}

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
    ///
    /// # Errors
    ///
    /// [`Error::Conflict`] if all ten tries conflicted, and otherwise as [`get`](Self::get) and
    /// [`patch`](Self::patch).
    pub async fn modify(&self, name: &str, change: impl FnMut(&mut K) + Send) -> Result<K, Error> {
        self.modify_through(Target::Object, name, change).await
    }

    /// As [`modify`](Self::modify), writing through the status subresource.
    ///
    /// # Errors
    ///
    /// As [`modify`](Self::modify).
    pub async fn modify_status(
        &self,
        name: &str,
        change: impl FnMut(&mut K) + Send,
    ) -> Result<K, Error> {
        self.modify_through(Target::Status, name, change).await
    }

    async fn modify_through(
        &self,
        target: Target,
        name: &str,
        mut change: impl FnMut(&mut K),
    ) -> Result<K, Error> {
        let mut retries = ConflictRetries::new();
        loop {
            match self.modify_once(target, name, &mut change).await {
                Ok(object) => return Ok(object),
                Err(error) => retries.wait_or_fail(error).await?,
            }
        }
    }

    async fn modify_once(
        &self,
        target: Target,
        name: &str,
        change: &mut impl FnMut(&mut K),
    ) -> Result<K, Error> {
        let to_json = |object: &K| {
            serde_json::to_value(object).map_err(|error| {
                self.endpoint
                    .call(Verb::Patch, Some(name))
                    .undecodable(error)
            })
        };
        let mut object = self.get(name).await?;
        let before = to_json(&object)?;
        change(&mut object);
        let Some(mut patch) = merge_patch(&before, &to_json(&object)?) else {
            return Ok(object);
        };
        // With the resource version in the patch, the server answers 409 if somebody else wrote first.
        patch["metadata"]["resourceVersion"] = before["metadata"]["resourceVersion"].clone();
        let params = PatchParams::default();
        let patch = Patch::Merge(patch);
        match target {
            Target::Object => self.patch(name, &params, &patch).await,
            Target::Status => self.patch_status(name, &params, &patch).await,
        }
    }
}

/// The JSON merge patch from one value to another, or `None` if they are equal.
fn merge_patch(before: &Value, after: &Value) -> Option<Value> {
    if before == after {
        return None;
    }
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return Some(after.clone());
    };
    let mut patch = Map::new();
    for key in old.keys() {
        if !new.contains_key(key) {
            patch.insert(key.clone(), Value::Null);
        }
    }
    for (key, value) in new {
        if let Some(change) = merge_patch(&before[key], value) {
            patch.insert(key.clone(), change);
        }
    }
    Some(patch.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_holds_only_what_changed() {
        let before = json!({ "text": "a", "map": { "kept": 1, "other": 2 }, "list": [1, 2] });
        for (key, value, patch) in [
            ("text", json!("b"), json!("b")),
            ("new", json!({ "deep": {} }), json!({ "deep": {} })),
            (
                "map",
                json!({ "kept": 1, "other": 3 }),
                json!({ "other": 3 }),
            ),
            ("map", json!({ "kept": 1 }), json!({ "other": null })),
            ("map", json!({}), json!({ "kept": null, "other": null })),
            ("map", json!("flat"), json!("flat")),
            ("map", json!(null), json!(null)),
            ("list", json!([1, 2, 3]), json!([1, 2, 3])),
        ] {
            let mut after = before.clone();
            after[key] = value;
            assert_eq!(
                merge_patch(&before, &after),
                Some(json!({ key: patch })),
                "{after}"
            );
        }
        assert_eq!(merge_patch(&before, &before), None);
    }
}
