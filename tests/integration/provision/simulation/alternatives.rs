//! Rival processes on one provision in two parts with three alternatives, judged by every change to its requests.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use futures::{FutureExt, StreamExt, future::join_all};
use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::ResourceExt;
use provreq_api::{conditions::Phase, v1::ProvisioningRequest};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    informer::Event,
    provision::{Alternative, Provision, ProvisionError, Stage},
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    QUIET,
    actor::{Action, Actor, History},
    in_paused_time,
};
use crate::{
    provision::objects,
    support::{Cluster, pick, seed_or},
};

const PATIENCE: Duration = Duration::from_secs(6);

pub fn search(provision: Provision) -> Provision {
    let on_cpus: PodTemplateSpec = serde_json::from_value(
        json!({ "spec": { "nodeSelector": { "pool": "cpus" }, "containers": [{ "name": "c", "image": "i" }] } }),
    )
    .unwrap();
    let in_zone = |zone| Alternative::new(zone).node_selector("zone", zone);
    let search = provision.pod_set("launcher", 1, on_cpus);
    search
        .alternative(in_zone("a").patience(PATIENCE))
        .alternative(in_zone("b").patience(PATIENCE))
        .alternative(in_zone("c").patience(PATIENCE))
}

#[test]
#[ignore = "takes a minute"]
fn rivals_keep_to_one_alternative_and_drop_no_booking() {
    let mut met = BTreeMap::<_, u64>::new();
    let total = super::many_runs() / 3;
    for run in 0..total {
        let seed = seed_or(0).wrapping_mul(10_000).wrapping_add(run);
        let history = Arc::<Mutex<History>>::default();
        match in_paused_time(seed, play(Rng::with_seed(seed), history.clone())) {
            Ok(situations) => situations
                .into_iter()
                .for_each(|what| *met.entry(what).or_default() += 1),
            Err(fault) => panic!(
                "{}\nrun {seed}: {fault}",
                history.lock().unwrap().lines.join("\n")
            ),
        }
    }
    println!("{met:?}");
    assert!(
        met.len() == 4 && met.values().all(|runs| *runs >= total / 50),
        "{met:?}"
    );
}

/// Returns the situations that it met.
async fn play(mut rng: Rng, history: Arc<Mutex<History>>) -> Result<Vec<&'static str>, String> {
    let cluster = Cluster::fake();
    let informer = cluster.requests().informer();
    informer.wait_for_sync(QUIET).await.unwrap();
    let mut events = informer.events();
    let mut autoscaler = ScriptedAutoscaler::new(random_script(&mut rng));
    for _ in 0..rng.usize(0..6) {
        autoscaler = autoscaler.then(random_script(&mut rng));
    }
    let _autoscaler = cluster.autoscale(autoscaler.then(Script::new().provision()));

    let actor = |name| Actor {
        name,
        owner: None,
        more_sets: 0,
        cluster: cluster.clone(),
        history: history.clone(),
    };
    let trouble = pick(&mut rng, &[1, 2, 4, 8]);
    let choices = [
        Action::SearchStep,
        Action::SearchStep,
        Action::SearchWait,
        Action::SearchWait,
    ];
    let plays = (0..3).map(|name| {
        let actions = (0..rng.usize(2..=5))
            .map(|_| pick(&mut rng, &choices))
            .collect();
        actor(name).play(actions, trouble, rng.fork())
    });
    join_all(plays.collect::<Vec<_>>()).await;
    sleep(QUIET).await;

    let search = search(actor(0).provision(&cluster));
    let status = search
        .advance()
        .await
        .map_err(|error| format!("the last step failed: {error}"))?;
    sleep(Duration::from_millis(100)).await;
    let mut audit = Audit::default();
    while let Some(Some(event)) = events.next().now_or_never() {
        audit.take(&event)?;
    }
    let alternatives: Vec<_> = audit.stored.values().map(alternative).collect();
    if alternatives.iter().any(|other| *other != alternatives[0]) {
        return Err(format!("it ends with {alternatives:?}"));
    }
    if let Stage::Booked(capacity) = &status.stage {
        audit.met.push("both parts booked");
        if capacity
            .requests()
            .filter(|request| is_booked(request))
            .count()
            != 2
        {
            return Err("it is ready without two bookings".into());
        }
    }
    search.release().await.unwrap();
    let left = objects(&cluster).await;

    let history = history.lock().unwrap();
    let is_expected = |error: &&ProvisionError| {
        matches!(
            error,
            ProvisionError::Client(_) | ProvisionError::Ended(_) | ProvisionError::TimedOut { .. }
        )
    };
    if let Some(error) = history.errors.iter().find(|error| !is_expected(error)) {
        return Err(format!("an actor was told: {error}"));
    }
    // A wait that fails withdraws the provision, booked or not.
    let has_failed = history.has_withdrawn
        || history
            .lines
            .iter()
            .any(|line| line.contains("SearchWait gave Err"));
    if !has_failed && let Some(name) = audit.dropped_bookings.first() {
        return Err(format!("{name} was dropped although it was booked"));
    }
    if !left.is_empty() {
        return Err(format!("the release left {left:?}"));
    }
    audit.met.extend(
        history
            .lines
            .iter()
            .any(|line| line.contains("crashed"))
            .then_some("a crash"),
    );
    audit.met.sort_unstable();
    audit.met.dedup();
    Ok(audit.met)
}

