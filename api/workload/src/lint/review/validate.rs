//! What kubectl would refuse, and what it would accept although it can never work.

use std::borrow::Cow;

use provreq_api::{
    manifest::{self, Document},
    validation::Validator,
};

use super::{Diagnostic, Review, Severity, templates};
use crate::{inventory, lint};

/// Judges objects in the order in which they will be applied. `namespace` is for those that have none.
///
/// Our kinds are judged as the server does, and PodTemplates for their types and fields. The result's objects are the
/// valid ones of our kinds, after defaulting.
pub fn validate(
    documents: Vec<Result<Document, manifest::Error>>,
    namespace: Option<&str>,
) -> Review {
    let mut review = Review::default();
    if documents.is_empty() {
        review.diagnostics.push(Diagnostic::warning(
            "no-objects",
            "the input holds no objects, so nothing was checked",
        ));
    }
    let mut objects: Vec<_> = documents
        .iter()
        .flatten()
        .map(|document| Cow::Borrowed(document.value()))
        .collect();
    for object in &mut objects {
        if namespace.is_some()
            && inventory::namespace(object).is_none()
            && object["metadata"].is_object()
        {
            object.to_mut()["metadata"]["namespace"] = namespace.into();
        }
    }
    let mut warnings = lint::objects(objects.iter().map(AsRef::as_ref)).into_iter();

    for document in &documents {
        let document = match document {
            Ok(document) => document,
            Err(error) => {
                review.diagnostics.push(error.clone().into());
                continue;
            }
        };
        match Validator::for_object(document.value())
            .map(|validator| validator.create(document.value().clone()))
        {
            Some(Ok(stored)) => review.objects.push(stored),
            Some(Err(faults)) => {
                review.diagnostics.extend(
                    faults
                        .iter()
                        .map(|fault| Diagnostic::of_fault(Severity::Error, document, fault)),
                );
            }
            None if inventory::type_of(document.value()) == inventory::POD_TEMPLATE => {
                review.diagnostics.extend(templates::check(document));
            }
            None => {}
        }
        review.diagnostics.extend(templates::check_type(document));
        let warnings = warnings.next().unwrap_or_default();
        review.diagnostics.extend(
            warnings
                .iter()
                .map(|warning| Diagnostic::of_warning(document, warning)),
        );
    }
    review
}
