//! One object of the input, which is written as `kubectl apply` would.

use std::{fmt, time::Duration};

use anyhow::{Context, Result, ensure};
use kube::{
    Api,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions, ValidationDirective},
    core::{GroupVersionKind, ObjectMeta, Request, Status, TypeMeta},
    discovery::{self, Scope},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::sleep;

/// kubectl's copy of the manifest, from which the next apply learns which fields were removed.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const FIELD_MANAGER: &str = "kubectl-client-side-apply";

pub struct Object {
    api: Api<DynamicObject>,
    /// The manifest, with its namespace filled in if the kind is namespaced, and with the last-applied annotation.
    pub manifest: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Write {
    Real,
    DryRun,
}

/// A call that failed. kube would print the server's whole answer after its message.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message.trim_end())]
    Refused(Box<Status>),
    #[error(transparent)]
    Transport(kube::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            error => Self::Transport(error),
        }
    }
}

impl Object {
    /// Finds the manifest's kind through discovery. `namespace` is for a manifest that names none.
    pub async fn locate(client: &kube::Client, manifest: &Value, namespace: &str) -> Result<Self> {
        let kind = GroupVersionKind::try_from(TypeMeta::deserialize(manifest)?)?;
        ObjectMeta::deserialize(&manifest["metadata"]).context("its metadata cannot be read")?;
        ensure!(
            !name(manifest).is_empty(),
            "it has no metadata.name, so it could not be found again"
        );
        let namespace = namespace_of(manifest).unwrap_or(namespace);
        for part in [&kind.group, &kind.version, namespace, name(manifest)] {
            ensure!(
                is_path_segment(part),
                "{part:?} cannot be a part of an object's address"
            );
        }
        let found = discovery::pinned_kind(client, &kind)
            .await
            .map_err(Error::from);
        let (resource, capabilities) = found.with_context(|| {
            format!(
                "cannot find the kind {} of {} in the cluster",
                kind.kind,
                kind.api_version()
            )
        })?;

        let mut manifest = without_server_fields(manifest);
        let api = match capabilities.scope {
            Scope::Cluster => Api::all_with(client.clone(), &resource),
            Scope::Namespaced => {
                manifest["metadata"]["namespace"] = json!(namespace);
                Api::namespaced_with(client.clone(), namespace, &resource)
            }
        };
        let serialized = manifest.to_string();
        manifest["metadata"]["annotations"][LAST_APPLIED] = json!(serialized);
        Ok(Self { api, manifest })
    }

    pub fn name(&self) -> &str {
        name(&self.manifest)
    }

    pub async fn read(&self) -> Result<Option<Value>, Error> {
        Ok(self.api.get_opt(self.name()).await?.map(|live| json!(live)))
    }

    /// Creates or patches the object, and returns kubectl's word for what happened.
    pub async fn apply(&self, write: Write) -> Result<&'static str, Error> {
        let Some(live) = self.read().await? else {
            return self.create(write).await.map(|_| "created");
        };
        let mut patch = self.manifest.clone();
        add_removals(&mut patch, &last_applied(&live));
        let patched = self.patch(&patch, write).await?;
        Ok(if patched == live {
            "unchanged"
        } else {
            "configured"
        })
    }

    /// The merge patch for what has changed in the manifest since it was applied. It leaves all else as it is.
    pub fn changes_since(&self, live: &Value) -> Option<Value> {
        let mut last = last_applied(live);
        if !last.is_null() {
            last["metadata"]["annotations"][LAST_APPLIED] =
                live["metadata"]["annotations"][LAST_APPLIED].clone();
        }
        difference(&last, &self.manifest)
    }

    pub async fn create(&self, write: Write) -> Result<Value, Error> {
        let body = self.manifest.to_string().into_bytes();
        let request = Request::new(self.api.resource_url()).create(&Default::default(), body);
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        // kube cannot ask for strict validation of a create.
        let dry_run = if write == Write::DryRun {
            "&dryRun=All"
        } else {
            ""
        };
        let uri = format!(
            "{}?fieldManager={FIELD_MANAGER}&fieldValidation=Strict{dry_run}",
            request.uri().path()
        );
        *request.uri_mut() = uri
            .try_into()
            .map_err(|error| kube::Error::HttpError(From::from(error)))?;
        Ok(self.api.clone().into_client().request(request).await?)
    }

    pub async fn patch(&self, patch: &Value, write: Write) -> Result<Value, Error> {
        let params = PatchParams {
            dry_run: write == Write::DryRun,
            field_manager: Some(FIELD_MANAGER.into()),
            field_validation: Some(ValidationDirective::Strict),
            force: false,
        };
        let patched = self
            .api
            .patch(self.name(), &params, &Patch::Merge(patch))
            .await?;
        Ok(json!(patched))
    }

    /// Deletes the object that has the uid of `live`. A real deletion waits until the object and its pods are gone.
    pub async fn delete(&self, live: &Value, write: Write) -> Result<(), Error> {
        let uid = &live["metadata"]["uid"];
        let params = DeleteParams {
            dry_run: write == Write::DryRun,
            preconditions: Some(Preconditions {
                uid: uid.as_str().map(Into::into),
                resource_version: None,
            }),
            ..DeleteParams::foreground()
        };
        match self.api.delete(self.name(), &params).await {
            Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
            result => result?,
        };
        if write == Write::DryRun {
            return Ok(());
        }
        while let Some(current) = self.read().await?
            && current["metadata"]["uid"] == *uid
        {
            sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }
}

