//! More Jobs than a node group has room for, under a real autoscaler, with and without requests.

use std::{collections::HashMap, env, time::Duration};

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Node, Pod},
};
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Patch},
};
use provreq_api::classes;
use provreq_client::{Clientset, Namespaced};
use provreq_control_plane::{AUTOSCALER_VARIABLE, ControlPlane, NODE_GROUP_LABEL};
use provreq_examples::job_controller;
use serde_json::json;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::{
    data,
    nodes::{self, Boot, Kubelets, phase},
    report::{Report, Target},
};

const NODES: u32 = 5;
/// How long a Job works once all of its pods run.
const WORK: Duration = Duration::from_secs(15);
/// With no Job finishing for this long, none will.
const STUCK: Duration = Duration::from_mins(2);
const SAMPLING: Duration = Duration::from_millis(250);

/// Each has a namespace and an empty group of its name.
const TRIALS: [Trial; 6] = [
    Trial {
        name: "plain-jobs",
        jobs: 20,
        gang: 1,
        arrival: Arrival::AtOnce,
        has_requests: false,
    },
    Trial {
        name: "jobs-with-requests",
        jobs: 20,
        gang: 1,
        arrival: Arrival::AtOnce,
        has_requests: true,
    },
    Trial {
        name: "plain-gangs",
        jobs: 8,
        gang: 3,
        arrival: Arrival::AtOnce,
        has_requests: false,
    },
    Trial {
        name: "gangs-with-requests",
        jobs: 8,
        gang: 3,
        arrival: Arrival::AtOnce,
        has_requests: true,
    },
    Trial {
        name: "plain-in-a-row",
        jobs: 3,
        gang: 2,
        arrival: Arrival::InARow,
        has_requests: false,
    },
    Trial {
        name: "in-a-row-with-requests",
        jobs: 3,
        gang: 2,
        arrival: Arrival::InARow,
        has_requests: true,
    },
];

struct Trial {
    name: &'static str,
    jobs: usize,
    /// The pods of a Job, which need a node each.
    gang: usize,
    arrival: Arrival,
    has_requests: bool,
}

#[derive(PartialEq)]
enum Arrival {
    AtOnce,
    /// Each Job is created when the one before has finished.
    InARow,
}

struct Tally {
    finished: usize,
    /// Until all had finished, or the trial was stuck.
    seconds: f64,
    /// Spent until then by running pods whose gang was not whole.
    partial_node_seconds: f64,
    /// How many were bought.
    nodes: usize,
}

pub async fn run(report: &mut Report) -> Result<()> {
    if env::var_os(AUTOSCALER_VARIABLE).is_none() {
        println!(
            "SKIPPED the suite scarce: {AUTOSCALER_VARIABLE} names no cluster-autoscaler binary"
        );
        return Ok(());
    }
    let (mut plane, clients) = data::control_plane().await?;
    plane.apply_crds(
        &std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../api/crds/capacity"),
    )?;
    nodes::start(&mut plane, TRIALS.map(|trial| (trial.name.into(), NODES)))?;
    println!("| Trial | Finished | Seconds | Nodes | Node-seconds in partly started gangs |");
    println!("|---|---|---|---|---|");
    let mut tallies = Vec::new();
    for trial in TRIALS {
        let tally = trial.run(&plane, &clients).await?;
        println!(
            "| {} | {} of {} | {:.0} | {} | {:.0} |",
            trial.name,
            tally.finished,
            trial.jobs,
            tally.seconds,
            tally.nodes,
            tally.partial_node_seconds
        );
        // Plain gangs can block each other for good.
        let may_be_stuck =
            !trial.has_requests && trial.gang > 1 && trial.arrival == Arrival::AtOnce;
        ensure!(
            tally.finished == trial.jobs || may_be_stuck,
            "{} is stuck",
            trial.name
        );
        tallies.push(tally);
    }
    let [plain, ours, _, _, plain_in_a_row, ours_in_a_row] = &tallies[..] else {
        bail!("a trial is missing");
    };
    report.add(
        "Twenty Jobs on five nodes, under the example controller / plain",
        ours.seconds / plain.seconds,
        Target::AtMost {
            goal: 1.1,
            limit: 1.3,
        },
    );
    report.add(
        "Three Jobs in a row, nodes under the example controller / plain",
        ours_in_a_row.nodes as f64 / plain_in_a_row.nodes as f64,
        Target::AtMost {
            goal: 1.0,
            limit: 1.0,
        },
    );
    Ok(())
}

