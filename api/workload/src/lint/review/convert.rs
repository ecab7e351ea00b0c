//! Moving manifests to another API version.

use provreq_api::{crds, internal, manifest::Document};

use super::Review;
use crate::{
    finding::{Code, Finding},
    inventory::{self, CONFIG, text},
};

/// Moves each object of our kinds to this version, or with `None` to the stored one. See [`Document::convert`].
///
/// The result has all objects, or after an error none. It warns of Kueue's other kinds, whose versions differ in more
/// than their name, if they stay in another version than its configs get.
pub fn convert(documents: Vec<Document>, version: Option<&str>) -> Review {
    let configs = crds::provisioning_request_configs();
    let for_kueue = match version {
        Some(version)
            if configs
                .spec
                .versions
                .iter()
                .any(|known| known.name == version) =>
        {
            version
        }
        _ => internal::storage_version(&configs),
    };

    let mut review = Review::default();
    for mut document in documents {
        if let Err(error) = document.convert(version) {
            return Review {
                objects: Vec::new(),
                findings: vec![error.into()],
            };
        }
        // Versions differ in their limits, as with duplicate node selector keys.
        review.findings.extend(Finding::refusals(&document));
        let api_version = text(&document.value()["apiVersion"]);
        if document.group() == CONFIG.0 && api_version.split('/').nth(1) != Some(for_kueue) {
            let message = format!(
                "{} {:?} stays in {api_version}; move it to {for_kueue} by hand, since fields may have changed",
                document.kind(),
                inventory::name(document.value())
            );
            review
                .findings
                .push(Finding::new(Code::DeprecatedVersion, message).at(&document, "apiVersion"));
        }
        review.objects.push(document.into_value());
    }
    review
}
