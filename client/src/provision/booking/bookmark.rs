//! The bookmark: the object that stores a provision's checkpoint while it has no request.
//!
//! It is a PodTemplate that nothing refers to, so it needs no permission of its own.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::{
    ResourceExt,
    api::{ObjectMeta, Patch},
};
use serde_json::json;

use super::{booker::Booker, snapshot::Snapshot};
use crate::{
    Error,
    provision::{
        OccupiedReason, ProvisionError,
        checkpoint::{CHECKPOINT_ANNOTATION, Checkpoint},
        deletion::Deletion,
        description::Description,
        marks,
    },
};

impl Booker<'_> {
    /// Stores the checkpoint, unless the bookmark has changed since it was read.
    pub(super) async fn write_bookmark(
        &self,
        primary: &Description,
        checkpoint: &Checkpoint,
        snapshot: &Snapshot,
    ) -> Result<(), ProvisionError> {
        let name = marks::bookmark_name(&self.description.label());
        if snapshot.is_bookmark_taken {
            return Err(ProvisionError::Occupied {
                kind: "PodTemplate",
                name: self.description.qualified(&name),
                reason: OccupiedReason::OtherOwner,
                difference: "has another owner",
                advice: "release that owner's provision, or use another name".into(),
            });
        }
        let templates = &self.clients.templates;
        let result = match &snapshot.bookmark {
            None => {
                templates
                    .create(
                        &Default::default(),
                        &new_bookmark(name, primary, checkpoint)?,
                    )
                    .await
            }
            Some(read) => {
                let annotations = json!({ CHECKPOINT_ANNOTATION: json!(checkpoint).to_string() });
                let metadata = json!({ "resourceVersion": read.resource_version(), "annotations": annotations });
                let patch = Patch::Merge(json!({ "metadata": metadata }));
                templates.patch(&name, &Default::default(), &patch).await
            }
        };
        match result {
            Ok(_) | Err(Error::AlreadyExists { .. } | Error::Conflict { .. }) => Ok(()),
            Err(Error::NotFound { .. }) if snapshot.bookmark.is_some() => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn delete_bookmark(&self, snapshot: &Snapshot) -> Result<(), Error> {
        let Some(bookmark) = &snapshot.bookmark else {
            return Ok(());
        };
        self.clients
            .delete_in_order(&[Deletion::of_template(bookmark)])
            .await
    }

    pub(super) async fn release_bookmark(&self) -> Result<(), Error> {
        let found = self
            .clients
            .templates
            .get_opt(&marks::bookmark_name(&self.description.label()))
            .await?;
        let bookmark = found.filter(|found| !self.description.has_other_owner(found));
        self.delete_bookmark(&Snapshot {
            bookmark,
            ..Snapshot::default()
        })
        .await
    }
}

/// The bookmark copies the pods and the owner of the primary part's first template, so that any admission policy
/// which allows that template allows the bookmark.
fn new_bookmark(
    name: String,
    primary: &Description,
    checkpoint: &Checkpoint,
) -> Result<PodTemplate, ProvisionError> {
    let model = primary
        .plan(1)?
        .and_then(|plan| plan.templates().next().cloned())
        .unwrap_or_default();
    let metadata = ObjectMeta {
        name: Some(name),
        owner_references: model.metadata.owner_references,
        ..ObjectMeta::default()
    };
    let mut bookmark = PodTemplate {
        metadata,
        template: model.template,
    };
    checkpoint.write_to(&mut bookmark);
    Ok(bookmark)
}
