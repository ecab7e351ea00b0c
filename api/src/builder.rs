//! Building a request in one expression.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, OwnerReference};
use kube::ResourceExt;

use crate::v1::{PodSet, ProvisioningRequest, Reference};

impl ProvisioningRequest {
    /// Starts a request with this name.
    ///
    /// ```
    /// use provreq_api::{classes, conditions::{self, Phase}, v1::ProvisioningRequest};
    ///
    /// let request = ProvisioningRequest::builder("train")
    ///     .namespace("ml")
    ///     .provisioning_class(classes::CHECK_CAPACITY)
    ///     .pod_set("workers", 8)
    ///     .condition(conditions::new(conditions::ACCEPTED, true, "Accepted", ""))
    ///     .build();
    /// assert_eq!(request.phase().phase, Phase::Accepted);
    /// ```
    pub fn builder(name: impl Into<String>) -> RequestBuilder {
        let mut request = Self::default();
        request.metadata.name = Some(name.into());
        RequestBuilder(request)
    }
}

/// Builds a [`ProvisioningRequest`]. It checks nothing, so that tests can build bad ones too.
#[derive(Clone, Debug)]
#[must_use]
pub struct RequestBuilder(ProvisioningRequest);

impl RequestBuilder {
    /// Sets the namespace.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.0.metadata.namespace = Some(namespace.into());
        self
    }

    /// Adds a label.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.labels_mut().insert(key.into(), value.into());
        self
    }

    /// Adds an annotation.
    pub fn annotation(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.annotations_mut().insert(key.into(), value.into());
        self
    }

    /// Adds an owner.
    pub fn owner(mut self, owner: OwnerReference) -> Self {
        self.0.owner_references_mut().push(owner);
        self
    }

    /// Sets the class: one of [`classes`](crate::classes), or a vendor's own.
    pub fn provisioning_class(mut self, class: impl Into<String>) -> Self {
        self.0.spec.provisioning_class_name = class.into();
        self
    }

    /// Adds `count` pods from the PodTemplate with this name.
    pub fn pod_set(mut self, template_name: impl Into<String>, count: i32) -> Self {
        self.0.spec.pod_sets.push(PodSet {
            pod_template_ref: Reference {
                name: template_name.into(),
            },
            count,
        });
        self
    }

    /// Adds a parameter.
    pub fn parameter(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0
            .spec
            .parameters
            .get_or_insert_default()
            .insert(key.into(), value.into());
        self
    }

    /// Sets a condition in the status. The server ignores the status on create.
    pub fn condition(mut self, condition: Condition) -> Self {
        let status = self.0.status.get_or_insert_default();
        crate::conditions::set(status.conditions.get_or_insert_default(), condition);
        self
    }

    /// Adds a provisioning class detail to the status.
    pub fn detail(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let status = self.0.status.get_or_insert_default();
        status
            .provisioning_class_details
            .get_or_insert_default()
            .insert(key.into(), value.into());
        self
    }

    /// The request.
    pub fn build(self) -> ProvisioningRequest {
        self.0
    }
}
