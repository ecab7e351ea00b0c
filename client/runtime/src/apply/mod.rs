//! Server-side apply with typed configurations, in which only what was set is sent.
//!
//! `provreq-codegen` writes an [`ApplyConfiguration`] for each kind and version.
//!
//! ```
//! use kube::api::PatchParams;
//! use provreq_runtime::{Namespaced, apply::ApplyConfiguration};
//!
//! /// Adds a label, and keeps all else that this manager has applied.
//! async fn add_label<A: ApplyConfiguration>(client: &Namespaced<A::Resource>) -> Result<(), Box<dyn std::error::Error>> {
//!     let owned: A = client.extract("nightly", "accounting").await?;
//!     client.apply(&PatchParams::apply("accounting"), &owned.with_label("team", "vision")).await?;
//!     Ok(())
//! }
//! ```

mod correction;
mod extract;
pub(crate) mod meta;
mod selection;
pub(crate) mod shape;

pub use extract::ExtractError;
pub(crate) use extract::extract;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
pub use meta::{ConditionApply, ObjectMetaApply};
use serde::{Serialize, de::DeserializeOwned};
use shape::Shape;

use crate::Object;

/// The part of an object that one manager wants to own. Code generation implements it for every kind.
pub trait ApplyConfiguration: Shape + Serialize + DeserializeOwned + Sync {
    /// The kind and version that this configures.
    type Resource: Object;

    /// The metadata.
    fn metadata(&self) -> &ObjectMetaApply;

    /// The metadata, to change.
    fn metadata_mut(&mut self) -> &mut ObjectMetaApply;

    /// The object's name.
    fn name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or_default()
    }

    /// Adds a label.
    #[must_use]
    fn with_label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata_mut()
            .labels
            .get_or_insert_default()
            .insert(key.into(), value.into());
        self
    }

    /// Adds an annotation.
    #[must_use]
    fn with_annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata_mut()
            .annotations
            .get_or_insert_default()
            .insert(key.into(), value.into());
        self
    }

    /// Adds an owner, in place of any with the same uid.
    #[must_use]
    fn with_owner_reference(mut self, owner: OwnerReference) -> Self {
        let owners = self.metadata_mut().owner_references.get_or_insert_default();
        owners.retain(|other| other.uid != owner.uid);
        owners.push(owner);
        self
    }

    /// Adds a finalizer, unless it is already there.
    #[must_use]
    fn with_finalizer(mut self, finalizer: impl Into<String>) -> Self {
        let all = self.metadata_mut().finalizers.get_or_insert_default();
        let finalizer = finalizer.into();
        if !all.contains(&finalizer) {
            all.push(finalizer);
        }
        self
    }

    /// Makes the apply fail unless the object is still at this resource version.
    #[must_use]
    fn with_resource_version(mut self, resource_version: impl Into<String>) -> Self {
        self.metadata_mut().resource_version = Some(resource_version.into());
        self
    }

    /// Makes an apply fail unless the object exists with this uid. Guard a status apply with the resource
    /// version instead.
    #[must_use]
    fn with_uid(mut self, uid: impl Into<String>) -> Self {
        self.metadata_mut().uid = Some(uid.into());
        self
    }
}
