//! Restricting templates to the topology of the volumes that were left out of them.

use std::collections::BTreeSet;

use k8s_openapi::api::{core::v1::PodTemplate, storage::v1::StorageClass};
use provreq_workload::internal::{volumes, volumes_left_out};

use super::state::Driver;
use crate::Error;

impl Driver<'_> {
    pub(super) async fn with_volume_topology(
        &mut self,
        templates: &[PodTemplate],
    ) -> Result<Vec<PodTemplate>, Error> {
        let client = self.clients.connection.cluster_scoped::<StorageClass>();
        let mut known = Vec::new();
        let classes: BTreeSet<_> = templates.iter().flat_map(volumes::classes).collect();
        for name in classes {
            let found = match name {
                Some(name) => client.get_opt(&name).await.map(Vec::from_iter),
                None => client.list(&Default::default()).await.map(|all| all.items),
            };
            match found {
                Ok(found) => known.extend(found),
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    tracing::debug!(
                        error = &error as &dyn std::error::Error,
                        "cannot read a StorageClass"
                    )
                }
            }
        }
        let mut constrained = templates.to_vec();
        for template in &mut constrained {
            for left_out in volumes::restrict_to_allowed_topologies(template, &known) {
                self.warn(volumes_left_out(left_out));
            }
        }
        Ok(constrained)
    }
}
