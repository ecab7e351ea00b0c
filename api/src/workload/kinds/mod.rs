//! Where each kind keeps its pod templates, and how many pods it makes of them.

mod ray;

use super::{WorkloadError, field::Field, slot::Slot};
use crate::kueue::DEFAULT_POD_SET_NAME;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Pod,
    Job,
    Deployment,
    StatefulSet,
    JobSet,
    RayCluster,
    RayJob,
    PyTorchJob,
    MpiJob,
}

/// By group and name. The versions in use do not differ in what is read here.
const KINDS: [(&str, &str, Kind); 9] = [
    ("", "Pod", Kind::Pod),
    ("batch", "Job", Kind::Job),
    ("apps", "Deployment", Kind::Deployment),
    ("apps", "StatefulSet", Kind::StatefulSet),
    ("jobset.x-k8s.io", "JobSet", Kind::JobSet),
    ("ray.io", "RayCluster", Kind::RayCluster),
    ("ray.io", "RayJob", Kind::RayJob),
    ("kubeflow.org", "PyTorchJob", Kind::PyTorchJob),
    ("kubeflow.org", "MPIJob", Kind::MpiJob),
];

impl Kind {
    pub fn of(root: &Field) -> Result<Self, WorkloadError> {
        let api_version: String = root.get("apiVersion").required()?;
        let kind: String = root.get("kind").required()?;
        let (group, _) = api_version.split_once('/').unwrap_or_default();
        match KINDS.into_iter().find(|known| (known.0, known.1) == (group, &kind)) {
            Some((_, _, known)) => Ok(known),
            None => Err(WorkloadError::UnknownKind { api_version, kind }),
        }
    }

    /// Every kind, named as kubectl would.
    pub fn names() -> String {
        KINDS.map(|(group, name, _)| format!("{name}.{group}").trim_end_matches('.').to_owned()).join(", ")
    }

    /// The object whose annotations hold the parameters.
    pub fn parameter_holder<'a>(self, root: &Field<'a>) -> Field<'a> {
        if self == Self::Deployment { root.get("spec").get("template") } else { root.clone() }
    }

    pub fn slots(self, root: &Field) -> Result<Vec<Slot>, WorkloadError> {
        let spec = root.get("spec").object()?;
        match self {
            Self::Pod => Ok(vec![Slot::new(DEFAULT_POD_SET_NAME, 1, root)]),
            Self::Job => {
                Ok(vec![Slot::new(DEFAULT_POD_SET_NAME, pods_of_job(&spec)?, &spec.get("template"))])
            }
            Self::Deployment => Ok(vec![replicated(DEFAULT_POD_SET_NAME, &spec)?]),
            Self::StatefulSet => Ok(vec![stateful_set(&spec)?]),
            Self::JobSet => spec.get("replicatedJobs").items()?.iter().map(replicated_job).collect(),
            Self::RayCluster => ray::cluster(&spec),
            Self::RayJob => ray::job(&spec),
            Self::PyTorchJob => roles(spec.get("pytorchReplicaSpecs"), ["Master", "Worker"]),
            Self::MpiJob => roles(spec.get("mpiReplicaSpecs"), ["Launcher", "Worker"]),
        }
    }
}

fn pods_of_job(spec: &Field) -> Result<i32, WorkloadError> {
    let parallelism = spec.get("parallelism").count()?.unwrap_or(1);
    Ok(parallelism.min(spec.get("completions").count()?.unwrap_or(parallelism)))
}

fn replicated(name: &str, spec: &Field) -> Result<Slot, WorkloadError> {
    Ok(Slot::new(name, spec.get("replicas").times(1)?, &spec.get("template")))
}

fn stateful_set(spec: &Field) -> Result<Slot, WorkloadError> {
    let mut slot = replicated(DEFAULT_POD_SET_NAME, spec)?;
    for claim in spec.get("volumeClaimTemplates").items()? {
        slot.volumes_per_pod.push(claim.get("metadata").get("name").required()?);
    }
    Ok(slot)
}

fn replicated_job(job: &Field) -> Result<Slot, WorkloadError> {
    let name: String = job.get("name").required()?;
    let spec = job.get("template").get("spec");
    Ok(Slot::new(&name, job.get("replicas").times(pods_of_job(&spec)?)?, &spec.get("template")))
}

/// Kubeflow's kinds keep their templates in a map, by role.
fn roles(specs: Field, known: [&'static str; 2]) -> Result<Vec<Slot>, WorkloadError> {
    let specs = specs.object()?;
    let mut written = specs.value.as_object().into_iter().flat_map(|map| map.keys());
    // Its pods would otherwise be left out in silence.
    if let Some(role) = written.find(|role| !known.contains(&role.as_str())) {
        return Err(specs.fault(format!("has the role {role:?}, which is not {}", known.join(" or "))));
    }
    let present = known.into_iter().filter(|role| specs.get(role).is_set());
    present.map(|role| replicated(role, &specs.get(role))).collect()
}
