//! Decides the next action from a workload and what is known of its requests and pods. Nothing here does I/O.
//!
//! ```text
//! waiting ──booked──▶ starting ──the scheduler has seen its pods──▶ started
//! ```
//!
//! Several processes may work on one workload, and any of them may crash. These rules keep it consistent:
//!
//! 1. The write that creates or resumes the workload also marks it as starting. So a workload that is suspended
//!    is waiting, unless it is marked as starting or started: then its user has suspended it.
//! 2. Every write to the workload has the `resourceVersion` that the decision was based on.
//! 3. A request is deleted only after this call has read the workload from the server, never from a cache.
//! 4. The workload is marked as started only after its requests are gone, since it then gets no further call.

use jiff::Timestamp;
use provreq_api::{internal::is_autoscaler_class, v1::ProvisioningRequest};
use provreq_workload::internal::{Booking, Ending, Life, RunState};

use super::mark::StageMark;

/// What is known of a workload that exists.
pub(super) struct WorkloadState<'a> {
    pub control: &'a RunState,
    pub mark: Option<StageMark>,
    /// Whether this copy was read from the server during this call.
    pub is_fresh: bool,
    /// Whether starting it will, or may, change a template.
    pub changes_templates: bool,
    /// Whether its templates name a request under a class whose nodes belong to that request.
    pub nodes_belong_to_request: bool,
    /// Whether they name a request of the provision under one of the autoscaler's own classes.
    pub has_legacy_consume_annotation: bool,
    /// Whether a request may have been made after the workload was handed over.
    pub may_have_orphaned_requests: bool,
    /// `None` until they are read.
    pub requests: Option<&'a [ProvisioningRequest]>,
    /// Whether the scheduler has seen all of its pods. `None` until they are read.
    pub are_pods_seen: Option<bool>,
    pub now: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WorkloadAction {
    ReadWorkload,
    ReadRequests,
    ReadPods,
    /// Request its capacity, and resume it once that is booked.
    Book,
    /// Wait until the pods of its earlier run are gone.
    WaitUntilStopped,
    /// The server allows no change to the template of a Job that has a start time.
    ClearStartTime,
    /// Remove from its templates what an earlier booking added.
    Detach,
    /// Suspend it, and mark it as waiting.
    Suspend,
    /// Delete its requests.
    Release,
    /// Delete its requests, and mark it as started.
    HandOver,
    /// Remove the annotation from the pods that name a request which is gone.
    UnannotatePods,
    /// Keep the booking, because the scheduler has yet to see its pods.
    WaitForScheduler,
    /// Keep the request, because the workload runs on nodes that belong to it.
    KeepRequest,
    Nothing,
}

impl WorkloadState<'_> {
    pub fn next_action(&self) -> WorkloadAction {
        let has_ended = matches!(self.control.life, Life::Finished | Life::Failed(_));
        if self.control.manager.is_some() {
            return WorkloadAction::Nothing;
        }
        if self.mark == Some(StageMark::Started) {
            return if self.may_have_orphaned_requests {
                self.after_fresh_read(WorkloadAction::Release)
            } else {
                WorkloadAction::Nothing
            };
        }
        if has_ended || self.control.is_being_deleted {
            return self.after_fresh_read(WorkloadAction::HandOver);
        }
        if self.is_waiting() {
            return self.prepare_to_book();
        }
        let Some(requests) = self.requests else {
            return WorkloadAction::ReadRequests;
        };
        if self.nodes_belong_to_request {
            return self.keep_or_suspend(requests);
        }
        self.hand_over(requests)
    }

    fn is_waiting(&self) -> bool {
        let has_not_started = match self.mark {
            Some(mark) => mark == StageMark::Waiting,
            // A workload that was attached without a mark has started too.
            None => !self.nodes_belong_to_request && !self.has_legacy_consume_annotation,
        };
        self.control.life == Life::Suspended && has_not_started
    }

    fn prepare_to_book(&self) -> WorkloadAction {
        let control = self.control;
        if !control.is_attached && !self.changes_templates {
            WorkloadAction::Book
        } else if !control.has_stopped {
            WorkloadAction::WaitUntilStopped
        } else if control.has_start_time {
            WorkloadAction::ClearStartTime
        } else if control.is_attached {
            WorkloadAction::Detach
        } else {
            WorkloadAction::Book
        }
    }

    /// For a workload that runs on its request's nodes. `Suspend` is the only action that stops pods.
    fn keep_or_suspend(&self, requests: &[ProvisioningRequest]) -> WorkloadAction {
        let is_revoked = |request| {
            matches!(
                Booking::of(request, self.now),
                Booking::Ended {
                    how: Ending::Revoked,
                    ..
                }
            )
        };
        if requests.iter().any(is_revoked)
            && self.control.life == Life::Active
            && self.control.can_be_suspended
        {
            WorkloadAction::Suspend
        } else {
            WorkloadAction::KeepRequest
        }
    }

    fn hand_over(&self, requests: &[ProvisioningRequest]) -> WorkloadAction {
        let holds_room = |request: &ProvisioningRequest| {
            is_autoscaler_class(&request.spec.provisioning_class_name)
                && matches!(Booking::of(request, self.now), Booking::Held { .. })
        };
        if self.control.life == Life::Active && requests.iter().any(holds_room) {
            match self.are_pods_seen {
                None => return WorkloadAction::ReadPods,
                Some(false) => return WorkloadAction::WaitForScheduler,
                Some(true) => {}
            }
        }
        if !self.has_legacy_consume_annotation {
            self.after_fresh_read(WorkloadAction::HandOver)
        } else if !requests.is_empty() {
            self.after_fresh_read(WorkloadAction::Release)
        } else {
            // A running workload's template cannot change, so each of its later pods needs this too.
            WorkloadAction::UnannotatePods
        }
    }

    fn after_fresh_read(&self, next: WorkloadAction) -> WorkloadAction {
        if self.is_fresh {
            next
        } else {
            WorkloadAction::ReadWorkload
        }
    }
}
