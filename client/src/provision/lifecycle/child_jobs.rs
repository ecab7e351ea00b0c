//! Deleting the Jobs of a held workload that would not get a change to its templates.

use k8s_openapi::api::batch::v1::Job;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
};
use provreq_workload::internal::{Change, child_jobs, kind_of};
use serde_json::json;

use super::workload_client::Write;
use crate::{
    Error, Namespaced,
    provision::{Capacity, Provision, ProvisionError, workload::Workload},
};

pub(super) struct ChildJobs {
    client: Namespaced<Job>,
    stale: Vec<Job>,
    /// One that is stale, or may turn out to be.
    doubtful: Option<Job>,
}

impl ChildJobs {
    /// Finds those that would be stale once the workload has this capacity.
    pub async fn read(
        provision: &Provision,
        workload: &Workload,
        capacity: &Capacity,
    ) -> Result<Self, ProvisionError> {
        let connection = &provision.clients.connection;
        let client = connection.namespaced::<Job>(provision.description.namespace());
        let mut stale = Vec::new();
        let mut doubtful = None;
        let mut runner = workload.runner()?;
        let kind = kind_of(&runner, workload.own_kind)?;
        if let (Some(selector), Some(_)) = (child_jobs::selector(kind, &runner), workload.uid()) {
            capacity.attach_workload(&mut runner)?;
            match client
                .list(&ListParams::default().labels_from(&selector))
                .await
            {
                Ok(jobs) => stale = jobs.items,
                Err(Error::Forbidden { .. }) if provision.change() == Change::Nothing => {}
                Err(error) => return Err(error.into()),
            }
            if provision.change() > Change::Nothing && child_jobs::miss_additions(kind) {
                doubtful = stale.first().cloned();
            }
            stale.retain(|job| child_jobs::is_stale(kind, &runner, &json!(job)));
        }
        let doubtful = stale.first().cloned().or(doubtful);
        Ok(Self {
            client,
            stale,
            doubtful,
        })
    }

    pub fn are_up_to_date(&self) -> bool {
        self.stale.is_empty()
    }

    /// Fails if a Job may have to be deleted, and that is not allowed.
    pub async fn check_deletable(&self) -> Result<(), Error> {
        match &self.doubtful {
            Some(job) => self.delete(job, Write::DryRun).await,
            None => Ok(()),
        }
    }

    pub async fn delete_stale(&self) -> Result<(), Error> {
        for job in &self.stale {
            self.delete(job, Write::Real).await?;
        }
        Ok(())
    }

    async fn delete(&self, job: &Job, write: Write) -> Result<(), Error> {
        let params = DeleteParams {
            dry_run: write == Write::DryRun,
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
