//! A stand-in for the Job controller and the scheduler.

use k8s_openapi::api::batch::v1::Job;
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, Patch},
};
use provreq_examples::sample;
use serde_json::json;

use super::{Cluster, pods::Is};

impl Cluster {
    /// The manifest of the Job `train`, with two pods.
    pub fn manifest(&self) -> Job {
        sample::job(&self.namespace, "train", 2, sample::pod_template())
    }

    pub async fn add_suspended_job(&self) -> Job {
        let mut job = self.manifest();
        job.spec.as_mut().unwrap().suspend = Some(true);
        self.jobs().create(&Default::default(), &job).await.unwrap()
    }

    pub async fn job(&self) -> Job {
        self.jobs().get("train").await.unwrap()
    }

    pub async fn suspend_job(&self, suspend: bool) {
        let patch = Patch::Merge(json!({ "spec": { "suspend": suspend } }));
        self.jobs()
            .patch("train", &Default::default(), &patch)
            .await
            .unwrap();
    }

    /// Makes a pod from the Job's template.
    pub async fn add_pod_of(&self, job: &Job, name: &str, state: Is) {
        let mut pod = json!(job.spec.as_ref().unwrap().template);
        pod["metadata"]["name"] = json!(name);
        pod["metadata"]["labels"]["job-name"] = json!(job.name_any());
        pod["metadata"]["ownerReferences"] = json!([job.controller_owner_ref(&())]);
        self.add_pod(pod, state).await;
    }

    pub async fn delete_pods(&self) {
        let at_once = DeleteParams::default().grace_period(0);
        for pod in self.pods().list(&Default::default()).await.unwrap() {
            self.pods().delete(&pod.name_any(), &at_once).await.unwrap();
        }
    }
}

pub fn is_suspended(job: &Job) -> bool {
    job.spec.as_ref().unwrap().suspend == Some(true)
}
