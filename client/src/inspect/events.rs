//! The autoscalers' Events. A namespace may have thousands, so those of one object are asked for by its name.

use std::future;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use provreq_workload::explain::inspect::Query;
use serde_json::Value;

use super::read::{escaped, list, list_in, text};
use crate::{Clientset, Error};

/// The reasons that Cluster Autoscaler gives.
pub(super) const SCALE_UPS: [&str; 2] = ["NotTriggerScaleUp", "TriggeredScaleUp"];

impl Clientset {
    /// All Events with these reasons.
    pub(super) async fn events(
        &self,
        query: &Query,
        reasons: &[&str],
    ) -> Result<Vec<Value>, Error> {
        let mut events = Vec::new();
        for reason in reasons {
            let params = ListParams::default().fields(&format!("reason={reason}"));
            events.extend(
                list_in(self.connection().all_namespaces::<Event>(), query, &params).await?,
            );
        }
        Ok(events)
    }

    /// The Events on the pods that the autoscaler simulates for a request. It says the same of all pods of a set, but for
    /// the first few if they have room already, and for the last if it cannot keep up.
    pub(super) async fn events_of_request(&self, request: &Value) -> Result<Vec<Value>, Error> {
        let namespace = text(&request["metadata"]["namespace"]);
        let name = text(&request["metadata"]["name"]);
        let mut samples = Vec::new();
        for (index, set) in request["spec"]["podSets"]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
        {
            let last = set["count"].as_u64().unwrap_or_default().saturating_sub(1);
            let mut numbers = vec![last, last / 2, 0];
            numbers.dedup();
            samples.push(
                numbers
                    .iter()
                    .map(|number| format!("{name}-{index}-{number}"))
                    .collect(),
            );
        }
        let reads = samples
            .into_iter()
            .map(|pods| self.events_of_any(namespace, "Pod", pods));
        stream::iter(reads.collect::<Vec<_>>())
            .buffered(8)
            .try_concat()
            .await
    }

    /// Cluster Autoscaler's Events on the first of these objects that has some.
    pub(super) async fn events_of_any(
        &self,
        namespace: &str,
        kind: &str,
        names: Vec<String>,
    ) -> Result<Vec<Value>, Error> {
        let client = self.connection().namespaced::<Event>(namespace);
        for name in names {
            let fields = format!(
                "involvedObject.kind={kind},involvedObject.name={}",
                escaped(&name)
            );
            let mut events = list(&client, &ListParams::default().fields(&fields)).await?;
            events.retain(|event| SCALE_UPS.iter().any(|reason| event["reason"] == *reason));
            if !events.is_empty() {
                return Ok(events);
            }
        }
        Ok(Vec::new())
    }

    /// Karpenter's Events on a buffer's simulated pods. Any of those may be the one that fails, and no selector takes a prefix.
    pub(super) async fn failures_of_buffer(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Vec<Value>, Error> {
        let prefix = format!("capacity-buffer-{name}-");
        let is_own = |event: &Event| {
            event
                .involved_object
                .name
                .as_ref()
                .is_some_and(|it| it.starts_with(&prefix))
        };
        let params = ListParams::default().fields("reason=FailedScheduling");
        let all = self
            .connection()
            .namespaced::<Event>(namespace)
            .list_stream(&params);
        all.try_filter(|event| future::ready(is_own(event)))
            .map_ok(|event| serde_json::json!(event))
            .try_collect()
            .await
    }
}
