//! KubeRay's kinds, whose operator adds containers and pods that no template shows.

use k8s_openapi::{
    api::core::v1::{Container, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};
use serde_json::{Value, json};

use super::batch::{JOB_NAME_LABELS, with_job_name_labels};
use crate::{
    inventory::{self, members, text},
    kinds::{
        error::WorkloadError,
        field::Field,
        kind::{Kind, PodSetInfos, label_selector},
        pod_set_info::PodSetInfo,
        progress::{Life, StatusCounts, is_condition_true, reported, unsigned},
    },
};

const CLUSTER_LABEL: &str = "ray.io/cluster";
const GROUP_LABEL: &str = "ray.io/group";
const TYPE_LABEL: &str = "ray.io/node-type";

pub(super) const CLUSTER: Kind = Kind {
    versions: &["v1", "v1alpha1"],
    other_set_labels: &[GROUP_LABEL, TYPE_LABEL],
    label_prefixes: &["ray.io/"],
    outlives_booking: |cluster| is_autoscaling(&cluster["spec"]),
    has_stopped: |cluster| cluster["status"]["state"] != "ready",
    read_pod_sets: |_, root| {
        let status = &root.value["status"];
        let is_up = status["state"] == "ready" && root.value["spec"]["suspend"] != true;
        let mut infos = cluster(&root.spec()?)?;
        if is_up {
            set_running(&mut infos, status);
        }
        Ok(infos)
    },
    ..Kind::new("ray.io", "RayCluster").name_label(CLUSTER_LABEL)
};

/// Its cluster's name ends in random letters.
pub(super) const JOB: Kind = Kind {
    name: "RayJob",
    name_label: None,
    // Its submitter is a Job of the same name.
    makes_through: &[CLUSTER.name, "Job"],
    outlives_booking: |job| is_autoscaling(&job["spec"]["rayClusterSpec"]),
    can_be_suspended: |job| {
        survives_suspension(job) && job["status"]["jobDeploymentStatus"] != "Waiting"
    },
    has_stopped: |job| {
        let status = text(&job["status"]["jobDeploymentStatus"]);
        matches!(
            status,
            "" | "Suspended" | "Complete" | "Failed" | "ValidationFailed"
        )
    },
    read_pod_sets: job,
    selectors: |_, job| {
        let cluster = label_selector(CLUSTER_LABEL, &job["status"]["rayClusterName"]);
        cluster
            .into_iter()
            .chain(label_selector(JOB_NAME_LABELS[1], &job["metadata"]["name"]))
            .collect()
    },
    life: job_life,
    ..CLUSTER
};

pub(super) const SERVICE: Kind = Kind {
    name: "RayService",
    has_stopped: |service| !is_condition_true(&service["status"], "Ready"),
    name_label: None,
    makes_through: &[CLUSTER.name],
    read_pod_sets: |_, root| {
        let status = &root.value["status"];
        let mut infos = cluster(&root.spec()?.get("rayClusterConfig").object()?)?;
        if is_condition_true(status, "Ready") {
            set_running(
                &mut infos,
                &status["activeServiceStatus"]["rayClusterStatus"],
            );
        }
        Ok(infos)
    },
    selectors: |_, service| {
        let clusters = ["activeServiceStatus", "pendingServiceStatus"].into_iter();
        clusters
            .filter_map(|key| {
                label_selector(CLUSTER_LABEL, &service["status"][key]["rayClusterName"])
            })
            .collect()
    },
    ..CLUSTER.outlives_booking()
};

fn is_autoscaling(cluster_spec: &Value) -> bool {
    cluster_spec["enableInTreeAutoscaling"] == true
}

/// KubeRay fails any other RayJob for good when it is suspended.
fn survives_suspension(job: &Value) -> bool {
    job["spec"]["shutdownAfterJobFinishes"] == true
}

/// Fills in the running pods from the `status` of a cluster that is up. `infos` are its head and then its worker groups.
///
/// The status counts the workers of all groups together. So we assume that each group may lack all missing workers.
fn set_running(infos: &mut [PodSetInfo], status: &Value) {
    let Some((head, groups)) = infos.split_first_mut() else {
        return;
    };
    head.running = StatusCounts { live: 1, ready: 1 };
    let wanted: usize = groups.iter().map(|group| unsigned(group.count)).sum();
    let ready = reported(&status["readyWorkerReplicas"]);
    let live = reported(&status["desiredWorkerReplicas"]).max(ready);
    let not_live = wanted.saturating_sub(live);
    let not_ready = wanted.saturating_sub(ready);
    for group in groups {
        let count = unsigned(group.count);
        group.running = StatusCounts {
            live: count.saturating_sub(not_live),
            ready: count.saturating_sub(not_ready),
        };
        group.may_have_more = group.running.live < count.min(live);
    }
}

/// `jobStatus` alone is not final, since a failed run may be tried again.
fn job_life(_: &Kind, job: &Value) -> Life {
    let status = &job["status"];
    match (
        text(&status["jobDeploymentStatus"]),
        text(&status["jobStatus"]),
    ) {
        ("Failed" | "ValidationFailed", _) | ("Complete", "FAILED") => Life::failed(status),
        ("Complete", _) => Life::Finished,
        _ => Life::unless_suspended(&job["spec"]["suspend"]),
    }
}

fn cluster(spec: &Field) -> PodSetInfos {
    let head = PodSetInfo::new("head", 1, &head_template(spec));
    let mut head = with_ray_labels(head, "head", "headgroup", &spec.get("headGroupSpec"));
    if spec.get("enableInTreeAutoscaling").optional()? == Some(true) {
        let given = spec.get("autoscalerOptions").get("resources").optional()?;
        let resources = given.unwrap_or_else(|| resources(["500m", "512Mi"], ["500m", "512Mi"]));
        head.sidecars.push(container("autoscaler", resources, spec));
    }
    let mut infos = vec![head];
    for group in spec.get("workerGroupSpecs").items()? {
        let name: String = group.get("groupName").required()?;
        let hosts = group.get("numOfHosts").count()?.unwrap_or(1).max(1);
        let count_for_kueue = group.get("replicas").times(hosts)?;
        let mut info = PodSetInfo::new(&name, count_for_kueue, &group.get("template"));
        info.count = workers(&group, hosts)?;
        infos.push(with_ray_labels(info, "worker", &name, &group));
    }
    Ok(infos)
}

/// How many pods KubeRay makes for a worker group whose replicas each have this many hosts.
fn workers(group: &Field, hosts: i32) -> Result<i32, WorkloadError> {
    if group.value["suspend"] == true {
        return Ok(0);
    }
    let min = group.get("minReplicas").count()?.unwrap_or(0);
    let max = group.get("maxReplicas").count()?.unwrap_or(i32::MAX);
    let replicas = group.get("replicas").count()?.unwrap_or(0);
    // `clamp` would panic if the minimum is above the maximum.
    let replicas = replicas.min(max).max(min);
    replicas
        .checked_mul(hosts)
        .ok_or_else(|| group.fault(format!("comes to more than {} pods", i32::MAX)))
}

/// Adds the labels that KubeRay gives the pods of a head or worker group.
fn with_ray_labels(
    info: PodSetInfo,
    node_type: &str,
    group_name: &str,
    group: &Field,
) -> PodSetInfo {
    let mut info = info
        .label("ray.io/is-ray-node", "yes")
        .label("app.kubernetes.io/name", "kuberay")
        .label("app.kubernetes.io/created-by", "kuberay-operator");
    for (key, value) in members(&group.value["labels"]) {
        info = info.label(key, text(value));
    }
    info.label(TYPE_LABEL, node_type)
        .label(GROUP_LABEL, group_name)
}

fn job(_: &Kind, root: &Field) -> PodSetInfos {
    let spec = root.spec()?;
    if members(&spec.value["clusterSelector"]).next().is_some() {
        return Err(WorkloadError::NoClusterOfItsOwn);
    }
    let cluster_spec = spec.get("rayClusterSpec").object()?;
    if spec.value["suspend"] == true && !survives_suspension(root.value) {
        return Err(spec.get("suspend").fault(
            "is true without shutdownAfterJobFinishes, so KubeRay would fail it for good; set that, or start it \
             from a manifest that is not suspended",
        ));
    }
    let status = &root.value["status"];
    let is_up = status["jobDeploymentStatus"] == "Running" && spec.value["suspend"] != true;
    let mut infos = cluster(&cluster_spec)?;
    if is_up {
        set_running(&mut infos, &status["rayClusterStatus"]);
    }
    let submitter = container(
        "ray-job-submitter",
        resources(["500m", "200Mi"], ["1", "1Gi"]),
        &cluster_spec,
    );
    match spec.get("submissionMode").optional::<String>()?.as_deref() {
        None | Some("K8sJobMode") => {
            let mut info = PodSetInfo::new("submitter", 1, &spec.get("submitterPodTemplate"));
            info.default =
                Some(json!({ "spec": { "containers": [submitter], "restartPolicy": "Never" } }));
            if is_up {
                info.running = StatusCounts { live: 1, ready: 1 };
            }
            infos.push(with_job_name_labels(info, inventory::name(root.value)));
        }
        Some("SidecarMode") => infos[0].sidecars.push(submitter),
        // In the other modes, no pod submits the job.
        Some(_) => {}
    }
    Ok(infos)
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
        Some(
            [
                ("cpu".into(), Quantity(cpu.into())),
                ("memory".into(), Quantity(memory.into())),
            ]
            .into(),
        )
    };
    ResourceRequirements {
        requests: amounts(requests),
        limits: amounts(limits),
        ..ResourceRequirements::default()
    }
}
