//! Playing a script for one request, as upstream or GKE would.

use std::time::Duration;

use provreq_api::{
    classes::{self, details, parameters},
    conditions::{
        ACCEPTED, BOOKING_DURATION, BOOKING_EXPIRED, CAPACITY_REVOKED, FAILED, PROVISIONED, reasons,
    },
};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Script, request_client::Stage, script::Cue};
use crate::Error;

/// How long GKE shows a fault as Accepted=False.
const GKE_GRACE: Duration = Duration::from_mins(2);
/// How often GKE looks for missing templates meanwhile.
const GKE_INTERVAL: Duration = Duration::from_secs(10);
const WEEK: Duration = Duration::from_hours(7 * 24);

pub(super) struct Player {
    stage: Stage,
    class: Class,
    acceptance: Acceptance,
    booking: Booking,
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
enum Booking {
    NotYet,
    Until(Instant),
    Over,
}

impl Player {
    pub fn new(stage: Stage) -> Self {
        let class = match stage.request.spec.provisioning_class_name.as_str() {
            classes::CHECK_CAPACITY => Class::Check,
            classes::GKE_QUEUED_PROVISIONING => Class::Gke,
            _ => Class::Atomic,
        };
        Self {
            stage,
            class,
            acceptance: Acceptance::NotYet,
            booking: Booking::NotYet,
            settled_at: None,
            has_failed: false,
        }
    }

    pub async fn play(mut self, script: Script) {
        if let Err(error) = self.play_cues(&script.0).await {
            tracing::debug!(
                error = &error as &dyn std::error::Error,
                "the scripted autoscaler leaves a request"
            );
        }
    }

    async fn play_cues(&mut self, cues: &[Cue]) -> Result<(), Error> {
        if self.class == Class::Gke {
            if !cues.is_empty() {
                self.stage
                    .set(ACCEPTED, false, reasons::NOT_ACCEPTED, "")
                    .await?;
            }
            self.allow_time_for_templates().await?;
        } else {
            self.fail_for_missing_template().await?;
        }
        for cue in cues {
            if self.has_failed {
                break;
            }
            self.play_cue(cue).await?;
        }
        if let Booking::Until(end) = self.booking {
            self.guard_the_booking(end).await?;
        }
        if let Some(settled_at) = self.settled_at
            && cues.iter().any(|cue| matches!(cue, Cue::DeleteAfterAWeek))
        {
            sleep_until(settled_at + WEEK).await;
            self.stage.delete().await?;
        }
        Ok(())
    }

    async fn play_cue(&mut self, cue: &Cue) -> Result<(), Error> {
        let is_gke = self.class == Class::Gke;
        match cue {
            Cue::Wait(duration) => self.wait(*duration).await,
            Cue::Accept => self.accept().await,
            Cue::Detail(key, value) => self.stage.set_detail(key, value).await,
            Cue::NoCapacity => self.find_no_room().await,
            Cue::Provision | Cue::FindCapacity if is_gke => self.book(PROVISIONED).await,
            Cue::Provision if self.class == Class::Atomic => {
                self.book(reasons::CAPACITY_IS_PROVISIONED).await
            }
            Cue::Provision | Cue::FindCapacity => self.book(reasons::CAPACITY_IS_FOUND).await,
            Cue::PodEvents { reason, message } if self.class == Class::Atomic => {
                self.stage.record_on_pods(reason, message).await
            }
            Cue::Reject { reason, message } => {
                if is_gke {
                    self.stage.set(ACCEPTED, false, reason, message).await?;
                    sleep(GKE_GRACE).await;
                }
                self.fail(reason, message).await
            }
            Cue::Fail { reason, message } => {
                self.accept_once().await?;
                self.fail(reason, message).await
            }
            Cue::ExpireBooking if is_gke => self.end_booking(BOOKING_EXPIRED).await,
            Cue::ExpireBooking => {
                self.end_booking(reasons::CAPACITY_RESERVATION_TIME_EXPIRED)
                    .await
            }
            Cue::ConsumeBooking => self.end_booking(reasons::CAPACITY_BOOKING_CONSUMED).await,
            Cue::Revoke if is_gke => {
                if self.booking != Booking::Over {
                    self.end_booking(BOOKING_EXPIRED).await?;
                }
                self.stage
                    .set(CAPACITY_REVOKED, true, CAPACITY_REVOKED, "")
                    .await
            }
            Cue::PodEvents { .. } | Cue::Revoke | Cue::DeleteAfterAWeek => Ok(()),
        }
    }

