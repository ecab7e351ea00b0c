//! Noticing that capacity may have been freed in a namespace.
//!
//! The autoscaler backs off for 1 to 10 minutes from a request that found no capacity, but tries a new request at
//! once. So a caller that waits for such a request deletes it and creates it again when a pod or a booking ends.
//! All provisions of a connection share the watches, which stop once none has used them for a while.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use futures::StreamExt;
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, core::PartialObjectMeta};
use parking_lot::Mutex;
use provreq_api::{
    conditions::{self, Phase},
    v1::ProvisioningRequest,
};
use provreq_workload::internal::is_backing_off;
use tokio::time::{Instant, sleep_until};

use super::queue::{self, Next};
use crate::{
    informer::{Event, Informer, InformerConfig},
    internal::shared,
    provision::{clients::Clients, status::RESYNC, stored},
};

/// Selects the pods that take up a node's resources. A pod that ends stops matching, which the watch reports as
/// a deletion.
const ON_NODES: &str = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed";
/// How long the watches go on after their last use.
const IDLE_TIMEOUT: Duration = Duration::from_mins(3);
/// How long the others wait for the request whose turn it is. Its process may be gone.
const TURN_TIMEOUT: Duration = Duration::from_secs(15);
/// A request that was refused this long before the watches began may have missed its room.
const MISSED_EVENT_MARGIN: SignedDuration = SignedDuration::from_secs(15);

pub(super) enum Advice {
    Recreate,
    CheckAfter(Duration),
}

/// By namespace.
#[derive(Default)]
struct Watches(Mutex<HashMap<String, Weak<Watch>>>);

struct Watch {
    requests: Informer<ProvisioningRequest>,
    state: Mutex<WatchState>,
}

struct WatchState {
    last_used: Instant,
    last_freed: Instant,
    /// The uids of the requests that were there when room was last freed.
    due: HashSet<String>,
    /// The request whose turn it is, by uid, and since when.
    turn: Option<(String, Instant)>,
    /// The uids of the requests that have missed their turn. They block no others.
    unresponsive: HashSet<String>,
}

/// What to do about a request that has no booking yet.
pub(super) fn advice(clients: &Clients, request: &ProvisioningRequest) -> Advice {
    if !is_backing_off(request) || stored::has_older_format(request) {
        return Advice::CheckAfter(RESYNC);
    }
    let now = clients.connection.now();
    let watch = Watch::join(clients, request);
    let cached = watch.requests.lister().list();
    let mut state = watch.state.lock();
    let is_competing = |other: &&ProvisioningRequest| {
        other.name_any() != request.name_any()
            && !stored::has_older_format(other)
            && !state
                .unresponsive
                .contains(&other.uid().unwrap_or_default())
    };
    let others = cached.iter().map(|other| &**other).filter(is_competing);
    let waiting: Vec<_> = others.chain([request]).collect();

    state.last_used = Instant::now();
    if watch.requests.has_synced()
        && let Next::Recreate(next) = queue::next(waiting.iter().copied(), &state.due, now)
    {
        if next.uid() == request.uid() {
            return Advice::Recreate;
        }
        state.note_turn_of(next.uid().unwrap_or_default());
    }
    // Nothing wakes a reconciler when capacity is freed, so it polls. The first in the queue polls most often,
    // and all poll less often the longer nothing is freed.
    let pause = (state.last_freed.elapsed() / 30)
        .clamp(Duration::from_millis(500), Duration::from_secs(10));
    let position = u32::try_from(queue::ahead_of(request, &waiting, now) + 1).unwrap_or(u32::MAX);
    Advice::CheckAfter(pause.saturating_mul(position).min(RESYNC))
}

impl WatchState {
    fn note_turn_of(&mut self, uid: String) {
        match &self.turn {
            Some((known, since)) if *known == uid => {
                if since.elapsed() > TURN_TIMEOUT {
                    self.unresponsive.insert(uid);
                }
            }
            _ => self.turn = Some((uid, Instant::now())),
        }
    }
}

impl Watch {
    fn join(clients: &Clients, request: &ProvisioningRequest) -> Arc<Self> {
        let watches = shared::<Watches>(&clients.connection);
        let mut watches = watches.0.lock();
        let namespace = request.namespace().unwrap_or_default();
        if let Some(watch) = watches.get(&namespace).and_then(Weak::upgrade) {
            return watch;
        }
        let refused_at =
            conditions::obstacle(request.conditions()).map(|found| found.last_transition_time.0);
        let was_unwatched =
            refused_at.is_some_and(|at| at < clients.connection.now() - MISSED_EVENT_MARGIN);
        let mut due = HashSet::new();
        if was_unwatched {
            due.extend(request.uid());
        }
        let state = WatchState {
            last_used: Instant::now(),
            last_freed: Instant::now(),
            due,
            turn: None,
            unresponsive: HashSet::new(),
        };
        let watch = Arc::new(Self {
            requests: clients.request_informer(),
            state: Mutex::new(state),
        });
        watches.retain(|_, watch| watch.strong_count() > 0);
        watches.insert(namespace, Arc::downgrade(&watch));
        let pods = clients
            .pods
            .decoded_as()
            .informer_with(InformerConfig::default().fields(ON_NODES));
        tokio::spawn(watch.clone().run(pods));
        watch
    }

    async fn run(self: Arc<Self>, pods: Informer<PartialObjectMeta<Pod>>) {
        let mut requests = self.requests.events();
        let mut pods = Some((pods.events(), pods));
        loop {
            let end = self.state.lock().last_used + IDLE_TIMEOUT;
            if end <= Instant::now() {
                return;
            }
            let next_of_pods = async {
                let Some((events, informer)) = &mut pods else {
                    return std::future::pending().await;
                };
                tokio::select! {
                    event = events.next() => event,
                    error = informer.lasting_error() => {
                        tracing::warn!("capacity that pods free is found only after the autoscaler's backoff: {error}");
                        None
                    }
                }
            };
            tokio::select! {
                () = sleep_until(end) => {}
                event = next_of_pods => match event {
                    Some(Event::Deleted(_)) => self.note_freed(),
                    Some(_) => {}
                    None => pods = None,
                },
                event = requests.next() => match event {
                    Some(event) if ends_a_booking(&event) => self.note_freed(),
                    Some(_) => {}
                    None => return,
                },
            }
        }
    }

    fn note_freed(&self) {
        let requests = self.requests.lister().list();
        let mut state = self.state.lock();
        state.last_freed = Instant::now();
        state.due = requests
            .iter()
            .filter_map(|request| request.uid())
            .collect();
        let WatchState {
            due, unresponsive, ..
        } = &mut *state;
        unresponsive.retain(|uid| due.contains(uid));
    }
}

fn ends_a_booking(event: &Event<ProvisioningRequest>) -> bool {
    let is_booked = |request: &ProvisioningRequest| request.phase().phase == Phase::Provisioned;
    match event {
        Event::Deleted(request) => is_booked(request),
        Event::Updated { old, new } => is_booked(old) && !is_booked(new),
        _ => false,
    }
}
