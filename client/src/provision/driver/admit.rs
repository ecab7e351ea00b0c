//! Creating a template for the pods as the server would admit them.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::PodTemplate;
use kube::{ResourceExt, api::PostParams};
use tokio::time::{sleep, timeout};

use super::{
    AT_ONCE, Driver,
    write::{is_over_quota, is_race},
};
use crate::{
    Error,
    provision::{DryRun, ProvisionError, dry_run},
};

/// How long a dry run may take under [`DryRun::BestEffort`]. The server by default gives a webhook ten seconds.
const PATIENCE: Duration = Duration::from_secs(15);
/// How often such a dry run is tried again when the server is busy, and after how long.
const RETRIES: usize = 2;
const PAUSE: Duration = Duration::from_secs(1);

/// A template that is yet to be created.
pub(super) struct Draft {
    pub given: PodTemplate,
    /// The same as a dry run of its pod showed it, if there was one.
    admitted: Option<PodTemplate>,
}

/// What came of a pod's dry run.
enum Admission {
    Admitted(Box<PodTemplate>),
    Failed(Error),
    Unanswered,
}

/// A template that has been created.
pub(super) struct Created {
    template: PodTemplate,
    /// Why it was created as given, and not as admitted.
    refusal: Option<Error>,
}

impl Driver<'_> {
    pub(super) async fn drafts(
        &mut self,
        templates: &[PodTemplate],
    ) -> Result<Vec<Draft>, ProvisionError> {
        let placed = self.placed(templates).await?;
        let mut drafts = Vec::new();
        let mut tries_dry_runs = self.description.dry_run != DryRun::Off;
        for (templates, placed) in templates.chunks(AT_ONCE).zip(placed.chunks(AT_ONCE)) {
            let tried = placed.iter().filter(|_| tries_dry_runs);
            let mut results = join_all(tried.map(|placed| self.admit(placed)))
                .await
                .into_iter();
            for (given, placed) in templates.iter().zip(placed) {
                let mut draft = Draft {
                    given: dry_run::noting_changes(placed.clone(), given),
                    admitted: None,
                };
                match results.next() {
                    None => {}
                    Some(Admission::Admitted(pods)) => {
                        draft.admitted = Some(dry_run::noting_changes(*pods, given))
                    }
                    Some(Admission::Failed(error)) => self.go_on_without_dry_run(given, error)?,
                    Some(Admission::Unanswered) => {
                        tries_dry_runs = false;
                        self.note_dry_run_failure(&format!(
                            "a pod's dry run took over {} s",
                            PATIENCE.as_secs()
                        ));
                    }
                }
                drafts.push(draft);
            }
        }
        Ok(drafts)
    }

    async fn admit(&self, given: &PodTemplate) -> Admission {
        let params = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        let pod = dry_run::pod_for(given);
        let once = || self.clients.pods.create(&params, &pod);
        let persistently = async {
            for _ in 0..RETRIES {
                match once().await {
                    Err(error)
                        if error
                            .status()
                            .is_some_and(|status| matches!(status.code, 429 | 503)) =>
                    {
                        sleep(PAUSE).await
                    }
                    result => return result,
                }
            }
            once().await
        };
        let result = match self.description.dry_run {
            DryRun::BestEffort => timeout(PATIENCE, persistently).await,
            DryRun::Strict | DryRun::Off => Ok(once().await),
        };
        match result {
            Ok(Ok(pod)) => Admission::Admitted(dry_run::template_like(pod, given).into()),
            Ok(Err(error)) => Admission::Failed(error),
            Err(_) => Admission::Unanswered,
        }
    }

    fn go_on_without_dry_run(
        &mut self,
        given: &PodTemplate,
        error: Error,
    ) -> Result<(), ProvisionError> {
        let is_strict = self.description.dry_run == DryRun::Strict;
        // A webhook for pods may answer with any code, or not at all, for as long as it is down.
        let may_be_a_webhooks = error.status().is_some() || matches!(error, Error::Timeout { .. });
        if error.is_transient() && (is_strict || !may_be_a_webhooks) {
            return Err(error.into());
        }
        if is_strict {
            let template = self.description.qualified(&given.name_any());
            return Err(ProvisionError::DryRunFailed {
                template,
                refusal: error.into(),
            });
        }
        self.note_dry_run_failure(&error);
        Ok(())
    }

    pub(super) async fn create_template(&self, draft: &Draft) -> Result<Created, Error> {
        let params = PostParams::default();
        let create = async |template| self.clients.templates.create(&params, template).await;
        let Some(admitted) = draft
            .admitted
            .as_ref()
            .filter(|admitted| **admitted != draft.given)
        else {
            return Ok(Created {
                template: create(&draft.given).await?,
                refusal: None,
            });
        };
        match create(admitted).await {
            // A policy may forbid in a template what admission has added to the pod.
            Err(error)
                if self.description.dry_run == DryRun::BestEffort && is_about_content(&error) =>
            {
                Ok(Created {
                    template: create(&draft.given).await?,
                    refusal: Some(error),
                })
            }
            result => Ok(Created {
                template: result?,
                refusal: None,
            }),
        }
    }

    pub(super) fn note_created(&mut self, created: Created) -> PodTemplate {
        if let Some(refusal) = &created.refusal {
            self.note_dry_run_failure(refusal);
        }
        created.template
    }

    fn note_dry_run_failure(&mut self, error: &dyn std::fmt::Display) {
        let text =
            format!("the pods are asked for as given, without what admission may add: {error}");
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