impl Trial {
    async fn run(&self, plane: &ControlPlane, clients: &Clientset) -> Result<Tally> {
        plane.kubectl(&["create", "namespace", self.name], "")?;
        plane.kubectl(
            &[
                "create",
                "serviceaccount",
                "default",
                "--namespace",
                self.name,
            ],
            "",
        )?;
        let connection = clients.connection();
        let (jobs, pods) = (
            connection.namespaced::<Job>(self.name),
            connection.namespaced::<Pod>(self.name),
        );
        let group = ListParams::default().labels(&format!("{NODE_GROUP_LABEL}={}", self.name));
        let mut tasks = JoinSet::new();
        tasks.spawn(
            Kubelets {
                nodes: connection.cluster_scoped(),
                pods: pods.clone(),
                group: group.clone(),
                boot: Boot::Succeeds,
            }
            .run(),
        );
        if self.has_requests {
            tasks.spawn(job_controller::run(clients.clone(), Some(self.name.into())));
        }
        let mut tally = self.work(&jobs, &pods).await?;
        let nodes = connection.cluster_scoped::<Node>().list(&group).await?;
        tally.nodes = nodes.items.len();
        jobs.delete_collection(&DeleteParams::background(), &Default::default())
            .await?;
        Ok(tally)
    }

    fn job(&self, number: usize) -> Result<Job> {
        let container = json!({ "name": "main", "image": "example.com/main:1", "resources": { "requests": { "cpu": "3" } } });
        let pod = json!({ "restartPolicy": "Never", "nodeSelector": { NODE_GROUP_LABEL: self.name }, "containers": [container] });
        let spec = json!({ "parallelism": self.gang, "completions": self.gang, "template": { "spec": pod } });
        let job = serde_json::from_value(
            json!({ "metadata": { "name": format!("job-{number:02}") }, "spec": spec }),
        )?;
        Ok(if self.has_requests {
            job_controller::opt_in(job, classes::BEST_EFFORT_ATOMIC_SCALE_UP)
        } else {
            job
        })
    }

    /// Creates the Jobs, and ends each gang's pods when they have run together for long enough.
    async fn work(&self, jobs: &Namespaced<Job>, pods: &Namespaced<Pod>) -> Result<Tally> {
        let start = Instant::now();
        let mut created = 0;
        let succeeded = Patch::Merge(json!({ "status": { "phase": "Succeeded" } }));
        let (mut finished, mut last_finish) = (0, start);
        let mut whole_since = HashMap::new();
        let mut partial_node_seconds = 0.0;
        let mut sampled = start;
        while finished < self.jobs && last_finish.elapsed() < STUCK {
            while created < self.jobs && (self.arrival == Arrival::AtOnce || created == finished) {
                jobs.create(&Default::default(), &self.job(created)?)
                    .await?;
                created += 1;
            }
            sleep(SAMPLING).await;
            let mut gangs = HashMap::<_, Vec<_>>::new();
            for pod in pods
                .list(&Default::default())
                .await?
                .into_iter()
                .filter(|pod| phase(pod) == Some("Running"))
            {
                gangs
                    .entry(pod.labels()["job-name"].clone())
                    .or_default()
                    .push(pod.name_any());
            }
            let interval = std::mem::replace(&mut sampled, Instant::now())
                .elapsed()
                .as_secs_f64();
            for (job, running) in gangs {
                if running.len() < self.gang {
                    partial_node_seconds += interval * running.len() as f64;
                } else if whole_since.entry(job).or_insert(sampled).elapsed() >= WORK {
                    for pod in &running {
                        pods.patch_status(pod, &Default::default(), &succeeded)
                            .await?;
                    }
                    (finished, last_finish) = (finished + 1, Instant::now());
                }
            }
        }
        Ok(Tally {
            finished,
            seconds: start.elapsed().as_secs_f64(),
            partial_node_seconds,
            nodes: 0,
        })
    }
}
