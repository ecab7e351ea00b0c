//! Storing one object again, unless that would lose a value.

use kube::api::{ObjectMeta, Patch, PatchParams};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    managed_fields::{Handler, Paths, convert},
    objects::{Objects, locate, read_again},
    outcome::is_conversion_failure,
};
use crate::{
    Error, Verb,
    conflict::ConflictRetries,
    json::{items, text},
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) struct Rewriter<'a> {
    pub objects: &'a Objects,
    /// `None` if the CRD has no webhook.
    pub handler: Option<Handler<'a>>,
    pub paths: Paths<'a>,
    pub is_dry_run: bool,
}

impl Rewriter<'_> {
    pub async fn rewrite(&self, listed: &Value) -> Result<(), Error> {
        let current = &self.objects.current;
        let mut object = listed.clone();
        if listed["apiVersion"] != *current.resource.api_version {
            object = read_again(current, listed).await?;
        }
        self.check_round_trip(&object).await?;
        let mut retries = ConflictRetries::new();
        while let Err(error) = self.store_again(&object).await {
            retries.wait_or_fail(error).await?;
            object = read_again(current, &object).await?;
        }
        Ok(())
    }

    /// The server does not say which version an object is stored in, so it must survive a round trip through each candidate.
    async fn check_round_trip(&self, object: &Value) -> Result<(), Error> {
        for older in &self.objects.older {
            let mut original = match read_again(older, object).await {
                // Reading the version that it is stored in needs no conversion.
                Err(error) if is_conversion_failure(&error) => continue,
                original => original?,
            };
            // A write since it was read has stored it in the storage version.
            if original["metadata"]["resourceVersion"] != object["metadata"]["resourceVersion"] {
                return Ok(());
            }
            let back = match self.handler {
                Some(handler) => convert(handler, object, &older.resource.api_version)
                    .map_err(Error::BadInput)?,
                None => object.clone(),
            };
            for field in ["apiVersion", "metadata"] {
                original[field].take();
            }
            if let Some(path) = first_loss(&original, &back) {
                let version = &older.resource.version;
                return Err(Error::BadInput(format!(
                    "{path} of {version} would not come back as it is stored"
                )));
            }
        }
        Ok(())
    }

    /// Even an empty patch makes the server decode the object and store it again. No field of the object's
    /// own is sent, and no concurrent write can be overwritten.
    async fn store_again(&self, object: &Value) -> Result<(), Error> {
        let (endpoint, name) = locate(&self.objects.current, object);
        let call = endpoint.call(Verb::Patch, Some(&name));
        let metadata = ObjectMeta::deserialize(&object["metadata"])
            .map_err(|error| call.undecodable(error))?;
        let entries = metadata.managed_fields.unwrap_or_default();
        let mut patch = json!({});
        if entries
            .iter()
            .any(|entry| entry.api_version.as_ref() != Some(&endpoint.resource.api_version))
        {
            let moved = self
                .paths
                .moved(&entries, object)
                .map_err(Error::BadInput)?;
            patch["metadata"]["managedFields"] = json!(moved);
        }
        if let Some(manifest) = self.converted_manifest(object) {
            patch["metadata"]["annotations"][LAST_APPLIED] = manifest;
        }
        if patch["metadata"].is_object() {
            patch["metadata"]["resourceVersion"] = json!(metadata.resource_version);
        }
        let params = PatchParams {
            dry_run: self.is_dry_run,
            ..PatchParams::default()
        };
        let patch = Patch::Merge(patch);
        let reply = endpoint
            .send(call, &|request| request.patch(&name, &params, &patch))
            .await?;
        reply.json().await.map(|IgnoredAny| ())
    }

    /// kubectl's last-applied annotation, converted to the object's version. `None` if it is in that version already.
    fn converted_manifest(&self, object: &Value) -> Option<Value> {
        let manifest = text(&object["metadata"]["annotations"][LAST_APPLIED]);
        let applied_in = serde_json::from_str::<Value>(manifest).ok()?["apiVersion"].take();
        if applied_in == object["apiVersion"] {
            return None;
        }
        // The handler converts the annotation along with the object, so send the object there and back.
        let handler = self.handler?;
        let there = convert(handler, object, text(&applied_in)).ok()?;
        let back = convert(handler, &there, text(&object["apiVersion"])).ok()?;
        back["metadata"]["annotations"].get(LAST_APPLIED).cloned()
    }
}

/// The path of the first value of `original` that `back` lacks or has changed. What `back` adds, such as a default, is no loss.
fn first_loss(original: &Value, back: &Value) -> Option<String> {
    match original {
        Value::Null => None,
        Value::Object(members) if back.is_object() => {
            for (name, member) in members {
                if let Some(path) = first_loss(member, &back[name]) {
                    return Some(format!(".{name}{path}"));
                }
            }
            None
        }
        Value::Array(list) if list.len() == items(back).len() => {
            for (index, item) in list.iter().enumerate() {
                if let Some(path) = first_loss(item, &back[index]) {
                    return Some(format!("[{index}]{path}"));
                }
            }
            None
        }
        // The server writes 1.0 as 1.
        Value::Number(number) if back.is_f64() && number.as_f64() == back.as_f64() => None,
        _ if original == back => None,
        _ => Some(String::new()),
    }
}
