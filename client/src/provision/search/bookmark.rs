//! The object that keeps a search's place while it has no request.
//!
//! It is a PodTemplate that nothing refers to, so that a search needs no more rights than a provision.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::{
    ResourceExt,
    api::{ObjectMeta, Patch},
};
use serde_json::json;

use crate::{
    Error,
    provision::{
        clients::Clients,
        place::{PLACE_ANNOTATION, Place},
    },
};

/// `search` is the value of the search's label.
pub(super) fn name(search: &str) -> String {
    format!("provreq-bookmark-{search}")
}

/// A new one, with the pods and the owners of `model`, so that any policy which takes that takes this.
pub(super) fn like(search: &str, model: PodTemplate, place: &Place) -> PodTemplate {
    let metadata = ObjectMeta {
        name: Some(name(search)),
        owner_references: model.metadata.owner_references,
        ..ObjectMeta::default()
    };
    let mut bookmark = PodTemplate {
        metadata,
        template: model.template,
    };
    place.write_to(&mut bookmark);
    bookmark
}

/// Stores the bookmark in place of the one that was `read`. Says whether that was still the one.
pub(super) async fn put(
    clients: &Clients,
    wanted: &PodTemplate,
    read: Option<&PodTemplate>,
) -> Result<bool, Error> {
    let result = match read {
        None => clients.templates.create(&Default::default(), wanted).await,
        Some(read) => {
            let annotations = json!({ PLACE_ANNOTATION: wanted.annotations()[PLACE_ANNOTATION] });
            let metadata =
                json!({ "resourceVersion": read.resource_version(), "annotations": annotations });
            let patch = Patch::Merge(json!({ "metadata": metadata }));
            clients
                .templates
                .patch(&read.name_any(), &Default::default(), &patch)
                .await
        }
    };
    match result {
        Ok(_) => Ok(true),
        Err(Error::AlreadyExists { .. } | Error::Conflict { .. }) => Ok(false),
        Err(Error::NotFound { .. }) if read.is_some() => Ok(false),
        Err(error) => Err(error),
    }
}
