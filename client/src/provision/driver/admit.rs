//! Creating a template for the pods as the server would admit them.

use futures::future::join_all;
use k8s_openapi::api::core::v1::PodTemplate;
use kube::{ResourceExt, api::PostParams};

use super::{
    AT_ONCE, Driver,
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

/// A template that has been created.
pub(super) struct Created {
    template: PodTemplate,
    /// Why it was created as given, and not as admitted.
    refusal: Option<Error>,
}

impl Driver<'_> {
    pub(super) async fn drafts(&mut self, templates: &[PodTemplate]) -> Result<Vec<Draft>, ProvisionError> {
        let as_given = |given: &PodTemplate| Draft { given: given.clone(), admitted: None };
        if self.description.dry_run == DryRun::Off {
            return Ok(templates.iter().map(as_given).collect());
        }
        let mut drafts = Vec::new();
        for templates in templates.chunks(AT_ONCE) {
            let results = join_all(templates.iter().map(|given| self.admit(given))).await;
            for (given, result) in templates.iter().zip(results) {
                match result {
                    Ok(admitted) => drafts.push(Draft { admitted: Some(admitted), ..as_given(given) }),
                    Err(error) => {
                        self.go_on_without_dry_run(given, error)?;
                        drafts.push(as_given(given));
                    }
                }
            }
        }
        Ok(drafts)
    }

    async fn admit(&self, given: &PodTemplate) -> Result<PodTemplate, Error> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let pod = self.clients.pods.create(&params, &dry_run::pod_for(given)).await?;
        Ok(dry_run::template_like(pod, given))
    }

    fn go_on_without_dry_run(&mut self, given: &PodTemplate, error: Error) -> Result<(), ProvisionError> {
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
        Ok(())
    }

    pub(super) async fn create_template(&self, draft: &Draft) -> Result<Created, Error> {
        let params = PostParams::default();
        let create = async |template| self.clients.templates.create(&params, template).await;
        let Some(admitted) = draft.admitted.as_ref().filter(|admitted| **admitted != draft.given) else {
            return Ok(Created { template: create(&draft.given).await?, refusal: None });
        };
        match create(admitted).await {
            // A policy may forbid in a template what admission has added to the pod.
            Err(error) if self.description.dry_run == DryRun::BestEffort && is_about_content(&error) => {
                Ok(Created { template: create(&draft.given).await?, refusal: Some(error) })
            }
            result => Ok(Created { template: result?, refusal: None }),
        }
    }

    pub(super) fn note_created(&mut self, created: Created) -> PodTemplate {
        if let Some(refusal) = &created.refusal {
            self.note_dry_run_failure(refusal);
        }
        created.template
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
