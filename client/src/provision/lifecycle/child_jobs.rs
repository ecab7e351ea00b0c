//! Deleting the Jobs of a suspended workload that would not get a change to its templates.

use k8s_openapi::api::batch::v1::Job;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
};
use provreq_workload::internal::{Change, child_jobs, kind_of};
use serde_json::json;

use super::workload_client::WriteMode;
use crate::{
    Error, Namespaced,
    provision::{Capacity, Provision, ProvisionError, workload::WorkloadObject},
};

pub(super) struct ChildJobs {
    client: Namespaced<Job>,
    stale: Vec<Job>,
    /// A Job that is stale or may turn out to be. A dry run of its deletion checks the permission.
    dry_run_target: Option<Job>,
}

impl ChildJobs {
    /// Finds the Jobs that would be stale once the workload is attached to this capacity.
    pub async fn read(
        provision: &Provision,
        workload: &WorkloadObject,
        capacity: &Capacity,
    ) -> Result<Self, ProvisionError> {
        let connection = &provision.clients.connection;
        let client = connection.namespaced::<Job>(provision.description.namespace());
        let mut stale = Vec::new();
        let mut dry_run_target = None;
        let mut template_source = workload.template_source()?;
        let kind = kind_of(&template_source, workload.custom_kind)?;
        if let (Some(selector), Some(_)) =
            (child_jobs::selector(kind, &template_source), workload.uid())
        {
            capacity.attach_workload(&mut template_source)?;
            match client
                .list(&ListParams::default().labels_from(&selector))
                .await
            {
                Ok(jobs) => stale = jobs.items,
                Err(Error::Forbidden { .. }) if provision.change() == Change::Nothing => {}
                Err(error) => return Err(error.into()),
            }
            if provision.change() > Change::Nothing && child_jobs::miss_additions(kind) {
                dry_run_target = stale.first().cloned();
            }
            stale.retain(|job| child_jobs::is_stale(kind, &template_source, &json!(job)));
        }
        let dry_run_target = stale.first().cloned().or(dry_run_target);
        Ok(Self {
            client,
            stale,
            dry_run_target,
        })
    }

    pub fn are_up_to_date(&self) -> bool {
        self.stale.is_empty()
    }

    /// Fails if a Job may have to be deleted, and that is not allowed.
    pub async fn check_deletable(&self) -> Result<(), Error> {
        match &self.dry_run_target {
            Some(job) => self.delete(job, WriteMode::DryRun).await,
            None => Ok(()),
        }
    }

    pub async fn delete_stale(&self) -> Result<(), Error> {
        for job in &self.stale {
            self.delete(job, WriteMode::Real).await?;
        }
        Ok(())
    }

    async fn delete(&self, job: &Job, write: WriteMode) -> Result<(), Error> {
        let params = DeleteParams {
            dry_run: write == WriteMode::DryRun,
            // A Job that has changed may have been resumed.
            preconditions: Some(Preconditions {
                uid: job.uid(),
                resource_version: job.resource_version(),
            }),
            ..DeleteParams::background()
        };
        match self.client.delete(&job.name_any(), &params).await {
            Ok(_) | Err(Error::NotFound { .. }) => Ok(()),
            Err(Error::Conflict { .. }) => {
                Err(Error::Contended(format!("the Job {}", job.name_any())))
            }
            Err(error) => Err(error),
        }
    }
}
