//! What kubectl would refuse, and what it would accept although it can never work.

use std::borrow::Cow;

use provreq_api::{
    manifest::{self, Document},
    validation::FaultKind,
};

use super::{Review, definitions::Definitions, kueue_config, templates};
use crate::{
    finding::{Code, Finding, Severity},
    inventory, lint,
};

/// Validates objects in the order in which they will be applied. `namespace` is for those that have none.
///
/// Our kinds, and any whose CRD is in the input, are validated as the server does, and PodTemplates for their types and
/// fields. The result's objects are the valid ones of those that have a CRD, after defaulting.
pub fn validate(
    documents: Vec<Result<Document, manifest::Error>>,
    namespace: Option<&str>,
) -> Review {
    let mut review = Review::default();
    if documents.is_empty() {
        review.findings.push(Finding::new(
            Code::NoObjects,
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
    let configurations = kueue_config::within(objects.iter().map(AsRef::as_ref));
    let mut warnings =
        lint::objects(objects.iter().map(AsRef::as_ref).chain(&configurations)).into_iter();
    let mut definitions = Definitions::default();
    for document in documents.iter().flatten() {
        if let Err(error) = definitions.add(document) {
            review.findings.push(*error);
        }
    }

    for document in &documents {
        match document {
            Ok(document) => {
                validate_one(document, &definitions, &mut review);
                let warnings = warnings.next().unwrap_or_default().into_iter();
                review
                    .findings
                    .extend(warnings.map(|warning| warning.in_file(document)));
            }
            Err(error) => review.findings.push(error.clone().into()),
        }
    }
    review
}

fn validate_one(document: &Document, definitions: &Definitions, review: &mut Review) {
    let object = document.value();
    match definitions.validator_for(document) {
        Ok(Some(validator)) => match validator.create(object.clone()) {
            Ok(stored) => review.objects.push(stored),
            Err(faults) => {
                for fault in faults.iter() {
                    // The server may accept what we cannot check.
                    let severity = if fault.kind == FaultKind::Unsupported {
                        Severity::Warning
                    } else {
                        Severity::Error
                    };
                    review
                        .findings
                        .push(Finding::of_fault(severity, document, fault));
                }
            }
        },
        Ok(None) => {
            if inventory::type_of(object) == inventory::POD_TEMPLATE {
                review.findings.extend(templates::check(document));
            }
            review.findings.extend(templates::check_type(document));
        }
        Err(error) => review.findings.push(*error),
    }
}
