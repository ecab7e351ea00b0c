//! Kubeflow's kinds that keep their templates in a map, by role.

use crate::{
    inventory::members,
    kinds::{
        field::Field,
        kind::{Changes, Kind, PodSetInfos},
        pod_set_info::PodSetInfo,
        progress::{Goal, has_active_pods, is_condition_true, reported},
    },
};

const OPERATOR_LABEL: &str = "training.kubeflow.org/operator-name";
const TYPE_LABEL: &str = "training.kubeflow.org/replica-type";
const ROLE_LABEL: &str = "training.kubeflow.org/job-role";

pub(super) const PYTORCH_JOB: Kind = Kind {
    other_set_labels: &[TYPE_LABEL, ROLE_LABEL],
    label_prefixes: &["training.kubeflow.org/"],
    suspend: "spec.runPolicy.suspend",
    has_stopped: |job| {
        !is_condition_true(&job["status"], "Running") && !has_active_pods(&job["status"])
    },
    read_pod_sets: |kind, root| roles(kind, root, "pytorchReplicaSpecs", &["Master", "Worker"]),
    ..Kind::new("kubeflow.org", "PyTorchJob")
        .name_label("training.kubeflow.org/job-name")
        .ends_with(&["Succeeded"], &["Failed"])
};

pub(super) const TF_JOB: Kind = Kind {
    name: "TFJob",
    read_pod_sets: |kind, root| {
        roles(
            kind,
            root,
            "tfReplicaSpecs",
            &["Chief", "Master", "PS", "Worker", "Evaluator"],
        )
    },
    ..PYTORCH_JOB
};

pub(super) const JAX_JOB: Kind = Kind {
    name: "JAXJob",
    read_pod_sets: |kind, root| roles(kind, root, "jaxReplicaSpecs", &["Worker"]),
    ..PYTORCH_JOB
};

pub(super) const XGBOOST_JOB: Kind = Kind {
    name: "XGBoostJob",
    read_pod_sets: |kind, root| roles(kind, root, "xgbReplicaSpecs", &["Master", "Worker"]),
    ..PYTORCH_JOB
};

pub(super) const PADDLE_JOB: Kind = Kind {
    name: "PaddleJob",
    read_pod_sets: |kind, root| roles(kind, root, "paddleReplicaSpecs", &["Master", "Worker"]),
    ..PYTORCH_JOB
};

pub(super) const MPI_JOB: Kind = Kind {
    name: "MPIJob",
    versions: &["v2beta1", "v1"],
    // The launcher runs as a Job.
    makes_through: &["Job"],
    read_pod_sets: mpi_roles,
    changes: Changes::MissJobs("app"),
    ..PYTORCH_JOB
};

fn roles(kind: &Kind, root: &Field, key: &'static str, known: &[&'static str]) -> PodSetInfos {
    let specs = root.spec()?.get(key).object()?;
    // The pods of an unknown role would otherwise be left out without a warning.
    for (written, _) in members(specs.value) {
        if !known.iter().any(|role| is_spelling_of(kind, written, role)) {
            let known = known.join(" or ");
            return Err(specs.fault(format!("has the role {written:?}, which is not {known}")));
        }
    }
    let mut infos = Vec::new();
    for &role in known {
        let mut spellings =
            members(specs.value).filter(|(written, _)| is_spelling_of(kind, written, role));
        let Some((written, _)) = spellings.next() else {
            continue;
        };
        if spellings.next().is_some() {
            return Err(specs.fault(format!("has the role {role} twice")));
        }
        let spec = specs.get(written.to_owned());
        if !spec.is_set() {
            continue;
        }
        let count = spec.get("replicas").times(1)?;
        let succeeded = reported(&root.value["status"]["replicaStatuses"][role]["succeeded"]);
        let info = PodSetInfo::new(role, count, &spec.get("template"))
            .with_goal(Goal::each_once(count, succeeded));
        let operator = format!("{}-controller", kind.name.to_lowercase());
        infos.push(
            info.label(OPERATOR_LABEL, operator)
                .label(TYPE_LABEL, role.to_lowercase()),
        );
    }
    Ok(infos)
}

/// Letter case in a role's name matters only in an MPIJob.
fn is_spelling_of(kind: &Kind, written: &str, role: &str) -> bool {
    if *kind == MPI_JOB {
        written == role
    } else {
        written.eq_ignore_ascii_case(role)
    }
}

fn mpi_roles(kind: &Kind, root: &Field) -> PodSetInfos {
    let mut infos = roles(kind, root, "mpiReplicaSpecs", &["Launcher", "Worker"])?;
    let worker_replicas = root.descend("spec.mpiReplicaSpecs.Worker.replicas");
    for info in &mut infos {
        if info.name == "worker" && !worker_replicas.is_set() {
            info.count = 0;
        }
        // That version has an operator of its own.
        if root.value["apiVersion"] == "kubeflow.org/v2beta1" {
            info.labels = [
                (OPERATOR_LABEL.into(), "mpi-operator".into()),
                (ROLE_LABEL.into(), info.name.clone()),
            ]
            .into();
        }
    }
    Ok(infos)
}
