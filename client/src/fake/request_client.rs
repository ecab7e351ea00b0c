//! What the scripted autoscaler reads and writes for one request.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::StreamExt;
use k8s_openapi::{
    api::core::v1::{Event as PodEvent, EventSource, ObjectReference, PodTemplate},
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{
    ResourceExt,
    api::{DeleteParams, ObjectMeta, PostParams, Preconditions},
};
use provreq_api::{classes, conditions, v1::ProvisioningRequest};
use provreq_workload::lint::{self, Code};
use serde_json::json;

use crate::{Clientset, Error, Namespaced, informer::Event};

/// After a transient error.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

const MAX_EVENTS_PER_SET: i32 = 100;

pub(super) struct RequestClient {
    /// As it was first seen.
    pub request: ProvisioningRequest,
    requests: Namespaced<ProvisioningRequest>,
    templates: Namespaced<PodTemplate>,
    events: Namespaced<PodEvent>,
}

impl RequestClient {
    pub fn new(clients: &Clientset, request: &ProvisioningRequest) -> Self {
        let namespace = request.namespace().unwrap_or_default();
        Self {
            request: request.clone(),
            requests: clients.autoscaling().provisioning_requests(&namespace),
            templates: clients.connection().namespaced(&namespace),
            events: clients.connection().namespaced(&namespace),
        }
    }

    /// A message that names a template which does not exist, if there is one.
    pub async fn missing_template(&self) -> Result<Option<String>, Error> {
        for name in self.request.template_names() {
            if with_retries(|| self.templates.get_opt(name))
                .await?
                .is_none()
            {
                return Ok(Some(format!("PodTemplate {name} does not exist")));
            }
        }
        Ok(None)
    }

    /// Whether it is for a scale-up that upstream can never make.
    pub async fn is_impossible(&self) -> bool {
        let mut objects = Vec::new();
        for name in self.request.template_names() {
            // A missing one fails the request.
            let Ok(template) = with_retries(|| self.templates.get(name)).await else {
                return false;
            };
            objects.push(json!(template));
        }
        objects.push(json!(self.request));
        let is_obstacle =
            |code| matches!(code, Code::SeveralNodeGroups | Code::UnschedulableTemplate);
        self.request.spec.provisioning_class_name == classes::BEST_EFFORT_ATOMIC_SCALE_UP
            && lint::objects(&objects)
                .iter()
                .flatten()
                .any(|found| is_obstacle(found.code))
    }

    /// Waits until one of the request's templates is gone, and returns a message that names it.
    pub async fn wait_for_missing_template(&self) -> Result<String, Error> {
        let informer = self.templates.informer();
        // A template that goes before the first list causes no event.
        informer.wait_for_sync(conditions::BOOKING_DURATION).await?;
        let is_ours = |name: String| self.request.template_names().any(|ours| ours == name);
        let is_loss = |event: &Event<PodTemplate>| {
            std::future::ready(
                matches!(event, Event::Deleted(template) if is_ours(template.name_any())),
            )
        };
        let mut losses = informer.events().filter(is_loss);
        loop {
            if let Some(message) = self.missing_template().await? {
                return Ok(message);
            }
            if losses.next().await.is_none() {
                return std::future::pending().await;
            }
        }
    }

    /// Unlike most controllers, autoscalers move the transition time with every write.
    pub async fn set(
        &self,
        type_: &str,
        status: bool,
        reason: &str,
        message: &str,
    ) -> Result<(), Error> {
        let condition = Condition {
            last_transition_time: super::now(),
            ..conditions::new(type_, status, reason, message)
        };
        self.edit(|request| {
            let condition = Condition {
                observed_generation: request.metadata.generation,
                ..condition.clone()
            };
            let all = request
                .status
                .get_or_insert_default()
                .conditions
                .get_or_insert_default();
            match all.iter_mut().find(|existing| existing.type_ == type_) {
                Some(existing) => *existing = condition,
                None => all.push(condition),
            }
        })
        .await
    }

    pub async fn set_detail(&self, key: &str, value: &str) -> Result<(), Error> {
        self.edit(|request| {
            details_of(request).insert(key.into(), value.into());
        })
        .await
    }

    pub async fn add_missing_details(&self, details: &[(&str, &str)]) -> Result<(), Error> {
        self.edit(|request| {
            for &(key, value) in details {
                details_of(request)
                    .entry(key.into())
                    .or_insert(value.into());
            }
        })
        .await
    }

    pub async fn record_on_pods(&self, reason: &str, message: &str) -> Result<(), Error> {
        let params = PostParams::default();
        for (index, set) in self.request.spec.pod_sets.iter().enumerate() {
            for number in 0..set.count.min(MAX_EVENTS_PER_SET) {
                let event = self.event_on(
                    format!("{}-{index}-{number}", self.request.name_any()),
                    reason,
                    message,
                );
                with_retries(|| self.events.create(&params, &event)).await?;
            }
        }
        Ok(())
    }

    fn event_on(&self, pod: String, reason: &str, message: &str) -> PodEvent {
        let namespace = self.request.namespace().unwrap_or_default();
        PodEvent {
            metadata: ObjectMeta {
                generate_name: Some("scripted-autoscaler-".into()),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some("v1".into()),
                kind: Some("Pod".into()),
                uid: Some(format!("{namespace}/{pod}")),
                namespace: Some(namespace),
                name: Some(pod),
                ..ObjectReference::default()
            },
            type_: Some("Normal".into()),
            reason: Some(reason.into()),
            message: Some(message.into()),
            source: Some(EventSource {
                component: Some("cluster-autoscaler".into()),
                host: None,
            }),
            count: Some(1),
            first_timestamp: Some(super::now()),
            last_timestamp: Some(super::now()),
            ..PodEvent::default()
        }
    }

    pub async fn delete(&self) -> Result<(), Error> {
        let name = self.request.name_any();
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: self.request.uid(),
            resource_version: None,
        });
        with_retries(|| self.requests.delete(&name, &params))
            .await
            .map(drop)
    }

    async fn edit(&self, edit: impl Fn(&mut ProvisioningRequest) + Sync) -> Result<(), Error> {
        let name = self.request.name_any();
        let edit_same = |live: &mut ProvisioningRequest| {
            if live.uid() == self.request.uid() {
                edit(live);
            }
        };
        with_retries(|| self.requests.modify_status(&name, edit_same))
            .await
            .map(drop)
    }
}

/// Retries transient errors, so that the call survives a restart of a test control plane.
async fn with_retries<T, F: Future<Output = Result<T, Error>>>(
    call: impl Fn() -> F,
) -> Result<T, Error> {
    call.retry(BACKOFF).when(Error::is_transient).await
}

fn details_of(
    request: &mut ProvisioningRequest,
) -> &mut std::collections::BTreeMap<String, String> {
    request
        .status
        .get_or_insert_default()
        .provisioning_class_details
        .get_or_insert_default()
}
