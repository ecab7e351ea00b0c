//! Reading a provision's requests and its bookmark.

use kube::api::ListParams;
use provreq_api::v1::ProvisioningRequest;
use serde_json::json;

use super::{booker::Booker, snapshot::Snapshot};
use crate::{
    Error,
    provision::{PROVISION_LABEL, marks},
};

impl Booker<'_> {
    pub(in crate::provision) async fn read(&self) -> Result<Snapshot, Error> {
        let requests = self.read_requests().await?;
        let found = self
            .clients
            .templates
            .get_opt(&marks::bookmark_name(&self.description.label()))
            .await?;
        let is_bookmark_taken = found
            .as_ref()
            .is_some_and(|found| self.description.has_other_owner(found));
        let bookmark =
            found.filter(|found| !is_bookmark_taken && found.metadata.deletion_timestamp.is_none());
        Ok(Snapshot {
            requests,
            bookmark,
            is_bookmark_taken,
        })
    }

    pub(in crate::provision) async fn read_requests(
        &self,
    ) -> Result<Vec<ProvisioningRequest>, Error> {
        let selector = format!(
            "{PROVISION_LABEL} in ({})",
            self.possible_labels().join(",")
        );
        let mut requests = Vec::new();
        for raw in self
            .clients
            .raw_requests()
            .list(&ListParams::default().labels(&selector))
            .await?
        {
            // A request that cannot be decoded is skipped here. The driver of its part reports it.
            let Ok(request) = serde_json::from_value::<ProvisioningRequest>(json!(raw)) else {
                continue;
            };
            // Another provision may have a part's name.
            let is_a_part = marks::parent_label_of(&request) == Some(&self.description.label());
            if is_a_part
                && !self.description.has_other_owner(&request)
                && marks::attempt(&request).is_some()
                && request.metadata.deletion_timestamp.is_none()
            {
                requests.push(request);
            }
        }
        Ok(requests)
    }
}
