//! Rival programs and reconcilers on one Job, from its manifest to its end.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use futures::future::join_all;
use kube::api::Patch;
use provreq_api::classes::{BEST_EFFORT_ATOMIC_SCALE_UP as ATOMIC, GKE_QUEUED_PROVISIONING as GKE};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::ProvisionError,
};
use serde_json::json;
use tokio::time::sleep;

use super::{
    QUIET,
    actor::{Action, Actor, History},
    in_paused_time,
    witness::PAUSED,
};
use crate::{
    provision::objects,
    support::{
        Cluster, pick,
        pods::{Is, ended_as},
        seed_or,
        workloads::is_suspended,
    },
};

/// How each situation shows in the log.
const WORTH_MEETING: [&str; 6] = [
    "crashed",
    "LoseReply 20",
    "started the Job",
    "handed over",
    "held a revoked Job",
    "released a Job that makes no pods",
];

#[test]
#[ignore = "takes a minute"]
fn no_pod_is_stopped_no_booking_is_lost_and_nothing_is_left() {
    let mut met = BTreeMap::<_, u64>::new();
    for run in 0..super::many_runs() / 2 {
        let seed = seed_or(0).wrapping_mul(10_000).wrapping_add(run);
        let history = Arc::<Mutex<History>>::default();
        let result = in_paused_time(seed, play(Rng::with_seed(seed), history.clone()));
        let log = history.lock().unwrap().lines.join("\n");
        if let Err(fault) = result {
            panic!("{log}\nrun {seed}: {fault}");
        }
        for sign in WORTH_MEETING.into_iter().filter(|sign| log.contains(sign)) {
            *met.entry(sign).or_default() += 1;
        }
    }
    println!("{met:?}");
    assert_eq!(met.len(), WORTH_MEETING.len(), "{met:?}");
}

async fn play(mut rng: Rng, history: Arc<Mutex<History>>) -> Result<(), String> {
    let cluster = Cluster::fake_with_workloads();
    let class = pick(&mut rng, &[ATOMIC, ATOMIC, GKE]);
    history.lock().unwrap().class = class;
    let _autoscaler = cluster.autoscale(random_autoscaler(&mut rng, class));
    let job = if rng.bool() {
        cluster.add_suspended_job().await
    } else {
        cluster.manifest()
    };
    let pauses = rng.u8(0..4) == 0;
    let controller = tokio::spawn(run_the_job(cluster.clone(), pauses, rng.fork()));

    let actor = |name| Actor {
        name,
        owner: Some(job.clone()),
        more_sets: 0,
        cluster: cluster.clone(),
        history: history.clone(),
    };
    let trouble = pick(&mut rng, &[1, 2, 4]);
    let choices = [
        Action::Start,
        Action::Advance,
        Action::Advance,
        Action::AdvanceStale,
    ];
    let mut plays = Vec::new();
    for name in 0..3 {
        let actions = (0..rng.usize(2..=6))
            .map(|_| pick(&mut rng, &choices))
            .collect();
        plays.push(actor(name).play(actions, trouble, rng.fork()));
    }
    join_all(plays).await;

    // The program is run once more, on a sound network.
    sleep(QUIET).await;
    actor(0).play(vec![Action::Start], 0, rng.fork()).await;
    let job = cluster
        .jobs()
        .get_opt("train")
        .await
        .unwrap()
        .ok_or("the Job was never created")?;
    if is_suspended(&job) && !pauses {
        return Err("the Job was never resumed".into());
    }
    if class == GKE {
        controller.abort();
        let mut complete = ended_as("Complete");
        complete["active"] = json!(0);
        cluster.report_on_job(complete).await;
        actor(0).play(vec![Action::Start], 0, rng.fork()).await;
    }
    let left = objects(&cluster).await;
    let history = history.lock().unwrap();
    if let Some(harm) = history.harms.first() {
        return Err((*harm).into());
    }
    if let Some(error) = history
        .errors
        .iter()
        .find(|error| !matches!(error, ProvisionError::Client(_)))
    {
        return Err(format!("an actor was told: {error}"));
    }
    if left.is_empty() {
        Ok(())
    } else {
        Err(format!("it left {left:?}"))
    }
}

/// Plays the Job's controller, the scheduler, and perhaps a user who suspends the Job once it has a pod.
async fn run_the_job(cluster: Cluster, pauses: bool, mut rng: Rng) {
    let mut pods = 0;
    loop {
        sleep(Duration::from_millis(pick(&mut rng, &[200, 1000, 3000]))).await;
        let Some(job) = cluster.jobs().get_opt("train").await.unwrap() else {
            continue;
        };
        if is_suspended(&job) && pods > 0 {
            cluster.delete_pods().await;
            pods = 0;
        } else if !is_suspended(&job) && pods == 1 && pauses {
            let pause =
                json!({ "metadata": { "labels": { PAUSED: "" } }, "spec": { "suspend": true } });
            cluster
                .jobs()
                .patch("train", &Default::default(), &Patch::Merge(pause))
                .await
                .unwrap();
        } else if !is_suspended(&job) && pods < 2 {
            cluster
                .add_pod_of(
                    &job,
                    &format!("pod-{pods}"),
                    pick(&mut rng, &[Is::Refused, Is::Ready]),
                )
                .await;
            pods += 1;
        } else {
            continue;
        }
        cluster.report_on_job(json!({ "active": pods })).await;
    }
}

fn random_autoscaler(rng: &mut Rng, class: &str) -> ScriptedAutoscaler {
    let after_a_while =
        |rng: &mut Rng| Script::new().wait(Duration::from_millis(pick(rng, &[0, 50, 1000, 3000])));
    let booked = after_a_while(rng).provision();
    let first = match rng.u8(0..3) {
        0 => after_a_while(rng).fail("Expired", ""),
        _ if class == GKE => booked
            .clone()
            .wait(Duration::from_secs(pick(rng, &[1, 5])))
            .revoke(),
        _ => booked.clone(),
    };
    ScriptedAutoscaler::new(first).then(booked)
}
