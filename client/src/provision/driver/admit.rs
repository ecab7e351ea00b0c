//! Creating a template for the pods as the server would admit them.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{PodSpec, PodTemplate};
use kube::{ResourceExt, api::PostParams, core::NamespaceResourceScope};
use provreq_workload::internal::{NewerFields, not_checked};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    errors::{is_about_content, is_refusal_of_the_pod, is_server_busy},
    state::{Driver, MAX_CONCURRENT_CALLS},
};
use crate::{
    Error, Namespaced, Object,
    inspect::Raw,
    provision::{DryRun, ProvisionError, dry_run},
};

/// How long a dry run may take under [`DryRun::BestEffort`]. The server by default gives a webhook ten seconds.
const DRY_RUN_TIMEOUT: Duration = Duration::from_secs(15);
/// How often such a dry run is retried when the server is busy, and after how long.
const DRY_RUN_RETRIES: usize = 2;
const DRY_RUN_RETRY_DELAY: Duration = Duration::from_secs(1);

/// A template that is yet to be created.
pub(super) struct Draft {
    pub given: PodTemplate,
    /// The template with the changes that admission made to its pod in a dry run. `None` without a dry run.
    admitted: Option<PodTemplate>,
}

impl Draft {
    /// The pods as far as they are known.
    pub fn pod(&self) -> Option<&PodSpec> {
        self.admitted
            .as_ref()
            .unwrap_or(&self.given)
            .template
            .as_ref()?
            .spec
            .as_ref()
    }
}

/// The result of a pod's dry run.
enum Admission {
    Admitted(Box<PodTemplate>),
    Failed(Error),
    TimedOut,
}

/// A template that has been created.
pub(super) struct CreatedTemplate {
    template: PodTemplate,
    /// Why it was created as given, and not as admitted.
    refusal: Option<Error>,
}

impl Driver<'_> {
    /// Prepares templates for creation, with a dry run of each one's pod. After one times out, no more are started.
    pub(super) async fn drafts(
        &mut self,
        templates: &[PodTemplate],
    ) -> Result<Vec<Draft>, ProvisionError> {
        let constrained = self.with_volume_topology(templates).await?;
        let mut drafts = Vec::new();
        let mut tries_dry_runs = self.description.dry_run != DryRun::Off;
        for (templates, constrained) in templates
            .chunks(MAX_CONCURRENT_CALLS)
            .zip(constrained.chunks(MAX_CONCURRENT_CALLS))
        {
            let mut results = Vec::new();
            if tries_dry_runs {
                results = join_all(constrained.iter().map(|template| self.admit(template))).await;
            }
            let mut results = results.into_iter();
            for (given, constrained) in templates.iter().zip(constrained) {
                let mut draft = Draft {
                    given: dry_run::with_change_annotation(constrained.clone(), given),
                    admitted: None,
                };
                match results.next() {
                    None => {}
                    Some(Admission::Admitted(pods)) => {
                        draft.admitted = Some(dry_run::with_change_annotation(*pods, given))
                    }
                    Some(Admission::Failed(error)) => self.warn_or_fail_dry_run(given, error)?,
                    Some(Admission::TimedOut) => {
                        tries_dry_runs = false;
                        self.note_dry_run_failure(&format!(
                            "a pod's dry run took over {} s",
                            DRY_RUN_TIMEOUT.as_secs()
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
        let mut pod = json!(dry_run::pod_for(given));
        NewerFields::of(given).restore(&mut pod["spec"]);
        let create = || create_as_json(&self.clients.pods, &params, &pod);
        let create_with_retries = async {
            for _ in 0..DRY_RUN_RETRIES {
                match create().await {
                    Err(error) if is_server_busy(&error) => sleep(DRY_RUN_RETRY_DELAY).await,
                    result => return result,
                }
            }
            create().await
        };
        let result = match self.description.dry_run {
            DryRun::BestEffort => timeout(DRY_RUN_TIMEOUT, create_with_retries).await,
            DryRun::Strict | DryRun::Off => Ok(create().await),
        };
        match result {
            Ok(Ok((pod, written))) => {
                let spec = pod.spec.as_ref();
                let newer = spec.map(|spec| NewerFields::between(&written["spec"], spec));
                let mut admitted = dry_run::template_from_pod(pod, given);
                newer.unwrap_or_default().store_on(&mut admitted);
                Admission::Admitted(admitted.into())
            }
            Ok(Err(error)) => Admission::Failed(error),
            Err(_) => Admission::TimedOut,
        }
    }

    fn warn_or_fail_dry_run(
        &mut self,
        given: &PodTemplate,
        error: Error,
    ) -> Result<(), ProvisionError> {
        let is_strict = self.description.dry_run == DryRun::Strict;
        // A webhook for pods may answer with any code, or not at all, for as long as it is down.
        let may_be_from_webhook =
            error.status().is_some() || matches!(error, Error::Timeout { .. });
        if error.is_transient() && (is_strict || !may_be_from_webhook) {
            return Err(error.into());
        }
        if is_strict || is_refusal_of_the_pod(&error) {
            let template = self.description.qualified(&given.name_any());
            return Err(ProvisionError::DryRunFailed {
                template,
                refusal: error.into(),
            });
        }
        self.note_dry_run_failure(&error);
        Ok(())
    }

    pub(super) async fn create_template(&self, draft: &Draft) -> Result<CreatedTemplate, Error> {
        let mut refusal = None;
        if let Some(admitted) = &draft.admitted
            && *admitted != draft.given
        {
            match self.post_template(admitted).await {
                Ok(template) => {
                    return Ok(CreatedTemplate {
                        template,
                        refusal: None,
                    });
                }
                // A policy may forbid in a template what admission has added to the pod.
                Err(error)
                    if self.description.dry_run == DryRun::BestEffort
                        && is_about_content(&error) =>
                {
                    refusal = Some(error)
                }
                Err(error) => return Err(error),
            }
        }
        let template = self.post_template(&draft.given).await?;
        Ok(CreatedTemplate { template, refusal })
    }

    async fn post_template(&self, template: &PodTemplate) -> Result<PodTemplate, Error> {
        let object = NewerFields::to_manifest(template);
        let (created, _) =
            create_as_json(&self.clients.templates, &PostParams::default(), &object).await?;
        Ok(created)
    }

    pub(super) fn note_created(&mut self, created: CreatedTemplate) -> PodTemplate {
        if let Some(refusal) = &created.refusal {
            self.note_dry_run_failure(refusal);
        }
        created.template
    }

    fn note_dry_run_failure(&mut self, error: &dyn std::fmt::Display) {
        let message =
            format!("the pods are asked for as given, without what admission may add: {error}");
        self.warn(not_checked(
            "dry run",
            message,
            "allow `create` on pods, and check the webhooks for pods",
        ));
    }
}

/// Creates the object as JSON, so that fields which `K` lacks are kept. Returns the reply as a `K` and as JSON.
async fn create_as_json<K>(
    client: &Namespaced<K>,
    params: &PostParams,
    object: &Value,
) -> Result<(K, Value), Error>
where
    K: Object<Scope = NamespaceResourceScope>,
{
    let unusable = |error| Error::BadInput(format!("the pods cannot be converted: {error}"));
    let raw: Raw<K> = Deserialize::deserialize(object).map_err(unusable)?;
    let created = json!(client.decoded_as::<Raw<K>>().create(params, &raw).await?);
    Ok((K::deserialize(&created).map_err(unusable)?, created))
}
