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
//!     let owned = A::extract(&client.get("nightly").await?, "accounting")?;
//!     client.apply(&PatchParams::apply("accounting"), &owned.with_label("team", "vision")).await?;
//!     Ok(())
//! }
//! ```

mod correction;
mod extract;
mod meta;
mod selection;

pub use extract::ExtractError;
pub(crate) use extract::extract;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
pub use meta::{ConditionApply, ObjectMetaApply};
use serde::{Serialize, Serializer, de::DeserializeOwned};

use crate::Object;

/// The part of an object that one manager wants to own. Code generation implements it for every kind.
pub trait ApplyConfiguration: Serialize + DeserializeOwned + Sync {
    /// The kind and version that this configures.
    type Resource: Object;
    /// The API versions in which a field has the same path as in this one.
    #[doc(hidden)]
    const SAME_SHAPE: &[&str];
    /// The maps and structs that are owned as a whole, as paths such as `.spec.items.*.selector`.
    #[doc(hidden)]
    const ATOMIC_MAPS: &[&str];
    /// The structs that have fields with defaults. `None` in code that the first release generated.
    #[doc(hidden)]
    const DEFAULTED_MAPS: Option<&[&str]> = None;

    /// The metadata.
    fn metadata(&self) -> &ObjectMetaApply;

    /// The metadata, to change.
    fn metadata_mut(&mut self) -> &mut ObjectMetaApply;

    /// The object's name.
    fn name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or_default()
    }

    /// What `manager` owns in a live object through [`apply`](crate::TypedClient::apply). Applying the
    /// result changes nothing.
    ///
    /// A type from another module or crate, such as `PodSpec`, is held whole, so it may show fields that the
    /// manager does not own. Those are not sent unless you change them. The note of that is in the configuration's
    /// [`metadata`](Self::metadata), so edit the metadata and do not replace it.
    ///
    /// This sees values as the object's type writes them. Where that differs from what the server holds, as for
    /// a `HashSet` or an empty list that is skipped, use [`TypedClient::extract`](crate::TypedClient::extract).
    ///
    /// # Errors
    ///
    /// If the object has no `managedFields`, if the manager applied in a version of another shape, or if
    /// what it owns does not fit this type.
    fn extract(object: &Self::Resource, manager: &str) -> Result<Self, ExtractError> {
        extract(&serde_json::to_value(object)?, manager, "")
    }

    /// What `manager` owns in a live object through [`apply_status`](crate::TypedClient::apply_status).
    ///
    /// # Errors
    ///
    /// As [`extract`](Self::extract).
    fn extract_status(object: &Self::Resource, manager: &str) -> Result<Self, ExtractError> {
        extract(&serde_json::to_value(object)?, manager, "status")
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

/// A configuration as it is sent. One that the first release generated does not correct itself.
pub(crate) struct Corrected<'a, A>(pub &'a A);

impl<A: ApplyConfiguration> Serialize for Corrected<'_, A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.metadata().serialize_whole(self.0, serializer)
    }
}
