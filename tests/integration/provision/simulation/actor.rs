//! One process that works on the provision, over a network that can fail at every call.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use provreq_client::provision::{Capacity, Provision, ProvisionError, Stage};
use provreq_examples::sample;
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    super::{provision, retries},
    alternatives::search,
    witness::Witness,
};
use crate::support::{
    Cluster,
    intercept::{Answer, Call, Fate},
    pick,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Submit,
    Step,
    Wait,
    Release,
    SearchStep,
    SearchWait,
    /// Starts the owner, as a program would.
    Start,
    /// A pass of a reconciler, with the owner as it is now.
    Advance,
    /// The same with the owner as it first was.
    AdvanceStale,
}

/// What all actors have done.
#[derive(Default)]
pub struct History {
    pub lines: Vec<String>,
    pub calls: usize,
    /// The uid of each request that an actor was told is ready.
    pub ready: Vec<String>,
    /// The highest attempt that was given a template.
    pub furthest_attempt: u32,
    /// The owner for whom each object was created, by uid.
    creators: HashMap<String, Option<String>>,
    /// Each write to an object that was created for another owner.
    pub trespasses: Vec<String>,
    /// Each write that broke a rule of the lifecycle.
    pub harms: Vec<&'static str>,
    pub errors: Vec<ProvisionError>,
    /// Whether a release has begun, which a wait that crashes afterwards does not report.
    pub has_withdrawn: bool,
    /// The class of the lifecycle's provision.
    pub class: &'static str,
}

#[derive(Clone)]
pub struct Actor {
    pub name: usize,
    pub owner: Option<Job>,
    /// With more than two pod sets, some calls are made at once.
    pub more_sets: usize,
    pub cluster: Cluster,
    pub history: Arc<Mutex<History>>,
}

/// One life of an actor, from its start to its crash.
struct Life {
    actor: Actor,
    rng: Mutex<Rng>,
    /// Of a hundred reads, how many go wrong.
    trouble: u32,
    crash: Notify,
    /// `None` unless it works on the lifecycle.
    witness: Option<Witness>,
}

impl Actor {
    pub fn provision(&self, cluster: &Cluster) -> Provision {
        let mut provision = provision(cluster).retry(retries(3, 1));
        for number in 0..self.more_sets {
            provision = provision.pod_set(format!("more-{number}"), 1, sample::pod_template());
        }
        match &self.owner {
            Some(owner) => provision.owner(owner),
            None => provision,
        }
    }

    /// Does each action as a new process, after a pause.
    pub async fn play(self, actions: Vec<Action>, trouble: u32, mut rng: Rng) {
        for action in actions {
            sleep(Duration::from_millis(pick(
                &mut rng,
                &[0, 0, 20, 500, 3000],
            )))
            .await;
            let witness = matches!(
                action,
                Action::Start | Action::Advance | Action::AdvanceStale
            )
            .then_some(Witness);
            let life = Arc::new(Life {
                actor: self.clone(),
                rng: rng.fork().into(),
                trouble,
                crash: Notify::new(),
                witness,
            });
            let carrier = life.clone();
            let cluster = self
                .cluster
                .through(move |call| carrier.clone().carry(call));
            tokio::select! {
                biased;
                () = life.crash.notified() => self.log(format!("{action:?} crashed")),
                result = self.act(&cluster, action) => self.record(action, result),
            }
        }
    }

    async fn act(
        &self,
        cluster: &Cluster,
        action: Action,
    ) -> Result<Option<Capacity>, ProvisionError> {
        let provision = self.provision(cluster);
        let of = |job: &Job| {
            let class = self.history.lock().unwrap().class;
            cluster
                .clients
                .provision("ml", "train")
                .class(class)
                .retry(retries(9, 1))
                .workload(job)
        };
        let first = || self.owner.as_ref().unwrap();
        match action {
            // It is dropped before its deadline, as a program that is killed would be.
            Action::Start => {
                match timeout(Duration::from_secs(30), of(first()).start(Duration::MAX)).await {
                    Ok(result) => result.map(|_| None),
                    Err(_) => Ok(None),
                }
            }
            Action::Advance => {
                let live = self.cluster.jobs().get_opt("train").await.unwrap();
                of(live.as_ref().unwrap_or(first()))
                    .advance()
                    .await
                    .map(|_| None)
            }
            Action::AdvanceStale => of(first()).advance().await.map(|_| None),
            Action::Submit => provision.submit().await.map(|_| None),
            Action::Release => Ok(provision.release().await.map(|()| None)?),
            Action::Wait => provision.wait(Duration::from_secs(30)).await.map(Some),
            Action::Step => provision
                .advance()
                .await
                .map(|status| capacity(status.stage)),
            Action::SearchStep => search(provision)
                .advance()
                .await
                .map(|status| capacity(status.stage)),
            Action::SearchWait => search(provision)
                .wait(Duration::from_secs(30))
                .await
                .map(Some),
        }
    }

    fn record(&self, action: Action, result: Result<Option<Capacity>, ProvisionError>) {
        self.log(format!(
            "{action:?} gave {:?}",
            result.as_ref().map_err(ToString::to_string)
        ));
        let mut history = self.history.lock().unwrap();
        match result {
            Ok(Some(capacity)) => history.ready.extend(capacity.request().unwrap().uid()),
            Ok(None) => {}
            Err(error) => history.errors.push(error),
        }
    }

