//! Steps: a first one far from the server, and a waiting one in a crowded namespace.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplate, PodTemplateSpec};
use kube::api::ObjectMeta;
use provreq_api::classes;
use provreq_client::{
    Clientset, Connection,
    provision::{Provision, Stage},
};
use provreq_control_plane::{ControlPlane, User};

use crate::{
    data,
    link::Quality,
    report::{Report, Target, median},
};

const OTHERS: usize = 3_000;
const ROUNDS: usize = 300;
/// Every cluster has it, and no request is in it.
const EMPTY_NAMESPACE: &str = "kube-public";

pub async fn run(report: &mut Report) -> Result<()> {
    let (plane, clients) = data::control_plane().await?;
    first_step(report, &plane).await?;
    data::populate(&plane, &clients, 0..OTHERS).await?;
    add_templates(&clients).await?;

    for sets in [2, 32] {
        let provisions = [EMPTY_NAMESPACE, data::NAMESPACE]
            .map(|namespace| provision(&clients, namespace, sets));
        for provision in &provisions {
            provision.submit().await?;
        }
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (provision, samples) in provisions.iter().zip(&mut samples) {
                let started = Instant::now();
                let step = provision.advance().await?.stage;
                samples.push(started.elapsed().as_secs_f64() * 1e3);
                ensure!(matches!(step, Stage::Waiting), "the request is not waiting");
            }
        }
        let [empty, crowded] = samples.map(median);
        println!(
            "Waiting step with {sets} pod sets: {empty:.1} ms alone, {crowded:.1} ms among {OTHERS} requests"
        );
        let what = format!("Waiting step with {sets} pod sets, among 3,000 requests / alone");
        report.add(
            &what,
            crowded / empty,
            Target::AtMost {
                goal: 1.5,
                limit: 1.2,
            },
        );
    }
    Ok(())
}

/// Each round has a new client, which has to make its connections and ask for the versions.
async fn first_step(report: &mut Report, plane: &ControlPlane) -> Result<()> {
    let link = data::link(
        plane,
        Quality {
            bits_per_second: f64::INFINITY,
            delay: Duration::from_millis(50),
        },
    )
    .await?;
    let mut config = data::config(&plane.kubeconfig(User::Admin)).await?;
    config.cluster_url = link.url.parse()?;
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..5 {
        for (sets, samples) in [1, 32].into_iter().zip(&mut samples) {
            let provision = provision(
                &Connection::from_config(config.clone())?.into(),
                EMPTY_NAMESPACE,
                sets,
            );
            let started = Instant::now();
            let step = provision.advance().await?.stage;
            samples.push(started.elapsed().as_secs_f64());
            ensure!(matches!(step, Stage::Waiting), "the request is not waiting");
            provision.release().await?;
        }
    }
    let [one, many] = samples.map(median);
    println!("First step with 50 ms of delay: {one:.2} s for one pod set, {many:.2} s for 32");
    report.add(
        "First step with 50 ms of delay, 32 pod sets / one",
        many / one,
        Target::AtMost {
            goal: 3.0,
            limit: 2.0,
        },
    );
    Ok(())
}

/// The templates that the other requests name.
async fn add_templates(clients: &Clientset) -> Result<()> {
    let templates = clients
        .connection()
        .namespaced::<PodTemplate>(data::NAMESPACE);
    let names = (0..OTHERS)
        .flat_map(|index| data::request(index).spec.pod_sets)
        .map(|set| set.pod_template_ref.name);
    let create = async |name| {
        let metadata = ObjectMeta {
            name: Some(name),
            ..Default::default()
        };
        templates
            .create(
                &Default::default(),
                &PodTemplate {
                    metadata,
                    template: Some(pods()),
                },
            )
            .await
            .map(drop)
    };
    Ok(stream::iter(names)
        .map(create)
        .buffer_unordered(8)
        .try_collect()
        .await?)
}

fn provision(clients: &Clientset, namespace: &str, sets: usize) -> Provision {
    let mut provision = clients
        .provision(namespace, &format!("sets-{sets}"))
        .class(classes::CHECK_CAPACITY);
    for set in 0..sets {
        provision = provision.pod_set(format!("set-{set}"), 8, pods());
    }
    provision
}

fn pods() -> PodTemplateSpec {
    let container = Container {
        name: "trainer".into(),
        image: Some("trainer:1".into()),
        ..Default::default()
    };
    PodTemplateSpec {
        metadata: None,
        spec: Some(PodSpec {
            containers: vec![container],
            ..Default::default()
        }),
    }
}
