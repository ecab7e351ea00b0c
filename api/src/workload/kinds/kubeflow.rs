//! Kubeflow's kinds, which keep their templates in a map, by role.

use crate::workload::{
    field::Field,
    kind::{Kind, ParametersOn, Slots, labelled},
    progress::{Goal, Stage, reported},
    slot::Slot,
};

pub(super) const PYTORCH_JOB: Kind = Kind {
    group: "kubeflow.org",
    name: "PyTorchJob",
    plural: "pytorchjobs",
    versions: &["v1"],
    short_names: &[],
    parameters: ParametersOn::Top,
    makes_through: &[],
    set_labels: &["training.kubeflow.org/replica-type", "training.kubeflow.org/job-role"],
    tally: None,
    slots: |root| roles(root, "pytorchReplicaSpecs", ["Master", "Worker"]),
    selectors: |job| Vec::from_iter(labelled("training.kubeflow.org/job-name", &job["metadata"]["name"])),
    stage: |job| Stage::by_conditions(job, &["Succeeded"], &["Failed"], &job["spec"]["runPolicy"]["suspend"]),
};

pub(super) const MPI_JOB: Kind = Kind {
    name: "MPIJob",
    plural: "mpijobs",
    versions: &["v2beta1", "v1"],
    // The launcher.
    makes_through: &["Job"],
    slots: |root| roles(root, "mpiReplicaSpecs", ["Launcher", "Worker"]),
    ..PYTORCH_JOB
};

fn roles(root: &Field, key: &'static str, known: [&'static str; 2]) -> Slots {
    let specs = root.spec()?.get(key).object()?;
    let mut written = specs.value.as_object().into_iter().flat_map(|map| map.keys());
    // Its pods would otherwise be left out in silence.
    if let Some(role) = written.find(|role| !known.contains(&role.as_str())) {
        return Err(specs.fault(format!("has the role {role:?}, which is not {}", known.join(" or "))));
    }
    let mut slots = Vec::new();
    for role in known.into_iter().filter(|role| specs.get(role).is_set()) {
        let slot = Slot::replicated(role, &specs.get(role))?;
        let succeeded = reported(&root.value["status"]["replicaStatuses"][role]["succeeded"]);
        let goal = Goal::each_once(slot.count, succeeded);
        slots.push(slot.until(goal));
    }
    Ok(slots)
}
