//! A synced informer beside kube's reflector: lookups and events.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::Result;
use kube::ResourceExt;
use provreq_client::Clientset;
use provreq_control_plane::ControlPlane;

use crate::{
    contender::{self, Client, Task},
    data::{self, OBJECTS},
    link::UNLIMITED,
    report::{Report, Target, median},
};

const EVENTS: usize = 3_000;
const WATCHERS: [Client; 4] = [
    Client::Provreq,
    Client::KubeUnpagedStripped,
    Client::ProvreqThousandWaits,
    Client::ReceiveOnly,
];

#[derive(Clone, Copy, Debug)]
enum Pace {
    /// Each event comes as its patch is made.
    Paced,
    /// The watches are broken during the patches, and then resumed from their old version.
    Burst,
}

pub async fn owner_lookup(report: &mut Report, clients: &Clientset) -> Result<()> {
    let informer = clients.autoscaling().all_provisioning_requests().informer();
    informer.wait_for_sync(Duration::from_mins(5)).await?;
    let lister = informer.lister();
    let (store, _) = contender::kube_reflector(
        Client::KubeUnpagedStripped,
        clients.connection().client().clone(),
    )
    .await?;
    let uids: Vec<_> = (0..OBJECTS)
        .map(|index| data::owner_uid(index * 7919 % OBJECTS))
        .collect();
    let time = |lookups: usize, find: &dyn Fn(&str) -> usize| {
        let started = Instant::now();
        assert_eq!(
            uids[..lookups]
                .iter()
                .map(|uid| find(black_box(uid)))
                .sum::<usize>(),
            lookups
        );
        started.elapsed().as_secs_f64() / lookups as f64
    };
    let by_index = |uid: &str| lister.by_owner(uid).len();
    let by_scan = |uid: &str| {
        store
            .state()
            .iter()
            .filter(|r| r.owner_references().iter().any(|o| o.uid == uid))
            .count()
    };

    // Either is timed right after a pass of its own, so both find the same share of their memory in the CPU's caches.
    let warm = |lookups, find: &dyn Fn(&str) -> usize| [time(lookups, find), time(lookups, find)];
    let rounds: Vec<_> = (0..21)
        .map(|_| (warm(OBJECTS, &by_index), warm(10, &by_scan)[1]))
        .collect();
    let ratios = || {
        rounds
            .iter()
            .map(|([_, indexed], scanned)| scanned / indexed)
    };
    println!(
        "\nOwner lookup: {:.0} ns by index, {:.0} ns just after the scans, {:.0} µs by scan; ratios from {:.0} to {:.0}",
        median(rounds.iter().map(|([_, indexed], _)| indexed * 1e9)),
        median(rounds.iter().map(|([cold, _], _)| cold * 1e9)),
        median(rounds.iter().map(|(_, scanned)| scanned * 1e6)),
        ratios().fold(f64::INFINITY, f64::min),
        ratios().fold(0.0, f64::max),
    );
    report.add(
        "Owner lookup, times faster than a Store scan",
        median(ratios()),
        Target::AtLeast {
            goal: 500.0,
            limit: 800.0,
        },
    );
    Ok(())
}

pub async fn watch_events(
    report: &mut Report,
    plane: &ControlPlane,
    clients: &Clientset,
) -> Result<()> {
    let mut marks = 0..;
    for (pace, how) in [(Pace::Paced, "paced"), (Pace::Burst, "in a burst")] {
        let mut rounds = Vec::new();
        for mark in marks.by_ref().take(3) {
            rounds.push(cpu_per_event(plane, clients, pace, mark).await?);
        }
        let to_kube = median(rounds.iter().map(|[ours, kube, ..]| ours / kube));
        report.add(
            &format!("Watch events {how}, CPU / kube's"),
            to_kube,
            Target::AtMost {
                goal: 0.6,
                limit: 0.95,
            },
        );
        let to_one = median(rounds.iter().map(|[one, _, thousand, _]| thousand / one));
        report.add(
            &format!("Watch events {how}, CPU with 1,000 waits / with one"),
            to_one,
            Target::AtMost {
                goal: 1.5,
                limit: 1.3,
            },
        );
    }
    Ok(())
}

/// All clients watch at once, and so see the same events at the same pace.
async fn cpu_per_event(
    plane: &ControlPlane,
    clients: &Clientset,
    pace: Pace,
    mark: usize,
) -> Result<[f64; WATCHERS.len()]> {
    let link = match pace {
        Pace::Paced => None,
        Pace::Burst => Some(data::link(plane, UNLIMITED).await?),
    };
    let mut watchers = Vec::new();
    for client in WATCHERS {
        let mut watcher = contender::start(plane, link.as_ref(), client, Task::Main, EVENTS)?;
        watchers.push((watcher.usage()?, watcher));
    }
    let outage = link.as_ref().map(|link| link.cut());
    data::touch(clients, 0..EVENTS, mark).await?;
    drop(outage);

    let mut micros = [0.0; WATCHERS.len()];
    for (micros, (before, watcher)) in micros.iter_mut().zip(&mut watchers) {
        *micros = (watcher.usage()?.cpu_seconds - before.cpu_seconds) * 1e6 / EVENTS as f64;
    }
    println!("{pace:?}, CPU per event in µs for {WATCHERS:?}: {micros:.1?}");
    Ok(micros)
}
