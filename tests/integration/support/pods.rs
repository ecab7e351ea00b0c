//! Jobs and pods in chosen states, with the test in the roles of their controller, the scheduler and the kubelet.

use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{Resource, ResourceExt, api::Patch};
use provreq_api::annotations::CONSUME_REQUEST;
use provreq_client::{Namespaced, fake};
use provreq_examples::sample;
use serde_json::{Value, json};

use super::Cluster;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Is {
    Gated,
    Refused,
    Unpulled,
    Ready,
    Succeeded,
}

/// A pod of the sample's shape, with another annotation that has to stay.
pub fn pod(name: &str, request: &str) -> Value {
    let annotations = json!({ "other": "kept", CONSUME_REQUEST: request });
    let metadata =
        json!({ "name": name, "labels": { "job-name": "train" }, "annotations": annotations });
    json!({ "metadata": metadata, "spec": sample::pod_template().spec })
}

pub fn pod_of(job: &Job, name: &str, request: &str) -> Value {
    let mut pod = pod(name, request);
    pod["metadata"]["ownerReferences"] = json!([job.controller_owner_ref(&())]);
    pod
}

/// The status of a Job that has ended as `Complete` or as `Failed`.
pub fn ended_as(type_: &str) -> Value {
    let is_complete = type_ == "Complete";
    let (first, reason) = if is_complete {
        ("SuccessCriteriaMet", "CompletionsReached")
    } else {
        ("FailureTarget", "BackoffLimitExceeded")
    };
    let conditions =
        [first, type_].map(|type_| json!({ "type": type_, "status": "True", "reason": reason }));
    json!({ "conditions": conditions, "completionTime": is_complete.then(fake::now) })
}

impl Cluster {
    pub fn pods(&self) -> Namespaced<Pod> {
        self.clients.connection().namespaced(&self.namespace)
    }

    pub fn jobs(&self) -> Namespaced<Job> {
        self.clients.connection().namespaced(&self.namespace)
    }

    /// Creates the Job `train`.
    pub async fn add_job(&self, parallelism: i32, completions: i32) -> Job {
        let mut job = sample::job(
            &self.namespace,
            "train",
            parallelism,
            sample::pod_template(),
        );
        job.spec.as_mut().unwrap().completions = Some(completions);
        self.jobs().create(&Default::default(), &job).await.unwrap()
    }

    /// Adds to the status of the Job `train`, which has then started.
    pub async fn report_on_job(&self, mut status: Value) {
        status["startTime"] = "2026-01-01T00:00:00Z".into();
        let patch = Patch::Merge(json!({ "status": status }));
        self.jobs()
            .patch_status("train", &Default::default(), &patch)
            .await
            .unwrap();
    }

    pub async fn add_pod(&self, mut pod: Value, state: Is) {
        let refusal = |reason| json!([{ "type": "PodScheduled", "status": "False", "reason": reason, "message": "no room" }]);
        let status = match state {
            Is::Gated => json!({ "conditions": refusal("SchedulingGated") }),
            Is::Refused => json!({ "conditions": refusal("Unschedulable") }),
            Is::Unpulled => {
                let state = json!({ "waiting": { "reason": "ImagePullBackOff" } });
                let container = json!({ "name": "trainer", "image": "i", "imageID": "", "ready": false, "restartCount": 0, "state": state });
                json!({ "containerStatuses": [container] })
            }
            Is::Ready => {
                json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] })
            }
            Is::Succeeded => json!({ "phase": "Succeeded" }),
        };
        match state {
            Is::Gated => pod["spec"]["schedulingGates"] = json!([{ "name": "example.com/gate" }]),
            Is::Refused => {}
            Is::Unpulled | Is::Ready | Is::Succeeded => pod["spec"]["nodeName"] = "node".into(),
        }
        let pod = self
            .pods()
            .create(&Default::default(), &serde_json::from_value(pod).unwrap())
            .await
            .unwrap();
        let patch = Patch::Merge(json!({ "status": status }));
        self.pods()
            .patch_status(&pod.name_any(), &Default::default(), &patch)
            .await
            .unwrap();
    }
}
