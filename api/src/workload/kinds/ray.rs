//! KubeRay's kinds, whose operator adds containers and pods that no template shows.

use k8s_openapi::{
    api::core::v1::{Container, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};
use serde_json::{Value, json};

use crate::{
    inventory::text,
    workload::{
        error::WorkloadError,
        field::Field,
        kind::{Kind, ParametersOn, Slots, labelled},
        progress::Stage,
        slot::Slot,
    },
};

const CLUSTER_LABEL: &str = "ray.io/cluster";

pub(super) const CLUSTER: Kind = Kind {
    group: "ray.io",
    name: "RayCluster",
    plural: "rayclusters",
    versions: &["v1", "v1alpha1"],
    short_names: &[],
    parameters: ParametersOn::Top,
    makes_through: &[],
    set_labels: &["ray.io/group", "ray.io/node-type"],
    tally: None,
    slots: |root| cluster(&root.spec()?),
    selectors: |cluster| Vec::from_iter(labelled(CLUSTER_LABEL, &cluster["metadata"]["name"])),
    stage: |cluster| Stage::unless_suspended(&cluster["spec"]["suspend"]),
};

pub(super) const JOB: Kind = Kind {
    name: "RayJob",
    plural: "rayjobs",
    // Its submitter is a Job of the same name.
    makes_through: &[CLUSTER.name, "Job"],
    slots: |root| job(&root.spec()?),
    selectors: |job| {
        let cluster = labelled(CLUSTER_LABEL, &job["status"]["rayClusterName"]);
        cluster.into_iter().chain(labelled("job-name", &job["metadata"]["name"])).collect()
    },
    stage: job_stage,
    ..CLUSTER
};

/// `jobStatus` alone is not final, since a failed run may be tried again.
fn job_stage(job: &Value) -> Stage {
    let status = &job["status"];
    match (text(&status["jobDeploymentStatus"]), text(&status["jobStatus"])) {
        ("Failed" | "ValidationFailed", _) | ("Complete", "FAILED") => Stage::failed(status),
        ("Complete", _) => Stage::Finished,
        _ => Stage::unless_suspended(&job["spec"]["suspend"]),
    }
}

fn cluster(spec: &Field) -> Slots {
    let mut head = Slot::new("head", 1, &head_template(spec));
    if spec.get("enableInTreeAutoscaling").optional()? == Some(true) {
        let given = spec.get("autoscalerOptions").get("resources").optional()?;
        let resources = given.unwrap_or_else(|| resources(["500m", "512Mi"], ["500m", "512Mi"]));
        head.sidecars.push(container("autoscaler", resources, spec));
    }
    let mut slots = vec![head];
    for group in spec.get("workerGroupSpecs").items()? {
        let name: String = group.get("groupName").required()?;
        let hosts = group.get("numOfHosts").count()?.unwrap_or(1).max(1);
        slots.push(Slot::new(&name, group.get("replicas").times(hosts)?, &group.get("template")));
    }
    Ok(slots)
}

fn job(spec: &Field) -> Slots {
    if spec.get("clusterSelector").value.as_object().is_some_and(|selector| !selector.is_empty()) {
        return Err(WorkloadError::NoClusterOfItsOwn);
    }
    let cluster_spec = spec.get("rayClusterSpec").object()?;
    let mut slots = cluster(&cluster_spec)?;
    let submitter = container("ray-job-submitter", resources(["500m", "200Mi"], ["1", "1Gi"]), &cluster_spec);
    match spec.get("submissionMode").optional::<String>()?.as_deref() {
        None | Some("K8sJobMode") => {
            let mut slot = Slot::new("submitter", 1, &spec.get("submitterPodTemplate"));
            slot.default = Some(json!({ "spec": { "containers": [submitter], "restartPolicy": "Never" } }));
            slots.push(slot);
        }
        Some("SidecarMode") => slots[0].sidecars.push(submitter),
        // In the other modes, no pod submits the job.
        Some(_) => {}
    }
    Ok(slots)
}

fn head_template<'a>(cluster_spec: &Field<'a>) -> Field<'a> {
    cluster_spec.get("headGroupSpec").get("template")
}

/// One of the operator's own containers, which run the head's image.
fn container(name: &str, resources: ResourceRequirements, cluster_spec: &Field) -> Container {
    let image = head_template(cluster_spec).value["spec"]["containers"][0]["image"].as_str();
    Container {
        name: name.into(),
        image: image.map(Into::into),
        resources: Some(resources),
        ..Container::default()
    }
}

/// Each pair is CPU and memory.
fn resources(requests: [&str; 2], limits: [&str; 2]) -> ResourceRequirements {
    let amounts = |[cpu, memory]: [&str; 2]| {
        Some([("cpu".into(), Quantity(cpu.into())), ("memory".into(), Quantity(memory.into()))].into())
    };
    ResourceRequirements {
        requests: amounts(requests),
        limits: amounts(limits),
        ..ResourceRequirements::default()
    }
}
