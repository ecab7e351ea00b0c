//! Starting a workload once there is room for all of its pods.
//!
//! ```no_run
//! # async fn example(clients: provreq_client::Clientset, job: k8s_openapi::api::batch::v1::Job) -> Result<(), Box<dyn std::error::Error>> {
//! use std::time::Duration;
//!
//! clients.provision("ml", "train").workload(&job).start(Duration::from_mins(30)).await?;
//! # Ok(()) }
//! ```
//!
//! A reconciler calls [`Provision::advance`] instead. Callers that make their own pods use
//! [`Provision::pod_set`], [`Provision::wait`] and the [`Capacity`] that it gives.

// How `Provision::start` takes a Job from a manifest to running pods:
//
// 1. `wait` polls `lifecycle` until the Job has started or the deadline has passed.
// 2. `lifecycle` finds that the Job is suspended or does not exist yet, and asks `booking` for its capacity.
// 3. `booking` chooses an alternative, and runs a `driver` for each part of the Job.
// 4. `driver` creates the part's PodTemplates and its ProvisioningRequest. `decide` chooses each API call.
// 5. Once the autoscaler has booked every request, `lifecycle` creates or resumes the Job.
// 6. Once the scheduler has seen the Job's pods, `lifecycle` has `booking` delete the requests and their
//    templates, and marks the Job as started. That is the hand-over.
//
// The terms that these modules share:
//
// - A *provision* is all capacity that one workload needs. A `Description` holds what the caller asked for.
// - A *part* is the pod sets that share one request. The *primary* part is the first that has missing pods.
// - An *attempt* is one request of a part, with its templates. A retry is the next attempt.
// - A *booking* is the capacity that the autoscaler holds for a request with Provisioned=True.
// - To *attach* a workload is to change its pod templates so that its pods use the booking.
// - To *release* is to delete requests and their templates.
// - A *turn* ends when the provision deletes its requests in order to create others, such as for the next
//   alternative. A `Checkpoint` counts the turns. Between two requests the *bookmark* object stores it.

mod alternative;
mod booking;
mod builder;
pub(crate) mod calls;
mod capacity;
mod checkpoint;
mod clients;
mod conditions;
mod decide;
mod deletion;
mod description;
mod driver;
mod dry_run;
mod error;
mod lifecycle;
mod marks;
mod needs;
mod observed;
mod outcome;
mod status;
mod stored;
mod wait;
mod workload;

pub use alternative::Alternative;
pub use builder::Provision;
pub use capacity::Capacity;
use clients::Clients;
pub use dry_run::DryRun;
pub use error::{OccupiedReason, ProvisionError};
pub use marks::{ATTEMPT_ANNOTATION, PROVISION_LABEL};
pub use outcome::Outcome;
use provreq_workload::explain::Report;
#[doc(inline)]
pub use status::{Attempt, PodCounts, Stage, Status};
pub use wait::Until;

use crate::{Clientset, Error};

impl Clientset {
    /// Describes the capacity that a workload needs. The namespace and name identify it across restarts.
    pub fn provision(&self, namespace: &str, name: &str) -> Provision {
        Provision::new(Clients::new(self, namespace), namespace, name)
    }

    /// Reads a request and its templates, and explains its state.
    ///
    /// The name is a request's or, if there is no such request, a provision's, whose last attempt is explained.
    ///
    /// # Errors
    ///
    /// If there is neither, or the request cannot be read.
    pub async fn explain(&self, namespace: &str, name: &str) -> Result<Report, Error> {
        let clients = Clients::new(self, namespace);
        Ok(clients.explain(&clients.find(name).await?, &[]).await)
    }
}
