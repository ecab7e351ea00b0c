//! A GPU training job to ask capacity for.

use k8s_openapi::{
    api::{
        batch::v1::{Job, JobSpec},
        core::v1::{Container, PodSpec, PodTemplateSpec, ResourceRequirements},
    },
    apimachinery::pkg::api::resource::Quantity,
};
use kube::api::ObjectMeta;

/// The resource that the pods need.
pub const GPU: &str = "nvidia.com/gpu";

/// A pod that needs one GPU.
pub fn pod_template() -> PodTemplateSpec {
    let container = Container {
        name: "trainer".into(),
        image: Some("example.com/trainer:1".into()),
        resources: Some(ResourceRequirements {
            limits: Some([(GPU.into(), Quantity("1".into()))].into()),
            ..Default::default()
        }),
        ..Default::default()
    };
    let spec = PodSpec {
        containers: vec![container],
        restart_policy: Some("Never".into()),
        ..Default::default()
    };
    PodTemplateSpec {
        metadata: None,
        spec: Some(spec),
    }
}

/// A Job that runs `pods` of `template` at once.
pub fn job(namespace: &str, name: &str, pods: i32, template: PodTemplateSpec) -> Job {
    Job {
        metadata: ObjectMeta {
            name: Some(name.into()),
            namespace: Some(namespace.into()),
            ..Default::default()
        },
        spec: Some(JobSpec {
            parallelism: Some(pods),
            completions: Some(pods),
            template,
            ..Default::default()
        }),
        status: None,
    }
}
