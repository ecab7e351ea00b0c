//! Events on a Job, which `kubectl describe job` shows.

use std::collections::HashMap;

use k8s_openapi::api::batch::v1::Job;
use kube::{
    Resource, ResourceExt,
    runtime::events::{Event, EventType, Recorder},
};
use provreq_client::{
    informer::Lister,
    provision::{ProvisionError, Stage, Status},
};
use tokio::sync::Mutex;

const CONTROLLER: &str = "example.com/job-controller";
/// The server refuses a longer text.
const LONGEST_TEXT: usize = 1024;

/// Something to tell the Job's user.
#[derive(Clone, PartialEq)]
pub(super) struct Note {
    type_: EventType,
    reason: &'static str,
    text: String,
}

impl Note {
    /// `None` for what passes by itself, and for a Job that needs nothing more.
    pub fn about(result: &Result<Status, ProvisionError>) -> Option<Self> {
        let (type_, reason, text) = match result {
            Err(error) if error.is_transient() => return None,
            Err(error) => (EventType::Warning, "CannotProvision", error.to_string()),
            Ok(status) => match (&status.stage, status.warnings.first()) {
                (Stage::Waiting, None) => {
                    (EventType::Normal, "WaitingForCapacity", status.to_string())
                }
                (Stage::Waiting, Some(first)) => (
                    EventType::Warning,
                    "WaitingForCapacity",
                    format!("{status}; {first}"),
                ),
                (Stage::Starting, _) => (
                    EventType::Normal,
                    "CapacityBooked",
                    "there is room for all pods".into(),
                ),
                (Stage::GaveUp(_), _) => (EventType::Warning, "GaveUp", status.to_string()),
                _ => return None,
            },
        };
        Some(Self {
            type_,
            reason,
            text,
        })
    }
}

pub(super) struct Events {
    client: kube::Client,
    jobs: Lister<Job>,
    /// By the Job's uid.
    last_notes: Mutex<HashMap<String, Note>>,
}

impl Events {
    pub fn new(client: kube::Client, jobs: Lister<Job>) -> Self {
        Self {
            client,
            jobs,
            last_notes: Mutex::default(),
        }
    }

    /// Records the note unless it repeats the Job's last. A failure is only logged.
    pub async fn record(&self, job: &Job, note: Note) {
        if !self.is_news(job, &note).await {
            return;
        }
        let Note {
            type_,
            reason,
            mut text,
        } = note;
        tracing::info!(job = job.name_any(), "{reason}: {text}");
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        let event = Event {
            type_,
            reason: reason.into(),
            note: Some(text),
            action: "Provision".into(),
            secondary: None,
        };
        // A recorder that is kept would fold a new text into an earlier Event with the same reason.
        let recorder = Recorder::new(self.client.clone(), CONTROLLER.into());
        if let Err(error) = recorder.publish(&event, &job.object_ref(&())).await {
            tracing::warn!(job = job.name_any(), "cannot record an Event: {error}");
        }
    }

    async fn is_news(&self, job: &Job, note: &Note) -> bool {
        let mut last_notes = self.last_notes.lock().await;
        // Forgets the Jobs that are gone, seldom enough for that to be cheap.
        if last_notes.len() > 2 * self.jobs.len() {
            let uids = self.jobs.list().into_iter().filter_map(|job| job.uid());
            *last_notes = uids
                .filter_map(|uid| last_notes.remove_entry(&uid))
                .collect();
        }
        last_notes
            .insert(job.uid().unwrap_or_default(), note.clone())
            .as_ref()
            != Some(note)
    }
}
