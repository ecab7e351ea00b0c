//! Playing a script for one request, as upstream or GKE would.

use std::time::Duration;

use provreq_api::{
    classes::{self, details, parameters},
    conditions::{
        ACCEPTED, BOOKING_DURATION, BOOKING_EXPIRED, CAPACITY_REVOKED, FAILED, PROVISIONED, reasons,
    },
};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Script, request_client::RequestClient, script::Step};
use crate::Error;

/// How long GKE shows a fault as Accepted=False.
const GKE_GRACE: Duration = Duration::from_mins(2);
/// How often GKE looks for missing templates meanwhile.
const GKE_INTERVAL: Duration = Duration::from_secs(10);
const WEEK: Duration = Duration::from_hours(7 * 24);

pub(super) struct ScriptRunner {
    client: RequestClient,
    class: Class,
    acceptance: Acceptance,
    booking: BookingState,
    /// When the request was first provisioned or failed.
    settled_at: Option<Instant>,
    has_failed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Check,
    Atomic,
    Gke,
}

#[derive(Clone, Copy, PartialEq)]
enum Acceptance {
    NotYet,
    /// Upstream has picked the request for a try, and has yet to say how that went.
    Picked,
    Answered,
}

#[derive(Clone, Copy, PartialEq)]
enum BookingState {
    NotYet,
    Until(Instant),
    Over,
}

impl ScriptRunner {
    pub fn new(client: RequestClient) -> Self {
        let class = match client.request.spec.provisioning_class_name.as_str() {
            classes::CHECK_CAPACITY => Class::Check,
            classes::GKE_QUEUED_PROVISIONING => Class::Gke,
            _ => Class::Atomic,
        };
        Self {
            client,
            class,
            acceptance: Acceptance::NotYet,
            booking: BookingState::NotYet,
            settled_at: None,
            has_failed: false,
        }
    }

    pub async fn run(mut self, script: Script) {
        if let Err(error) = self.run_steps(&script.0).await {
            tracing::debug!(
                error = &error as &dyn std::error::Error,
                "the scripted autoscaler leaves a request"
            );
        }
    }

    async fn run_steps(&mut self, steps: &[Step]) -> Result<(), Error> {
        if self.class == Class::Gke {
            if !steps.is_empty() {
                self.client
                    .set(ACCEPTED, false, reasons::NOT_ACCEPTED, "")
                    .await?;
            }
            self.allow_time_for_templates().await?;
        } else {
            self.fail_for_missing_template().await?;
        }
        for step in steps {
            if self.has_failed {
                break;
            }
            self.run_step(step).await?;
        }
        if let BookingState::Until(end) = self.booking {
            self.watch_templates_until(end).await?;
        }
        if let Some(settled_at) = self.settled_at
            && steps
                .iter()
                .any(|step| matches!(step, Step::DeleteAfterAWeek))
        {
            sleep_until(settled_at + WEEK).await;
            self.client.delete().await?;
        }
        Ok(())
    }

    async fn run_step(&mut self, step: &Step) -> Result<(), Error> {
        let is_gke = self.class == Class::Gke;
        match step {
            Step::Wait(duration) => self.wait(*duration).await,
            Step::Accept => self.accept().await,
            Step::Detail(key, value) => self.client.set_detail(key, value).await,
            Step::NoCapacity => self.find_no_room().await,
            Step::Provision | Step::FindCapacity if is_gke => self.book(PROVISIONED).await,
            Step::Provision if self.class == Class::Atomic => {
                self.book(reasons::CAPACITY_IS_PROVISIONED).await
            }
            Step::Provision | Step::FindCapacity => self.book(reasons::CAPACITY_IS_FOUND).await,
            Step::PodEvents { reason, message } if self.class == Class::Atomic => {
                self.client.record_on_pods(reason, message).await
            }
            Step::Reject { reason, message } => {
                if is_gke {
                    self.client.set(ACCEPTED, false, reason, message).await?;
                    sleep(GKE_GRACE).await;
                }
                self.fail(reason, message).await
            }
            Step::Fail { reason, message } => {
                self.accept_once().await?;
                self.fail(reason, message).await
            }
            Step::ExpireBooking if is_gke => self.end_booking(BOOKING_EXPIRED).await,
            Step::ExpireBooking => {
                self.end_booking(reasons::CAPACITY_RESERVATION_TIME_EXPIRED)
                    .await
            }
            Step::ConsumeBooking => self.end_booking(reasons::CAPACITY_BOOKING_CONSUMED).await,
            Step::Revoke if is_gke => {
                if self.booking != BookingState::Over {
                    self.end_booking(BOOKING_EXPIRED).await?;
                }
                self.client
                    .set(CAPACITY_REVOKED, true, CAPACITY_REVOKED, "")
                    .await
            }
            Step::PodEvents { .. } | Step::Revoke | Step::DeleteAfterAWeek => Ok(()),
        }
    }

