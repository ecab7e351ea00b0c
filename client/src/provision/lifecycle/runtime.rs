//! The runtime that a TrainJob really uses.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use serde_json::Value;

use crate::{
    Error,
    provision::{Provision, workload::WorkloadObject},
};

/// From 2.3 on, Trainer stores the runtime in a ConfigMap when the TrainJob is created. This replaces the given
/// runtime with that snapshot.
pub(super) async fn use_runtime_snapshot(
    provision: &Provision,
    workload: &mut WorkloadObject,
) -> Result<(), Error> {
    let (Some(uid), Some(_)) = (workload.uid(), &workload.runtime) else {
        return Ok(());
    };
    let name = format!("{}-runtime-snapshot", workload.name());
    let connection = &provision.clients.connection;
    let maps = connection.namespaced::<ConfigMap>(provision.description.namespace());
    let is_its_own = |map: &ConfigMap| map.owner_references().iter().any(|owner| owner.uid == uid);
    let Some(snapshot) = maps.get_opt(&name).await?.filter(is_its_own) else {
        return Ok(());
    };
    let text = snapshot.data.unwrap_or_default().remove("runtime");
    let runtime: Value = serde_saphyr::from_str(&text.unwrap_or_default()).map_err(|error| {
        Error::BadInput(format!("the ConfigMap {name} holds no runtime: {error}"))
    })?;
    if let Some(given) = &mut workload.runtime {
        given["spec"] = runtime["spec"].clone();
    }
    Ok(())
}
