//! What one step of a provision returns to its caller.

use std::time::Duration;

use provreq_api::v1::ProvisioningRequest;
use provreq_workload::lint::Finding;

use crate::provision::{Attempt, Stage, Status};

pub(in crate::provision) struct StatusUpdate {
    pub status: Status,
    /// The request that `status.current` describes.
    pub request: Option<ProvisioningRequest>,
    /// Whether this call may have created a request.
    pub may_have_created_request: bool,
}

impl From<Status> for StatusUpdate {
    fn from(status: Status) -> Self {
        Self {
            status,
            request: None,
            may_have_created_request: false,
        }
    }
}

pub(super) fn waiting(
    request: ProvisioningRequest,
    look_again: Duration,
    warnings: Vec<Finding>,
) -> StatusUpdate {
    let current = Some(Attempt::of(&request));
    let status = Status {
        current,
        warnings,
        ..Status::at(Stage::Waiting, look_again)
    };
    StatusUpdate {
        status,
        request: Some(request),
        may_have_created_request: false,
    }
}
