//! Finding the validator for an object, among our CRDs and those in the same input.

use std::{cell::OnceCell, collections::HashMap};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use provreq_api::{manifest::Document, validation::Validator};

use crate::{
    finding::{Code, Finding},
    inventory::{self, text},
};

/// The CRDs of an input, by the group and the kind that each defines.
#[derive(Default)]
pub(super) struct Definitions(HashMap<(String, String), Definition>);

struct Definition {
    crd: CustomResourceDefinition,
    /// By the name of each served version. A schema is compiled once an object needs it.
    validators: HashMap<String, OnceCell<Option<Validator>>>,
}

impl Definitions {
    /// Adds the document, if it is a CRD. A later one replaces an earlier one.
    pub fn add(&mut self, document: &Document) -> Result<(), Box<Finding>> {
        if document.value()["apiVersion"] != "apiextensions.k8s.io/v1"
            || document.kind() != "CustomResourceDefinition"
        {
            return Ok(());
        }
        let crd: CustomResourceDefinition = document.decode().map_err(Finding::from)?;
        let served = crd.spec.versions.iter().filter(|version| version.served);
        let validators = served
            .map(|version| (version.name.clone(), OnceCell::new()))
            .collect();
        let key = (crd.spec.group.clone(), crd.spec.names.kind.clone());
        self.0.insert(key, Definition { crd, validators });
        Ok(())
    }

    /// The input's own CRD comes before ours. `None` if there is neither.
    pub fn validator_for(&self, document: &Document) -> Result<Option<&Validator>, Box<Finding>> {
        let (group, kind) = inventory::type_of(document.value());
        let Some(Definition { crd, validators }) = self.0.get(&(group.into(), kind.into())) else {
            return Ok(Validator::for_object(document.value()));
        };
        let (_, version) = text(&document.value()["apiVersion"])
            .split_once('/')
            .unwrap_or_default();
        let Some(validator) = validators.get(version) else {
            let message = format!("the input's CRD for {kind} does not serve {version}");
            return Err(Finding::error(Code::UnknownVersion, message)
                .at(document, "apiVersion")
                .into());
        };
        Ok(validator
            .get_or_init(|| Validator::new(crd, version).ok())
            .as_ref())
    }
}
