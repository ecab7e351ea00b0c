//! Processes that rescue, release and ask again at random, while pods come and go.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use provreq_api::conditions::{self, BOOKING_EXPIRED, reasons};
use provreq_client::fake::{self, Script, ScriptedAutoscaler};
use tokio::time::sleep;

use super::{
    actor::{Action, Actor, History},
    in_paused_time,
    witness::BOOKED,
};
use crate::support::{
    Cluster, pick,
    pods::{Is, pod},
    request, seed_or,
};

/// Each situation that the runs are there to bring about, and how it shows in the log.
const WORTH_MEETING: [(&str, &str); 5] = [
    ("a rescue after a booking", "rescued after the booking"),
    ("a rescue during one", "rescued beyond the booking"),
    ("a release", "released a used booking"),
    ("a rescue that came second", "null: Send 409"),
    ("a crash", "Cure crashed"),
];

#[test]
fn no_cure_does_harm() {
    let mut unmet = Vec::from(WORTH_MEETING);
    for run in 0..60 {
        let seed = seed_or(0).wrapping_mul(10_000).wrapping_add(run);
        let history = in_paused_time(seed, play(Rng::with_seed(seed)));
        let history = history.lock().unwrap();
        let log = history.lines.join("\n");
        assert!(
            history.harms.is_empty(),
            "{log}\nrun {seed}: {:?}",
            history.harms
        );
        unmet.retain(|(_, sign)| !log.contains(sign));
    }
    assert_eq!(unmet, []);
}

async fn play(mut rng: Rng) -> Arc<Mutex<History>> {
    let cluster = Cluster::fake_with_pods();
    let delay = Duration::from_millis(pick(&mut rng, &[0, 1000, 8000]));
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(
        Script::new().wait(delay).provision(),
    ));
    // Its name is one that an attempt might have.
    cluster.create(request("train-2024")).await;

    // An earlier request of the same name may have left its pods.
    if let Some(state) = pick(
        &mut rng,
        &[None, None, Some(Is::Ready), Some(Is::Succeeded)],
    ) {
        for number in 0..BOOKED {
            cluster
                .add_pod(pod(&format!("earlier-{number}"), "train-1"), state)
                .await;
        }
        sleep(Duration::from_secs(2)).await;
    }

    let history = Arc::<Mutex<History>>::default();
    let actor = |name| Actor {
        name,
        owner: None,
        more_sets: 0,
        cluster: cluster.clone(),
        history: history.clone(),
    };
    actor(0).play(vec![Action::Submit], 0, rng.fork()).await;
    let trouble = pick(&mut rng, &[0, 2, 4]);
    let of_requests = [Action::Release, Action::Step, Action::Step];
    let of_pods = [Action::Cure, Action::Cure, Action::SeeThrough];
    let mut plays = Vec::new();
    for (name, choices) in [of_requests, of_pods, of_pods].iter().enumerate() {
        let actions = (0..4).map(|_| pick(&mut rng, choices)).collect();
        plays.push(actor(name).play(actions, trouble, rng.fork()));
    }
    tokio::join!(join_all(plays), make_pods(&cluster, rng.fork()));
    history
}

/// Adds waves of pods: the provision's own, another request's, and strangers that the selector matches.
async fn make_pods(cluster: &Cluster, mut rng: Rng) {
    for wave in 0..2 {
        let request = pick(
            &mut rng,
            &["train-1", "train-1", "train-1", "train-2024", ""],
        );
        let state = pick(
            &mut rng,
            &[
                Is::Refused,
                Is::Refused,
                Is::Ready,
                Is::Ready,
                Is::Succeeded,
                Is::Gated,
            ],
        );
        for number in 0..pick(&mut rng, &[2, BOOKED, BOOKED, BOOKED + 2]) {
            cluster
                .add_pod(pod(&format!("wave{wave}-{number}"), request), state)
                .await;
        }
        sleep(Duration::from_millis(pick(&mut rng, &[0, 1500, 6000]))).await;
        let requests = cluster.requests().list(&Default::default()).await.unwrap();
        if rng.u8(0..4) == 0
            && let Some(booked) = requests
                .iter()
                .find(|request| request.booking_end().is_some())
        {
            let ended = conditions::new(
                BOOKING_EXPIRED,
                true,
                reasons::CAPACITY_RESERVATION_TIME_EXPIRED,
                "",
            );
            let ended = Condition {
                last_transition_time: fake::now(),
                ..ended
            };
            // It may have been released meanwhile.
            let _ = cluster
                .requests()
                .modify_status(&booked.name_any(), |live| {
                    _ = live.set_condition(ended.clone())
                })
                .await;
        }
    }
}