fn random_script(rng: &mut Rng) -> Script {
    let after_a_while = |rng: &mut Rng, script: Script| {
        script.wait(Duration::from_millis(pick(
            rng,
            &[50, 3000, 5500, 6000, 6500],
        )))
    };
    match rng.u8(0..5) {
        0 => after_a_while(rng, Script::new()).fail("Expired", ""),
        1 | 2 => after_a_while(rng, Script::new().no_capacity()).provision(),
        _ => Script::new().no_capacity(),
    }
}

#[derive(Default)]
struct Audit {
    /// By uid.
    stored: BTreeMap<String, ProvisioningRequest>,
    /// The alternatives whose scarce part was deleted while it was booked.
    dropped_bookings: Vec<String>,
    met: Vec<&'static str>,
}

impl Audit {
    fn take(&mut self, event: &Event<ProvisioningRequest>) -> Result<(), String> {
        let request = &**event.object();
        let name = alternative(request);
        if let Event::Deleted(_) = event {
            self.stored.remove(&request.uid().unwrap());
            self.dropped_bookings
                .extend((is_scarce(request) && is_booked(request)).then_some(name));
            return Ok(());
        }
        self.stored.insert(request.uid().unwrap(), request.clone());
        if !is_scarce(request) {
            return Ok(());
        }
        let place = place(request);
        self.met
            .extend((name == "c").then_some("the last alternative"));
        self.met
            .extend((name == "a" && place["turn"] != 0).then_some("a second round"));
        let is_live =
            |other: &&ProvisioningRequest| is_scarce(other) && other.phase().phase != Phase::Failed;
        match self
            .stored
            .values()
            .filter(is_live)
            .find(|other| alternative(other) != name)
        {
            Some(other) if is_live(&request) => {
                Err(format!("{name} and {} are both live", alternative(other)))
            }
            _ => Ok(()),
        }
    }
}

fn place(request: &ProvisioningRequest) -> Value {
    serde_json::from_str(&request.annotations()["provreq/place"]).unwrap()
}

fn alternative(request: &ProvisioningRequest) -> String {
    place(request)["alternative"].as_str().unwrap().into()
}

fn is_scarce(request: &ProvisioningRequest) -> bool {
    request.labels()["provreq/provision"] == "train"
}

fn is_booked(request: &ProvisioningRequest) -> bool {
    request.phase().phase == Phase::Provisioned
}
