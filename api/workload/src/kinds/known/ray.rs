//! KubeRay's kinds, whose operator adds containers and pods that no template shows.

use k8s_openapi::{
    api::core::v1::{Container, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};
use serde_json::{Value, json};

use super::batch::{JOB_NAME_LABELS, of_job};
use crate::{
    inventory::{self, members, text},
    kinds::{
        error::WorkloadError,
        field::Field,
        kind::{Kind, Slots, labelled},
        progress::{Life, Tally, holds, reported, unsigned},
        slot::Slot,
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
    slots: |_, root| {
        let status = &root.value["status"];
        let is_up = status["state"] == "ready" && root.value["spec"]["suspend"] != true;
        Ok(with_running(
            is_up.then_some(status),
            cluster(&root.spec()?)?,
        ))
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
    can_be_held: |job| {
        survives_suspension(job) && job["status"]["jobDeploymentStatus"] != "Waiting"
    },
    has_stopped: |job| {
        let stage = text(&job["status"]["jobDeploymentStatus"]);
        matches!(
            stage,
            "" | "Suspended" | "Complete" | "Failed" | "ValidationFailed"
        )
    },
    slots: job,
    selectors: |_, job| {
        let cluster = labelled(CLUSTER_LABEL, &job["status"]["rayClusterName"]);
        cluster
            .into_iter()
            .chain(labelled(JOB_NAME_LABELS[1], &job["metadata"]["name"]))
            .collect()
    },
    stage: job_stage,
    ..CLUSTER
};

pub(super) const SERVICE: Kind = Kind {
    name: "RayService",
    has_stopped: |service| !holds(&service["status"], "Ready"),
    name_label: None,
    makes_through: &[CLUSTER.name],
    slots: |_, root| {
        let status = &root.value["status"];
        let of_cluster = &status["activeServiceStatus"]["rayClusterStatus"];
        let slots = cluster(&root.spec()?.get("rayClusterConfig").object()?)?;
        Ok(with_running(
            holds(status, "Ready").then_some(of_cluster),
            slots,
        ))
    },
    selectors: |_, service| {
        let clusters = ["activeServiceStatus", "pendingServiceStatus"].into_iter();
        clusters
            .filter_map(|key| labelled(CLUSTER_LABEL, &service["status"][key]["rayClusterName"]))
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

/// `status` is that of a cluster that is up, and `slots` are its head and its groups.
///
/// It counts the workers of all groups together. So each group may lack as many as they all do.
fn with_running(status: Option<&Value>, mut slots: Vec<Slot>) -> Vec<Slot> {
    let Some((status, (head, groups))) = status.zip(slots.split_first_mut()) else {
        return slots;
    };
    head.running = Tally { live: 1, ready: 1 };
    let wanted: usize = groups.iter().map(|group| unsigned(group.count)).sum();
    let ready = reported(&status["readyWorkerReplicas"]);
    let live = reported(&status["desiredWorkerReplicas"]).max(ready);
    for group in groups {
        let at_least = |all| unsigned(group.count).saturating_sub(wanted.saturating_sub(all));
        group.may_have_more = at_least(live) < unsigned(group.count).min(live);
        group.running = Tally {
            live: at_least(live),
            ready: at_least(ready),
        };
    }
    slots
}

/// `jobStatus` alone is not final, since a failed run may be tried again.
fn job_stage(_: &Kind, job: &Value) -> Life {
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

fn cluster(spec: &Field) -> Slots {
    let mut head = node(
        Slot::new("head", 1, &head_template(spec)),
        "head",
        "headgroup",
        &spec.get("headGroupSpec"),
    );
    if spec.get("enableInTreeAutoscaling").optional()? == Some(true) {
        let given = spec.get("autoscalerOptions").get("resources").optional()?;
        let resources = given.unwrap_or_else(|| resources(["500m", "512Mi"], ["500m", "512Mi"]));
        head.sidecars.push(container("autoscaler", resources, spec));
    }
    let mut slots = vec![head];
    for group in spec.get("workerGroupSpecs").items()? {
        let name: String = group.get("groupName").required()?;
        let hosts = group.get("numOfHosts").count()?.unwrap_or(1).max(1);
        let slot = Slot::new(
            &name,
            group.get("replicas").times(hosts)?,
            &group.get("template"),
        );
        slots.push(node(
            Slot {
                count: workers(&group, hosts)?,
                ..slot
            },
            "worker",
            &name,
            &group,
        ));
    }
    Ok(slots)
}

fn workers(group: &Field, hosts: i32) -> Result<i32, WorkloadError> {
    if group.value["suspend"] == true {
        return Ok(0);
    }
    let least = group.get("minReplicas").count()?.unwrap_or(0);
    let most = group.get("maxReplicas").count()?.unwrap_or(i32::MAX);
    let replicas = group
        .get("replicas")
        .count()?
        .unwrap_or(0)
        .min(most)
        .max(least);
    replicas
        .checked_mul(hosts)
        .ok_or_else(|| group.fault(format!("comes to more than {} pods", i32::MAX)))
}

fn node(slot: Slot, type_: &str, group_name: &str, group: &Field) -> Slot {
    let slot = slot
        .label("ray.io/is-ray-node", "yes")
        .label("app.kubernetes.io/name", "kuberay")
        .label("app.kubernetes.io/created-by", "kuberay-operator");
    let slot = members(&group.value["labels"])
        .fold(slot, |slot, (key, value)| slot.label(key, text(value)));
    slot.label(TYPE_LABEL, type_).label(GROUP_LABEL, group_name)
}

fn job(_: &Kind, root: &Field) -> Slots {
    let spec = root.spec()?;
    if spec
        .get("clusterSelector")
        .value
        .as_object()
        .is_some_and(|selector| !selector.is_empty())
    {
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
    let mut slots = with_running(
        is_up.then_some(&status["rayClusterStatus"]),
        cluster(&cluster_spec)?,
    );
    let submitter = container(
        "ray-job-submitter",
        resources(["500m", "200Mi"], ["1", "1Gi"]),
        &cluster_spec,
    );
    match spec.get("submissionMode").optional::<String>()?.as_deref() {
        None | Some("K8sJobMode") => {
            let mut slot = Slot::new("submitter", 1, &spec.get("submitterPodTemplate"));
            slot.default =
                Some(json!({ "spec": { "containers": [submitter], "restartPolicy": "Never" } }));
            if is_up {
                slot.running = Tally { live: 1, ready: 1 };
            }
            slots.push(of_job(slot, inventory::name(root.value)));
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