    fn log(&self, line: String) {
        self.history
            .lock()
            .unwrap()
            .lines
            .push(format!("actor {}: {line}", self.name));
    }

    /// Sends the call, and notes whose object it wrote.
    async fn send(self, call: Call, fate: Fate, witness: Option<Witness>) -> Answer {
        let deed = match &witness {
            Some(witness) => witness.foresee(&self.cluster, &call).await,
            None => None,
        };
        let method = call.head.method.clone();
        let is_dry_run = call.has_option("dryRun=All");
        self.history.lock().unwrap().has_withdrawn |=
            call.has_option("labelSelector=provreq%2Fsearch%3Dtrain");
        let line = format!(
            "{method} {} {}",
            call.head.uri,
            call.json()["metadata"]["name"]
        );
        if !matches!(fate, Fate::Send | Fate::LoseReply) || method == "GET" {
            let answer = call.meet(fate).await;
            self.log(format!(
                "{line}: {fate:?} {:?}",
                answer.as_ref().map(http::Response::status).ok()
            ));
            return answer;
        }
        let (head, body) = call.send().await?.into_parts();
        let body = body.collect_bytes().await?;
        self.log(format!("{line}: {fate:?} {}", head.status));
        if let Some(witness) = witness {
            let verdict = match deed.filter(|_| head.status.is_success()) {
                Some(deed) => Some(witness.judge(&self.cluster, deed).await),
                None => None,
            };
            match verdict {
                Some(Ok(what)) => self.log(what.into()),
                Some(Err(harm)) => self.history.lock().unwrap().harms.push(harm),
                None => {}
            }
        } else if head.status.is_success() && !is_dry_run {
            let answer: Value = serde_json::from_slice(&body)?;
            let uid = answer["metadata"]["uid"]
                .as_str()
                .or(answer["details"]["uid"].as_str())
                .unwrap();
            let owner = self.owner.as_ref().map(ResourceExt::name_any);
            let mut history = self.history.lock().unwrap();
            if method == "PATCH" {
                let attempt = answer["metadata"]["name"]
                    .as_str()
                    .unwrap()
                    .split('-')
                    .nth(2)
                    .unwrap();
                history.furthest_attempt =
                    history.furthest_attempt.max(attempt.parse().unwrap_or(0));
            }
            if method == "POST" {
                history.creators.insert(uid.into(), owner);
            } else if history.creators.get(uid) != Some(&owner) {
                history.trespasses.push(line);
            }
        }
        if fate == Fate::LoseReply {
            return Err("the reply was lost".into());
        }
        Ok(http::Response::from_parts(head, body.into()))
    }
}

fn capacity(stage: Stage) -> Option<Capacity> {
    match stage {
        Stage::Booked(capacity) => Some(capacity),
        _ => None,
    }
}

#[derive(Clone, Copy, Default)]
struct Mishap {
    /// How long the call takes to reach the server.
    before: Duration,
    /// How long the answer takes to come back.
    after: Duration,
    fate: Option<Fate>,
    crashes: bool,
}

impl Life {
    async fn carry(self: Arc<Self>, call: Call) -> Answer {
        self.actor.history.lock().unwrap().calls += 1;
        let Mishap {
            before,
            after,
            fate,
            crashes,
        } = self.draw(&call);
        // A call that is on its way arrives even if its sender has died.
        let actor = self.actor.clone();
        let witness = self.witness;
        let delivery = tokio::spawn(async move {
            sleep(before).await;
            actor.send(call, fate.unwrap_or(Fate::Send), witness).await
        });
        if crashes {
            self.crash.notify_one();
            std::future::pending::<()>().await;
        }
        let answer = delivery.await?;
        sleep(after).await;
        answer
    }

    fn draw(&self, call: &Call) -> Mishap {
        let rng = &mut *self.rng.lock().unwrap();
        let usual = Mishap {
            before: Duration::from_millis(rng.u64(0..10)),
            ..Mishap::default()
        };
        // Most calls are reads, and it is writes that leave something behind.
        let trouble = if call.head.method == "GET" {
            self.trouble
        } else {
            self.trouble * 6
        };
        if rng.u32(0..100) >= trouble {
            return usual;
        }
        let long = Duration::from_millis(pick(rng, &[100, 1000, 4000, 10_000]));
        let fate = Some(pick(
            rng,
            &[
                Fate::Refuse(500),
                // A final error withdraws the request, booked or not.
                Fate::Refuse(if self.witness.is_some() { 503 } else { 403 }),
                Fate::Disconnect,
                Fate::LoseReply,
            ],
        ));
        pick(
            rng,
            &[
                Mishap {
                    before: long,
                    ..usual
                },
                Mishap {
                    before: long,
                    ..usual
                },
                Mishap {
                    after: long,
                    ..usual
                },
                Mishap { fate, ..usual },
                Mishap {
                    fate: Some(Fate::LoseReply),
                    ..usual
                },
                Mishap {
                    before: long,
                    fate,
                    ..usual
                },
                Mishap {
                    crashes: true,
                    ..usual
                },
                Mishap {
                    crashes: true,
                    before: long,
                    ..usual
                },
                Mishap {
                    crashes: true,
                    fate: Some(Fate::Disconnect),
                    ..usual
                },
            ],
        )
    }
}
