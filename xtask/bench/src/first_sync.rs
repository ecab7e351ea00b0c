//! From a process's start until its cache is full.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use provreq_client::Clientset;
use provreq_control_plane::ControlPlane;

use crate::{
    contender::{self, Client, Task},
    data::{self, OBJECTS},
    link::{Link, Quality},
    report::{Report, Target, median},
};

const MANY_OBJECTS: usize = 100_000;
const ROUNDS: usize = 5;
/// There the wall time is what counts, and the server's share of it varies by half.
const ROUNDS_ON_A_LINK: usize = 21;
const KUBE: [Client; 3] = [
    Client::KubeDefault,
    Client::KubePagedStripped,
    Client::KubeUnpagedStripped,
];
const LIMITED: Quality = Quality {
    bits_per_second: 50e6,
    delay: Duration::from_millis(20),
};

#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    cpu: f64,
    memory: f64,
    megabytes: f64,
}

/// One client's cost in each round.
struct Rounds(Vec<Cost>);

impl Rounds {
    fn median(&self, of: fn(&Cost) -> f64) -> f64 {
        median(self.0.iter().map(of))
    }
}

pub fn beside_kube(report: &mut Report, plane: &ControlPlane) -> Result<()> {
    let clients = [
        &[Client::Provreq][..],
        &KUBE,
        &[Client::ProvreqUncompressed],
    ]
    .concat();
    for (task, place) in [
        (Task::Main, "First sync"),
        (Task::Spawned, "First sync in a spawned task"),
    ] {
        let all = measure(plane, None, &clients, task, OBJECTS)?;
        let (ours, kube) = (&all[0], &all[1..=KUBE.len()]);
        let cpu_in =
            |round: usize| ours.0[round].cpu / least(kube.iter().map(|it| it.0[round].cpu));
        let worst = (0..ROUNDS).map(cpu_in).fold(0.0, f64::max);
        report.add(
            &format!("{place}, CPU / kube's cheapest, worst round"),
            worst,
            Target::AtMost {
                goal: 0.5,
                limit: 0.9,
            },
        );
        if task == Task::Main {
            let quickest = least(kube.iter().map(|it| it.median(|cost| cost.wall)));
            report.add(
                "First sync, wall / kube's quickest",
                ours.median(|cost| cost.wall) / quickest,
                Target::AtMost {
                    goal: 1.0,
                    limit: 0.95,
                },
            );
            let memory = ours.median(|cost| cost.memory) / kube[0].median(|cost| cost.memory);
            report.add(
                "First sync, peak memory / kube's default",
                memory,
                Target::AtMost {
                    goal: 0.35,
                    limit: 0.34,
                },
            );
        }
    }
    Ok(())
}

pub async fn on_a_limited_link(report: &mut Report, plane: &ControlPlane) -> Result<()> {
    let link = data::link(plane, LIMITED).await?;
    let clients = [
        Client::Provreq,
        Client::DownloadOnly,
        Client::ProvreqUncompressed,
        Client::KubeUnpagedStripped,
    ];
    let all = measure(plane, Some(&link), &clients, Task::Main, OBJECTS)?;
    let wall = all[0].median(|cost| cost.wall) / all[1].median(|cost| cost.wall);
    report.add(
        "First sync at 50 Mbit/s, wall / the gzipped download",
        wall,
        Target::AtMost {
            goal: 1.25,
            limit: 1.35,
        },
    );
    let memory = all[0].median(|cost| cost.memory) / all[2].median(|cost| cost.memory);
    report.add(
        "First sync at 50 Mbit/s, peak memory / without gzip",
        memory,
        Target::AtMost {
            goal: 1.05,
            limit: 1.05,
        },
    );
    Ok(())
}

pub async fn at_scale(
    report: &mut Report,
    plane: &ControlPlane,
    clients: &Clientset,
) -> Result<()> {
    let few = measure(plane, None, &[Client::Provreq], Task::Main, OBJECTS)?.remove(0);
    data::populate(plane, clients, OBJECTS..MANY_OBJECTS).await?;
    let many = measure(plane, None, &[Client::Provreq], Task::Main, MANY_OBJECTS)?.remove(0);
    let mut add = |what: &str, of: fn(&Cost) -> f64| {
        let per_object = many.median(of) / few.median(of) * OBJECTS as f64 / MANY_OBJECTS as f64;
        report.add(
            &format!("Per object at 100,000 / at 10,000, {what}"),
            per_object,
            Target::AtMost {
                goal: 1.3,
                limit: 1.3,
            },
        );
    };
    add("wall", |cost| cost.wall);
    add("CPU", |cost| cost.cpu);
    add("memory", |cost| cost.memory);
    Ok(())
}

fn least(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::INFINITY, f64::min)
}

/// The clients take turns, so that a slow spell of the machine falls on all of them. Their order changes, so that
/// what the server does every few lists does too.
fn measure(
    plane: &ControlPlane,
    link: Option<&Link>,
    clients: &[Client],
    task: Task,
    objects: usize,
) -> Result<Vec<Rounds>> {
    let mut all: Vec<_> = clients.iter().map(|_| Rounds(Vec::new())).collect();
    let mut rng = fastrand::Rng::with_seed(0);
    let round_count = if link.is_some() {
        ROUNDS_ON_A_LINK
    } else {
        ROUNDS
    };
    for _ in 0..round_count {
        let mut turns: Vec<_> = clients.iter().zip(&mut all).collect();
        rng.shuffle(&mut turns);
        for (client, rounds) in turns {
            let started = Instant::now();
            let usage = contender::start(plane, link, *client, task, 0)?.usage()?;
            rounds.0.push(Cost {
                wall: started.elapsed().as_secs_f64(),
                cpu: usage.cpu_seconds,
                memory: usage.peak_mib,
                megabytes: link.map_or(0, Link::take_received) as f64 / 1e6,
            });
            ensure!(
                *client == Client::DownloadOnly || usage.count == objects,
                "{client:?} cached {} objects",
                usage.count
            );
        }
    }
    println!(
        "\nFirst sync of {objects} requests, {task:?} task, on {}",
        if link.is_some() {
            "a limited link"
        } else {
            "loopback"
        }
    );
    println!("\n| Client | Wall | CPU | Peak memory | Received |\n|---|---|---|---|---|");
    for (client, rounds) in clients.iter().zip(&all) {
        let received = link
            .map(|_| format!("{:.2} MB", rounds.median(|cost| cost.megabytes)))
            .unwrap_or_default();
        println!(
            "| {client:?} | {:.2} s | {:.3} s | {:.1} MiB | {received} |",
            rounds.median(|cost| cost.wall),
            rounds.median(|cost| cost.cpu),
            rounds.median(|cost| cost.memory),
        );
    }
    Ok(all)
}
