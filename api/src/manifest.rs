//! Reading and writing manifests as kubectl does.
//!
//! The reader takes YAML or JSON, in UTF-8 or in UTF-16 with a BOM, and flattens lists. Scalars follow
//! YAML 1.1, so an unquoted `yes` is a boolean and `010` is 8. It is [`provreq_schema::manifest`] with
//! knowledge of our kinds: it decodes and converts them, and refuses a version that they do not have.
//!
//! ```
//! use provreq_api::manifest;
//!
//! let text = "
//! apiVersion: autoscaling.x-k8s.io/v1beta1
//! kind: ProvisioningRequest
//! metadata: {name: train}
//! spec:
//!   provisioningClassName: check-capacity.autoscaling.x-k8s.io
//!   podSets: [{count: 010, podTemplateRef: {name: workers}}]
//! ";
//! let documents = manifest::read("train.yaml", text.as_bytes())?;
//! let request = documents[0].request()?.expect("it is a request");
//! assert_eq!(request.spec.pod_sets[0].count, 8);
//! assert_eq!(documents[0].line_of("spec.podSets[0].count"), 7);
//! # Ok::<(), manifest::Error>(())
//! ```

use std::ops::Deref;

use kube::Resource;
use provreq_schema::manifest as raw;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{kinds, kueue::v1beta2::ProvisioningRequestConfig, v1::ProvisioningRequest};

#[doc(inline)]
pub use provreq_schema::manifest::{
    Error, ErrorKind, MAX_ALIAS_BYTES, MAX_BYTES, MAX_DEPTH, RawDocument, to_yaml,
};

/// The objects in a manifest. `file` is used only in errors.
///
/// # Errors
///
/// The first of these: input that is not text, is not YAML or JSON or is past a limit; something that is
/// no object; and a misspelling, a wrong group or an unknown version of one of our kinds.
pub fn read(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Error> {
    read_each(file, bytes).into_iter().collect()
}

/// As [`read`], but goes on after an object that is refused. A syntax error still ends the input.
pub fn read_each(file: &str, bytes: &[u8]) -> Vec<Result<Document, Error>> {
    raw::read_each(file, bytes)
        .into_iter()
        .map(|document| Document::checked(document?))
        .collect()
}

/// An object of any kind, and where it came from. It dereferences to a [`RawDocument`].
#[derive(Clone, Debug)]
pub struct Document(RawDocument);

impl Document {
    /// The object, without its origin.
    pub fn into_value(self) -> Value {
        self.0.into_value()
    }

    /// The object as a `v1` request, if it is a request of any version.
    ///
    /// # Errors
    ///
    /// If it is one and does not fit the type.
    pub fn request(&self) -> Result<Option<ProvisioningRequest>, Error> {
        self.decode_if_kind()
    }

    /// The object as a `v1beta2` config, if it is a config of any version.
    ///
    /// # Errors
    ///
    /// If it is one and does not fit the type.
    pub fn config(&self) -> Result<Option<ProvisioningRequestConfig>, Error> {
        self.decode_if_kind()
    }

    /// Moves an object of one of our kinds to this version, or with `None` to the stored one. Other kinds
    /// are left alone.
    ///
    /// Our versions have one shape, so as on the server only `apiVersion` changes, and nothing is lost.
    ///
    /// # Errors
    ///
    /// If a request or a config has no such version. The object is then unchanged. A buffer or a quota is left alone
    /// instead, so that one manifest can hold all kinds.
    pub fn convert(&mut self, version: Option<&str>) -> Result<(), Error> {
        let Some((crd, _)) = kinds::find(self.value()) else {
            return Ok(());
        };
        let version = version.unwrap_or(kinds::storage_version(crd));
        let is_capacity = matches!(self.kind(), "CapacityBuffer" | "CapacityQuota");
        if is_capacity && !crd.spec.versions.iter().any(|known| known.name == version) {
            return Ok(());
        }
        let mut converted = self.0.clone();
        converted.set_version(version);
        *self = Self::checked(converted)?;
        Ok(())
    }

    fn checked(document: RawDocument) -> Result<Self, Error> {
        document.check_type(kinds::CRDS.iter())?;
        Ok(Self(document))
    }

    fn decode_if_kind<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
    ) -> Result<Option<K>, Error> {
        if self.group() != K::group(&()) || self.kind() != K::kind(&()) {
            return Ok(None);
        }
        self.decode().map(Some)
    }
}

impl Deref for Document {
    type Target = RawDocument;

    fn deref(&self) -> &RawDocument {
        &self.0
    }
}