    async fn wait(&mut self, duration: Duration) -> Result<(), Error> {
        let over = sleep(duration);
        if let BookingState::Until(end) = self.booking {
            self.watch_templates_until(end.min(over.deadline())).await?;
        }
        if !self.has_failed {
            over.await;
        }
        Ok(())
    }

    async fn accept(&mut self) -> Result<(), Error> {
        match (self.class, self.acceptance) {
            (Class::Gke, Acceptance::NotYet) => {
                self.client
                    .set(ACCEPTED, true, "SuccessfullyQueued", "")
                    .await?
            }
            (Class::Gke, _) | (_, Acceptance::Picked) => {}
            _ => {
                self.client
                    .set(ACCEPTED, true, reasons::ACCEPTED, "")
                    .await?
            }
        }
        self.acceptance = Acceptance::Picked;
        Ok(())
    }

    async fn accept_once(&mut self) -> Result<(), Error> {
        if self.acceptance == Acceptance::NotYet {
            self.accept().await
        } else {
            Ok(())
        }
    }

    /// Starts an attempt to find capacity, which upstream cannot make without the templates.
    async fn begin_scale_up_attempt(&mut self) -> Result<(), Error> {
        if self.class != Class::Gke {
            self.fail_for_missing_template().await?;
        }
        if !self.has_failed {
            self.accept().await?;
            self.acceptance = Acceptance::Answered;
        }
        Ok(())
    }

    async fn find_no_room(&mut self) -> Result<(), Error> {
        self.begin_scale_up_attempt().await?;
        let has_no_retry = self.client.request.parameter(parameters::NO_RETRY) == Some("true");
        let reason = match self.class {
            _ if self.has_failed => return Ok(()),
            Class::Check if has_no_retry => {
                return self
                    .fail(reasons::CAPACITY_IS_NOT_FOUND, "There is no room.")
                    .await;
            }
            Class::Check | Class::Atomic => reasons::CAPACITY_IS_NOT_FOUND,
            Class::Gke => "NotProvisioned",
        };
        self.client
            .set(PROVISIONED, false, reason, "There is no room yet.")
            .await
    }

    async fn book(&mut self, reason: &str) -> Result<(), Error> {
        self.begin_scale_up_attempt().await?;
        if self.has_failed {
            return Ok(());
        }
        if self.class == Class::Gke {
            let resize_request = format!(
                "resize-{}",
                self.client
                    .request
                    .metadata
                    .uid
                    .as_deref()
                    .unwrap_or_default()
            );
            let defaults = [
                (details::RESIZE_REQUEST_NAME, &*resize_request),
                (details::NODE_POOL_NAME, "scripted"),
            ];
            self.client.add_missing_details(&defaults).await?;
        }
        self.booking = BookingState::Until(Instant::now() + BOOKING_DURATION);
        self.settled_at.get_or_insert_with(Instant::now);
        self.client.set(PROVISIONED, true, reason, "").await
    }

    async fn end_booking(&mut self, reason: &str) -> Result<(), Error> {
        self.accept_once().await?;
        self.booking = BookingState::Over;
        self.client.set(BOOKING_EXPIRED, true, reason, "").await
    }

    async fn fail(&mut self, reason: &str, message: &str) -> Result<(), Error> {
        self.has_failed = true;
        self.booking = BookingState::Over;
        self.settled_at.get_or_insert_with(Instant::now);
        self.client.set(FAILED, true, reason, message).await
    }

    async fn fail_for_missing_template(&mut self) -> Result<(), Error> {
        match self.client.missing_template().await? {
            Some(message) => self.fail(reasons::FAILED_TO_CREATE_PODS, &message).await,
            None => Ok(()),
        }
    }

    async fn allow_time_for_templates(&mut self) -> Result<(), Error> {
        const REASON: &str = "MissingPodTemplates";
        let Some(message) = self.client.missing_template().await? else {
            return Ok(());
        };
        self.client.set(ACCEPTED, false, REASON, &message).await?;
        let end = Instant::now() + GKE_GRACE;
        while Instant::now() < end {
            sleep(GKE_INTERVAL).await;
            if self.client.missing_template().await?.is_none() {
                return Ok(());
            }
        }
        self.fail(REASON, &message).await
    }

    /// Upstream holds the room by simulating the pods, so it needs their templates throughout.
    async fn watch_templates_until(&mut self, until: Instant) -> Result<(), Error> {
        if self.class == Class::Gke || until <= Instant::now() {
            return Ok(());
        }
        match timeout_at(until, self.client.wait_for_missing_template()).await {
            Ok(message) => self.fail(reasons::FAILED_TO_BOOK_CAPACITY, &message?).await,
            Err(_) => Ok(()),
        }
    }
}
