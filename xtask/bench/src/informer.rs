//! The informer beside kube's reflector.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use kube::ResourceExt;
use provreq_client::Clientset;
use provreq_control_plane::{ControlPlane, User};

use crate::{
    contender::{self, Client},
    data,
    process::{Measured, argument},
    report::{Report, Target, median},
};

const OBJECTS: usize = 10_000;
const MANY_OBJECTS: usize = 100_000;
const EVENTS: usize = 3_000;
const ROUNDS: usize = 5;
const KUBE: [Client; 3] = [Client::KubeDefault, Client::KubePagedStripped, Client::KubeUnpagedStripped];

#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    cpu: f64,
    memory: f64,
}

pub async fn run(report: &mut Report, compare: bool, scale: bool) -> Result<()> {
    let (plane, clients) = data::control_plane().await?;
    data::populate(&plane, &clients, 0..OBJECTS).await?;
    let all = [Client::Provreq, KUBE[0], KUBE[1], KUBE[2], Client::DownloadOnly];
    let costs = first_sync(&plane, if compare { &all } else { &all[..1] }, OBJECTS)?;
    let ours = costs[0];
    if compare {
        let least = |of: fn(&Cost) -> f64| costs[1..=KUBE.len()].iter().map(of).fold(f64::INFINITY, f64::min);
        report.add(
            "First sync, wall / kube's quickest",
            ours.wall / least(|cost| cost.wall),
            Target::AtMost(1.0),
        );
        report.add(
            "First sync, CPU / kube's cheapest",
            ours.cpu / least(|cost| cost.cpu),
            Target::AtMost(0.5),
        );
        report.add(
            "First sync, peak memory / kube's default",
            ours.memory / costs[1].memory,
            Target::AtMost(0.35),
        );
        report.add(
            "Owner lookup, times faster than a Store scan",
            owner_lookup(&clients).await?,
            Target::AtLeast(500.0),
        );
        report.add("Watch events, CPU / kube's", watch_events(&plane, &clients).await?, Target::AtMost(0.6));
    }
    if scale {
        data::populate(&plane, &clients, OBJECTS..MANY_OBJECTS).await?;
        let many = first_sync(&plane, &all[..1], MANY_OBJECTS)?[0];
        for (what, ratio) in [
            ("wall", many.wall / ours.wall),
            ("CPU", many.cpu / ours.cpu),
            ("memory", many.memory / ours.memory),
        ] {
            let per_object = ratio * OBJECTS as f64 / MANY_OBJECTS as f64;
            report.add(
                &format!("Per object at 100,000 / at 10,000, {what}"),
                per_object,
                Target::AtMost(1.3),
            );
        }
    }
    Ok(())
}

/// The clients take turns, so that a slow spell of the machine falls on all of them.
fn first_sync(plane: &ControlPlane, clients: &[Client], objects: usize) -> Result<Vec<Cost>> {
    let mut samples = vec![Vec::new(); clients.len()];
    let mut bytes = None;
    for _ in 0..ROUNDS {
        for (client, samples) in clients.iter().zip(&mut samples) {
            let started = Instant::now();
            let usage = start(plane, *client, 0)?.usage()?;
            samples.push(Cost {
                wall: started.elapsed().as_secs_f64(),
                cpu: usage.cpu_seconds,
                memory: usage.peak_mib,
            });
            match client {
                Client::DownloadOnly => bytes = Some(usage.count / objects),
                _ => ensure!(usage.count == objects, "{client:?} cached {} objects", usage.count),
            }
        }
    }
    println!(
        "\nFirst sync of {objects} requests{}",
        bytes.map(|each| format!(" of {each} bytes")).unwrap_or_default()
    );
    println!("\n| Client | Wall | CPU | Peak memory |\n|---|---|---|---|");
    let summarize = |(client, samples): (&Client, Vec<Cost>)| {
        let middle = |of: fn(&Cost) -> f64| median(samples.iter().map(of));
        let cost = Cost {
            wall: middle(|cost| cost.wall),
            cpu: middle(|cost| cost.cpu),
            memory: middle(|cost| cost.memory),
        };
        println!("| {client:?} | {:.2} s | {:.3} s | {:.0} MiB |", cost.wall, cost.cpu, cost.memory);
        cost
    };
    Ok(clients.iter().zip(samples).map(summarize).collect())
}

async fn owner_lookup(clients: &Clientset) -> Result<f64> {
    let informer = clients.autoscaling().all_provisioning_requests().informer();
    informer.wait_for_sync(Duration::from_mins(5)).await?;
    let lister = informer.lister();
    let (store, _) =
        contender::kube_reflector(Client::KubeUnpagedStripped, clients.connection().client().clone()).await?;
    let uids: Vec<_> = (0..OBJECTS).map(|index| data::owner_uid(index * 7919 % OBJECTS)).collect();
    let time = |lookups: usize, find: &dyn Fn(&str) -> usize| {
        median((0..ROUNDS).map(|_| {
            let started = Instant::now();
            assert_eq!(uids[..lookups].iter().map(|uid| find(black_box(uid))).sum::<usize>(), lookups);
            started.elapsed().as_secs_f64() / lookups as f64
        }))
    };
    let indexed = time(OBJECTS, &|uid| lister.by_owner(uid).len());
    let scanned = time(200, &|uid| {
        store.state().iter().filter(|r| r.owner_references().iter().any(|o| o.uid == uid)).count()
    });
    println!("\nOwner lookup: {:.0} ns by index, {:.0} µs by scan", indexed * 1e9, scanned * 1e6);
    Ok(scanned / indexed)
}

/// Both clients watch at once, and so see the same events at the same pace.
async fn watch_events(plane: &ControlPlane, clients: &Clientset) -> Result<f64> {
    let mut ratios = Vec::new();
    for round in 0..3 {
        let mut ours = start(plane, Client::Provreq, EVENTS)?;
        let mut kube = start(plane, Client::KubeUnpagedStripped, EVENTS)?;
        let before = [ours.usage()?, kube.usage()?];
        data::touch(clients, 0..EVENTS, round).await?;
        let [ours, kube] = [
            ours.usage()?.cpu_seconds - before[0].cpu_seconds,
            kube.usage()?.cpu_seconds - before[1].cpu_seconds,
        ];
        println!(
            "CPU per watch event: {:.0} µs, and kube's {:.0} µs",
            ours * 1e6 / EVENTS as f64,
            kube * 1e6 / EVENTS as f64
        );
        ratios.push(ours / kube);
    }
    Ok(median(ratios))
}

fn start(plane: &ControlPlane, client: Client, events: usize) -> Result<Measured> {
    let kubeconfig = plane.kubeconfig(User::Admin).display().to_string();
    Measured::start(["contender".into(), argument(&client), kubeconfig, events.to_string()])
}
