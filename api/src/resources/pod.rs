//! Iterating over a pod's containers and their resource requirements.

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};

/// The pod's containers, and then its init containers.
pub fn all_containers(pod: &PodSpec) -> impl Iterator<Item = &Container> {
    let init_containers = pod.init_containers.iter().flatten();
    pod.containers.iter().chain(init_containers)
}

/// As [`all_containers`], but mutable.
pub fn all_containers_mut(pod: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    let init_containers = pod.init_containers.iter_mut().flatten();
    pod.containers.iter_mut().chain(init_containers)
}

/// The resource requirements of each container and init container, and then those of the pod as a whole.
pub fn all_requirements_mut(pod: &mut PodSpec) -> impl Iterator<Item = &mut ResourceRequirements> {
    let init_containers = pod.init_containers.iter_mut().flatten();
    let containers = pod.containers.iter_mut().chain(init_containers);
    containers
        .filter_map(|container| container.resources.as_mut())
        .chain(&mut pod.resources)
}
