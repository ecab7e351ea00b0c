//! Creating a template for the pods as the server would admit them.

use k8s_openapi::api::core::v1::PodTemplate;
use kube::{ResourceExt, api::PostParams};

use super::{
    Driver,
    write::{is_over_quota, is_race},
};
use crate::{
    Error,
    provision::{DryRun, ProvisionError, dry_run},
};

/// A template that is yet to be created.
pub(super) struct Draft {
    pub given: PodTemplate,
    /// The same as a dry run of its pod showed it, if there was one.
    admitted: Option<PodTemplate>,
}

impl Driver<'_> {
    pub(super) async fn draft(&mut self, given: PodTemplate) -> Result<Draft, ProvisionError> {
        if self.description.dry_run == DryRun::Off {
            return Ok(Draft { given, admitted: None });
        }
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let error = match self.clients.pods.create(&params, &dry_run::pod_for(&given)).await {
            Ok(pod) => return Ok(Draft { admitted: Some(dry_run::template_like(pod, &given)), given }),
            Err(error) => error,
        };
        let is_strict = self.description.dry_run == DryRun::Strict;
        // A webhook for pods that is down gives 500 for as long as it is, and must not stop a request.
        let is_from_a_webhook = error.status().is_some_and(|status| status.code == 500);
        if error.is_transient() && (is_strict || !is_from_a_webhook) {
            return Err(error.into());
        }
        if is_strict {
            let template = self.description.qualified(&given.name_any());
            return Err(ProvisionError::DryRunFailed { template, refusal: error.into() });
        }
        self.note_dry_run_failure(&error);
        Ok(Draft { given, admitted: None })
    }

    pub(super) async fn create_template(&mut self, draft: &Draft) -> Result<PodTemplate, Error> {
        let params = PostParams::default();
        let Some(admitted) = draft.admitted.as_ref().filter(|admitted| **admitted != draft.given) else {
            return self.clients.templates.create(&params, &draft.given).await;
        };
        match self.clients.templates.create(&params, admitted).await {
            // A policy may forbid in a template what admission has added to the pod.
            Err(error) if self.description.dry_run == DryRun::BestEffort && is_about_content(&error) => {
                let created = self.clients.templates.create(&params, &draft.given).await?;
                self.note_dry_run_failure(&error);
                Ok(created)
            }
            result => result,
        }
    }

    fn note_dry_run_failure(&mut self, error: &Error) {
        let text = format!("the pods are asked for as given, without what admission may add: {error}");
        if self.dry_run_failures.contains(&text) {
            return;
        }
        tracing::warn!("{text}");
        self.dry_run_failures.push(text);
    }

    /// Why dry runs have failed, leaving out what this has said before.
    pub(in crate::provision) fn new_dry_run_failure(&mut self) -> Option<String> {
        let new = self.dry_run_failures[self.reported_failures..].join("; ");
        self.reported_failures = self.dry_run_failures.len();
        Some(new).filter(|new| !new.is_empty())
    }
}

fn is_about_content(error: &Error) -> bool {
    !(error.is_transient() || is_race(error) || is_over_quota(error))
}
