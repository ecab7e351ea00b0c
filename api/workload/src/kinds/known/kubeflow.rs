//! Kubeflow's kinds that keep their templates in a map, by role.

use crate::{
    inventory::members,
    kinds::{
        field::Field,
        kind::{Changes, Kind, Slots},
        progress::{Goal, counts_pods, holds, reported},
        slot::Slot,
    },
};

const OPERATOR_LABEL: &str = "training.kubeflow.org/operator-name";
const TYPE_LABEL: &str = "training.kubeflow.org/replica-type";
const ROLE_LABEL: &str = "training.kubeflow.org/job-role";

pub(super) const PYTORCH_JOB: Kind = Kind {
    other_set_labels: &[TYPE_LABEL, ROLE_LABEL],
    label_prefixes: &["training.kubeflow.org/"],
    suspend: "spec.runPolicy.suspend",
    has_stopped: |job| !holds(&job["status"], "Running") && !counts_pods(&job["status"]),
    slots: |kind, root| roles(kind, root, "pytorchReplicaSpecs", &["Master", "Worker"]),
    ..Kind::new("kubeflow.org", "PyTorchJob")
        .name_label("training.kubeflow.org/job-name")
        .ends_with(&["Succeeded"], &["Failed"])
};

pub(super) const TF_JOB: Kind = Kind {
    name: "TFJob",
    slots: |kind, root| {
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
    slots: |kind, root| roles(kind, root, "jaxReplicaSpecs", &["Worker"]),
    ..PYTORCH_JOB
};

pub(super) const XGBOOST_JOB: Kind = Kind {
    name: "XGBoostJob",
    slots: |kind, root| roles(kind, root, "xgbReplicaSpecs", &["Master", "Worker"]),
    ..PYTORCH_JOB
};

pub(super) const PADDLE_JOB: Kind = Kind {
    name: "PaddleJob",
    slots: |kind, root| roles(kind, root, "paddleReplicaSpecs", &["Master", "Worker"]),
    ..PYTORCH_JOB
};

pub(super) const MPI_JOB: Kind = Kind {
    name: "MPIJob",
    versions: &["v2beta1", "v1"],
    // The launcher.
    makes_through: &["Job"],
    slots: mpi_roles,
    changes: Changes::MissJobs("app"),
    ..PYTORCH_JOB
};

fn roles(kind: &Kind, root: &Field, key: &'static str, known: &[&'static str]) -> Slots {
    let specs = root.spec()?.get(key).object()?;
    // Only MPIJobs have one spelling.
    let is_spelling = |written: &str, role: &str| {
        written == role || (*kind != MPI_JOB && written.eq_ignore_ascii_case(role))
    };
    let written = || members(specs.value).map(|(role, _)| role);
    // Its pods would otherwise be left out in silence.
    if let Some(role) = written().find(|it| !known.iter().any(|role| is_spelling(it, role))) {
        return Err(specs.fault(format!(
            "has the role {role:?}, which is not {}",
            known.join(" or ")
        )));
    }
    let mut slots = Vec::new();
    for role in known.iter().copied() {
        let mut spellings = written().filter(|it| is_spelling(it, role));
        let spec = spellings.next().map(|it| specs.get(it.to_owned()));
        if spellings.next().is_some() {
            return Err(specs.fault(format!("has the role {role} twice")));
        }
        let Some(spec) = spec.filter(Field::is_set) else {
            continue;
        };
        let count = spec.get("replicas").times(1)?;
        let succeeded = reported(&root.value["status"]["replicaStatuses"][role]["succeeded"]);
        let slot =
            Slot::new(role, count, &spec.get("template")).until(Goal::each_once(count, succeeded));
        let operator = format!("{}-controller", kind.name.to_lowercase());
        slots.push(
            slot.label(OPERATOR_LABEL, operator)
                .label(TYPE_LABEL, role.to_lowercase()),
        );
    }
    Ok(slots)
}

fn mpi_roles(kind: &Kind, root: &Field) -> Slots {
    let mut slots = roles(kind, root, "mpiReplicaSpecs", &["Launcher", "Worker"])?;
    for slot in &mut slots {
        if slot.name == "worker"
            && !root
                .descend("spec.mpiReplicaSpecs.Worker.replicas")
                .is_set()
        {
            slot.count = 0;
        }
        // That version has an operator of its own.
        if root.value["apiVersion"] == "kubeflow.org/v2beta1" {
            slot.labels = [
                (OPERATOR_LABEL.into(), "mpi-operator".into()),
                (ROLE_LABEL.into(), slot.name.clone()),
            ]
            .into();
        }
    }
    Ok(slots)
}