/// A manifest's kind and name, as in `job/train`.
pub struct KindAndName<'a>(pub &'a Value);

impl fmt::Display for KindAndName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.0["kind"].as_str().unwrap_or_default();
        write!(f, "{}/{}", kind.to_lowercase(), name(self.0))
    }
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

pub fn namespace_of(object: &Value) -> Option<&str> {
    object["metadata"]["namespace"]
        .as_str()
        .filter(|name| !name.is_empty())
}

/// kube puts names into a URL as they are.
fn is_path_segment(text: &str) -> bool {
    !matches!(text, "." | "..") && !text.contains(['/', '%', '?', '#'])
}

/// Removes the fields that the server sets, which a manifest has if it was saved from a cluster.
fn without_server_fields(manifest: &Value) -> Value {
    let mut manifest = manifest.clone();
    let fields = [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "managedFields",
    ];
    remove(&mut manifest, "/status");
    for field in fields {
        remove(&mut manifest, &format!("/metadata/{field}"));
    }
    for key in [LAST_APPLIED, "provreq/stage"] {
        remove(
            &mut manifest,
            &format!("/metadata/annotations/{}", key.replace('/', "~1")),
        );
    }
    manifest
}

/// Removes the field at a JSON pointer, if it is there.
pub fn remove(object: &mut Value, pointer: &str) {
    let Some((parent, key)) = pointer.rsplit_once('/') else {
        return;
    };
    if let Some(Value::Object(parent)) = object.pointer_mut(parent) {
        parent.remove(&key.replace("~1", "/"));
    }
}

/// The manifest in the last-applied annotation, or null if that is absent or malformed.
fn last_applied(live: &Value) -> Value {
    let text = live["metadata"]["annotations"][LAST_APPLIED].as_str();
    let Ok(last) = serde_json::from_str::<Value>(text.unwrap_or_default()) else {
        return Value::Null;
    };
    let annotations = &last["metadata"]["annotations"];
    let is_valid =
        last["metadata"].is_object() && (annotations.is_null() || annotations.is_object());
    if is_valid { last } else { Value::Null }
}

/// Others add labels and annotations too. So these maps are never removed whole, but key by key.
fn is_shared_map(key: &str) -> bool {
    matches!(key, "labels" | "annotations")
}

/// Gives the patch a null for each field that only `last` has.
fn add_removals(patch: &mut Value, last: &Value) {
    let (Value::Object(patch), Value::Object(last)) = (patch, last) else {
        return;
    };
    for (key, before) in last {
        let is_map = is_shared_map(key) && before.is_object();
        let absent = if is_map { json!({}) } else { Value::Null };
        add_removals(patch.entry(key).or_insert(absent), before);
    }
}

/// The merge patch from `last` to `wanted`. `None` if they are equal.
fn difference(last: &Value, wanted: &Value) -> Option<Value> {
    let (Value::Object(before), Value::Object(after)) = (last, wanted) else {
        return (last != wanted).then(|| wanted.clone());
    };
    let mut patch = Map::new();
    let added_keys = after.keys().filter(|key| !before.contains_key(*key));
    for key in before.keys().chain(added_keys) {
        let new = if is_shared_map(key) && wanted[key].is_null() {
            &json!({})
        } else {
            &wanted[key]
        };
        if let Some(change) = difference(&last[key], new) {
            patch.insert(key.clone(), change);
        }
    }
    (!patch.is_empty()).then_some(patch.into())
}
