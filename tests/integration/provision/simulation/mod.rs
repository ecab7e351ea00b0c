//! Two or three processes at work on one provision at random, with a mishap possible at every call.

mod actor;
mod alternatives;
mod lifecycle;
mod witness;

use std::{
    collections::BTreeMap,
    env,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use actor::{Action, Actor, History};
use fastrand::Rng;
use futures::future::join_all;
use kube::ResourceExt;
use provreq_api::conditions::Phase;
use provreq_client::{
    fake::{FakeCluster, RunningAutoscaler, Script, ScriptedAutoscaler},
    provision::{OccupiedReason, ProvisionError},
};
use tokio::time::sleep;

use super::{create_job, named, objects};
use crate::support::{Cluster, pick, seed_or};

/// A retry with two pod sets takes about 25 calls, and a wait can make three and poll besides.
const MOST_CALLS_PER_ACTION: usize = 150;
/// Longer than any delay, and than a script takes to answer.
const QUIET: Duration = Duration::from_secs(15);
const MANY_RUNS: u64 = 200;

#[test]
fn a_few_runs_end_in_order() {
    simulate(0..20);
}

#[test]
#[ignore = "takes a minute"]
fn many_runs_end_in_order_and_meet_every_situation() {
    let total = many_runs();
    let halves = [0..total / 2, total / 2..total].map(|runs| thread::spawn(|| simulate(runs)));
    let mut met = BTreeMap::<_, usize>::new();
    for (what, runs) in halves.into_iter().flat_map(|half| half.join().unwrap()) {
        *met.entry(what).or_default() += runs;
    }
    for (what, runs) in &met {
        println!("{runs} runs had {what}");
    }
    assert_eq!(met.len(), Run::WORTH_MEETING.len(), "{met:?}");
    assert!(
        met.values().all(|runs| *runs as u64 >= total / 200),
        "{met:?}"
    );
}

fn many_runs() -> u64 {
    env::var("PROVREQ_RUNS").map_or(MANY_RUNS, |runs| {
        runs.parse().expect("PROVREQ_RUNS must be a number")
    })
}

/// Returns how many runs met each of the situations that the simulation is there to bring about.
fn simulate(runs: std::ops::Range<u64>) -> BTreeMap<&'static str, usize> {
    let mut met = BTreeMap::new();
    for run in runs {
        let seed = seed_or(0).wrapping_mul(10_000).wrapping_add(run);
        in_paused_time(seed, async {
            let run = Run::play(Rng::with_seed(seed)).await;
            let log = || run.history.lock().unwrap().lines.join("\n");
            if let Err(fault) = run.settle_and_check().await {
                panic!("{}\nrun {seed}: {fault}", log());
            }
            let log = log();
            for (what, sign) in Run::WORTH_MEETING {
                if log.contains(sign) {
                    *met.entry(what).or_default() += 1;
                }
            }
        });
    }
    met
}

fn in_paused_time<T>(seed: u64, run: impl Future<Output = T>) -> T {
    // The fake's uids and the client's jitter come from this.
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    runtime.unwrap().block_on(run)
}

struct Run {
    cluster: Cluster,
    actors: Vec<Actor>,
    actions: Vec<Action>,
    history: Arc<Mutex<History>>,
    _autoscaler: RunningAutoscaler,
}

macro_rules! ensure {
    ($holds:expr, $($fault:tt)*) => {
        if !$holds {
            return Err(format!($($fault)*));
        }
    };
}

