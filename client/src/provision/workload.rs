//! The object that a caller gives as its workload.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use provreq_workload::{
    Kind, WorkloadError,
    internal::{
        Change, Demand, Forecast, RunState, check_change, check_own_controller, job_set_of,
        kind_of, queue_name, read_as,
    },
};
use serde_json::Value;

use super::description::{Description, Unusable};

#[derive(Clone, Debug)]
pub(super) struct WorkloadObject {
    pub object: Value,
    /// Its kind, if the caller has described that.
    pub custom_kind: Option<&'static Kind>,
    /// For a TrainJob, the runtime that has its templates.
    pub runtime: Option<Value>,
    /// How many pod sets the caller gave before it.
    pub position: usize,
}

impl WorkloadObject {
    /// The same workload, as another copy of its object shows it.
    pub fn with_object(&self, object: Value) -> Self {
        Self {
            object,
            custom_kind: self.custom_kind,
            runtime: self.runtime.clone(),
            position: self.position,
        }
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or_default()
    }

    /// `None` for a manifest.
    pub fn uid(&self) -> Option<&str> {
        self.text("/metadata/uid")
    }

    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.object
            .pointer(pointer)?
            .as_str()
            .filter(|text| !text.is_empty())
    }

    pub fn kind(&self) -> Result<&'static Kind, WorkloadError> {
        kind_of(&self.object, self.custom_kind)
    }

    pub fn control(&self) -> Result<RunState, WorkloadError> {
        Ok(RunState::of(self.kind()?, &self.object))
    }

    /// Checks that capacity which is attached with this change would be of use to it.
    pub fn check_usable(&self, change: Change) -> Result<(), WorkloadError> {
        check_own_controller(&self.object)?;
        check_change(self.kind()?, &self.object, change)
    }

    /// The pods that it wants now.
    pub fn demand(&self) -> Option<Demand> {
        let template_source = self.template_source().ok()?;
        Demand::of_kind(
            kind_of(&template_source, self.custom_kind).ok()?,
            &template_source,
        )
    }

    /// `None` for a manifest.
    pub fn reference(&self) -> Option<OwnerReference> {
        Some(OwnerReference {
            uid: self.uid()?.into(),
            // Even with a field missing, the uid tells our objects from others'.
            api_version: self.text("/apiVersion").unwrap_or_default().into(),
            kind: self.text("/kind").unwrap_or_default().into(),
            name: self.name().into(),
            controller: Some(true),
            block_owner_deletion: None,
        })
    }

    /// Adds its pod sets, parameters and queue. An owner or a parameter that the caller has set wins.
    pub fn add_to(&self, description: &mut Description) {
        // Even a workload that cannot be read has to be the owner, or a release would miss its objects.
        if description.owner.is_none() && self.uid().is_some() {
            description.set_owner(self.reference(), self.text("/metadata/namespace"));
        }
        if let Some(queue) = queue_name(&self.object) {
            description.queue = Some(queue.into());
        }
        if let Err(error) = self.add_pod_sets(description) {
            description.unusable = Some(Unusable::Unreadable(error));
        }
    }

    fn add_pod_sets(&self, description: &mut Description) -> Result<(), WorkloadError> {
        let template_source = self.template_source()?;
        let kind = kind_of(&template_source, self.custom_kind)?;
        let read = read_as(Some(kind), &template_source)?;
        if let Some(namespace) = read
            .namespace
            .filter(|namespace| namespace != description.namespace())
        {
            description.unusable = Some(Unusable::InNamespace(namespace));
            return Ok(());
        }
        description.custom_kind = self.custom_kind;
        description.forecast = Forecast::of(kind, &template_source)?;
        description
            .workload
            .pod_sets
            .splice(self.position..self.position, read.pod_sets);
        for (key, value) in read.annotations {
            description.workload.annotations.entry(key).or_insert(value);
        }
        Ok(())
    }

    /// The object that has the pod templates: the workload itself or, for a TrainJob, its JobSet.
    pub fn template_source(&self) -> Result<Value, WorkloadError> {
        match &self.runtime {
            Some(runtime) => job_set_of(&self.object, runtime),
            None => Ok(self.object.clone()),
        }
    }
}
