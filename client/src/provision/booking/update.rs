//! What one step of a provision returns to its caller.

use std::time::Duration;

use provreq_api::v1::ProvisioningRequest;
use provreq_workload::lint::Finding;

use crate::provision::{Attempt, Stage, Status};

pub(in crate::provision) struct Report {
    pub status: Status,
    /// That of `status.current`.
    pub request: Option<ProvisioningRequest>,
    /// Whether this call may have made a request.
    pub has_asked: bool,
}

impl From<Status> for Report {
    fn from(status: Status) -> Self {
        Self {
            status,
            request: None,
            has_asked: false,
        }
    }
}

pub(super) fn waiting(
    request: ProvisioningRequest,
    look_again: Duration,
    warnings: Vec<Finding>,
) -> Report {
    let current = Some(Attempt::of(&request));
    let status = Status {
        current,
        warnings,
        ..Status::at(Stage::Waiting, look_again)
    };
    Report {
        status,
        request: Some(request),
        has_asked: false,
    }
}