impl Run {
    /// Each situation, and how it shows in the log.
    const WORTH_MEETING: [(&str, &str); 7] = [
        ("a crash", "crashed"),
        ("a write whose reply was lost", "LoseReply 201"),
        ("a write that came second", "Send 409"),
        ("a third attempt", r#""train-3": Send 201"#),
        ("capacity", "gave Ok(Some("),
        ("a wait whose request was released", "was deleted"),
        ("another owner in the way", "has another owner"),
    ];

    async fn play(mut rng: Rng) -> Self {
        let fake = FakeCluster::new();
        let cluster = Cluster::new(fake.client(), "ml");
        // Another provision, which nobody has any business with.
        named(&cluster, "train-1").submit().await.unwrap();
        let autoscaler = cluster.autoscale(random_autoscaler(&mut rng));

        let ours = create_job(&cluster, "ours").await;
        let theirs = create_job(&cluster, "theirs").await;
        let owners = match rng.u8(0..6) {
            0 => vec![None, None],
            1 => vec![None, None, None],
            2 => vec![Some(ours.clone()), Some(ours), Some(theirs)],
            3 => vec![Some(ours); 2],
            _ => vec![Some(ours); 3],
        };
        let history = Arc::<Mutex<History>>::default();
        let more_sets = pick(&mut rng, &[0, 0, 2]);
        let actor = |(name, owner)| Actor {
            name,
            owner,
            more_sets,
            cluster: cluster.clone(),
            history: history.clone(),
        };
        let actors: Vec<_> = owners.into_iter().enumerate().map(actor).collect();

        let mut choices = vec![
            Action::Submit,
            Action::Step,
            Action::Step,
            Action::Wait,
            Action::Wait,
            Action::Wait,
        ];
        if rng.bool() {
            choices.extend([Action::Release; 2]);
        }
        let trouble = pick(&mut rng, &[1, 2, 4, 8]);
        let mut actions = Vec::new();
        let mut plays = Vec::new();
        for actor in &actors {
            let own: Vec<_> = (0..rng.usize(1..=3))
                .map(|_| pick(&mut rng, &choices))
                .collect();
            actions.extend(&own);
            plays.push(actor.clone().play(own, trouble, rng.fork()));
        }
        join_all(plays).await;
        Self {
            cluster,
            actors,
            actions,
            history,
            _autoscaler: autoscaler,
        }
    }

    /// Lets what is on its way arrive, and has each actor step on a sound network.
    async fn settle_and_check(&self) -> Result<(), String> {
        sleep(QUIET).await;
        // The last may be another owner. Either owner may have to get out of the other's way first.
        for actor in self.actors.iter().rev().chain(self.actors.last()) {
            actor
                .clone()
                .play(vec![Action::Step], 0, Rng::with_seed(0))
                .await;
        }
        self.check_objects().await?;
        self.check_history()?;

        for actor in &self.actors {
            actor
                .clone()
                .play(vec![Action::Release], 0, Rng::with_seed(0))
                .await;
        }
        let left = objects(&self.cluster).await;
        ensure!(
            left == ["train-1-1", "ppt-train-1-1-leader", "ppt-train-1-1-workers"],
            "the release left {left:?}"
        );
        Ok(())
    }

    async fn check_objects(&self) -> Result<(), String> {
        let ours = kube::api::ListParams::default().labels("provreq/provision=train");
        let requests = self.cluster.requests().list(&ours).await.unwrap().items;
        let templates = self.cluster.templates().list(&ours).await.unwrap().items;
        let holds = |request: &provreq_api::v1::ProvisioningRequest, name: &str| {
            let template = templates
                .iter()
                .find(|template| template.name_any() == name);
            template.is_some_and(|found| {
                found
                    .owner_references()
                    .iter()
                    .any(|owner| Some(&owner.uid) == request.uid().as_ref())
            })
        };
        let live: Vec<_> = requests
            .iter()
            .filter(|request| request.phase().phase != Phase::Failed)
            .collect();
        let names: Vec<_> = live.iter().map(|request| request.name_any()).collect();
        ensure!(live.len() <= 1, "{names:?} are all live");
        for request in live {
            ensure!(
                request.template_names().all(|name| holds(request, name)),
                "{names:?} lacks a template"
            );
        }
        if !self.may_have_started_over() {
            let furthest = format!("train-{}", self.history.lock().unwrap().furthest_attempt);
            ensure!(
                requests
                    .iter()
                    .any(|request| request.name_any() >= furthest),
                "the count fell back from {furthest}"
            );
        }
        for name in templates.iter().map(ResourceExt::name_any) {
            ensure!(
                requests.iter().any(|request| holds(request, &name)),
                "{name} is orphaned"
            );
        }
        Ok(())
    }

    /// A wait that fails releases the provision, and a new one replaces the last attempt if that has failed.
    fn may_have_started_over(&self) -> bool {
        let history = self.history.lock().unwrap();
        let has_failed = |line: &String| line.contains("Wait gave Err");
        self.actions.contains(&Action::Release)
            || history.has_withdrawn
            || history.lines.iter().any(has_failed)
            || history.furthest_attempt == 4
    }

    fn check_history(&self) -> Result<(), String> {
        let may_have_started_over = self.may_have_started_over();
        let history = self.history.lock().unwrap();
        ensure!(
            history.trespasses.is_empty(),
            "another owner's object was written: {:?}",
            history.trespasses
        );
        let most_calls = MOST_CALLS_PER_ACTION * (self.actions.len() + self.actors.len());
        ensure!(history.calls <= most_calls, "{} calls", history.calls);
        for error in &history.errors {
            let is_expected = match error {
                ProvisionError::Occupied { reason, .. } => *reason == OccupiedReason::OtherOwner,
                other => matches!(
                    other,
                    ProvisionError::Client(_)
                        | ProvisionError::Ended(_)
                        | ProvisionError::TimedOut { .. }
                ),
            };
            ensure!(is_expected, "an actor was told: {error}");
        }
        if !may_have_started_over {
            let first = history.ready.first();
            ensure!(
                history.ready.iter().all(|uid| Some(uid) == first),
                "two requests were both called ready"
            );
        }
        Ok(())
    }
}

/// Fails some requests, and then books the others or leaves them waiting.
fn random_autoscaler(rng: &mut Rng) -> ScriptedAutoscaler {
    // The first request is the other provision's.
    let mut autoscaler = ScriptedAutoscaler::new(Script::new());
    let after_a_while =
        |rng: &mut Rng| Script::new().wait(Duration::from_millis(pick(rng, &[0, 50, 1000, 3000])));
    for _ in 0..rng.usize(0..=4) {
        autoscaler = autoscaler.then(after_a_while(rng).fail("Expired", ""));
    }
    let last = if rng.bool() {
        after_a_while(rng).provision()
    } else {
        after_a_while(rng).no_capacity()
    };
    autoscaler.then(last)
}