    async fn wait(&mut self, duration: Duration) -> Result<(), Error> {
        let over = sleep(duration);
        if let Booking::Until(end) = self.booking {
            self.guard_the_booking(end.min(over.deadline())).await?;
        }
        if !self.has_failed {
            over.await;
        }
        Ok(())
    }

    async fn accept(&mut self) -> Result<(), Error> {
        match (self.class, self.acceptance) {
            (Class::Gke, Acceptance::NotYet) => {
                self.stage
                    .set(ACCEPTED, true, "SuccessfullyQueued", "")
                    .await?
            }
            (Class::Gke, _) | (_, Acceptance::Picked) => {}
            _ => {
                self.stage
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

    /// Begins a look for room, which upstream cannot take without the templates.
    async fn begin_a_try(&mut self) -> Result<(), Error> {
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
        self.begin_a_try().await?;
        let has_no_retry = self.stage.request.parameter(parameters::NO_RETRY) == Some("true");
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
        self.stage
            .set(PROVISIONED, false, reason, "There is no room yet.")
            .await
    }

    async fn book(&mut self, reason: &str) -> Result<(), Error> {
        self.begin_a_try().await?;
        if self.has_failed {
            return Ok(());
        }
        if self.class == Class::Gke {
            let resize_request = format!(
                "resize-{}",
                self.stage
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
            self.stage.add_missing_details(&defaults).await?;
        }
        self.booking = Booking::Until(Instant::now() + BOOKING_DURATION);
        self.settled_at.get_or_insert_with(Instant::now);
        self.stage.set(PROVISIONED, true, reason, "").await
    }

    async fn end_booking(&mut self, reason: &str) -> Result<(), Error> {
        self.accept_once().await?;
        self.booking = Booking::Over;
        self.stage.set(BOOKING_EXPIRED, true, reason, "").await
    }

    async fn fail(&mut self, reason: &str, message: &str) -> Result<(), Error> {
        self.has_failed = true;
        self.booking = Booking::Over;
        self.settled_at.get_or_insert_with(Instant::now);
        self.stage.set(FAILED, true, reason, message).await
    }

    async fn fail_for_missing_template(&mut self) -> Result<(), Error> {
        match self.stage.missing_template().await? {
            Some(message) => self.fail(reasons::FAILED_TO_CREATE_PODS, &message).await,
            None => Ok(()),
        }
    }

    async fn allow_time_for_templates(&mut self) -> Result<(), Error> {
        const REASON: &str = "MissingPodTemplates";
        let Some(message) = self.stage.missing_template().await? else {
            return Ok(());
        };
        self.stage.set(ACCEPTED, false, REASON, &message).await?;
        let end = Instant::now() + GKE_GRACE;
        while Instant::now() < end {
            sleep(GKE_INTERVAL).await;
            if self.stage.missing_template().await?.is_none() {
                return Ok(());
            }
        }
        self.fail(REASON, &message).await
    }

    /// Upstream holds the room by simulating the pods, so it needs their templates throughout.
    async fn guard_the_booking(&mut self, until: Instant) -> Result<(), Error> {
        if self.class == Class::Gke || until <= Instant::now() {
            return Ok(());
        }
        match timeout_at(until, self.stage.loss_of_a_template()).await {
            Ok(message) => self.fail(reasons::FAILED_TO_BOOK_CAPACITY, &message?).await,
            Err(_) => Ok(()),
        }
    }
}
