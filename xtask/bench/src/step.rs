//! A step for a waiting request, in a crowded namespace and in an empty one.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplate, PodTemplateSpec};
use kube::api::ObjectMeta;
use provreq_api::classes;
use provreq_client::{
    Clientset,
    provision::{Provision, Step, WorkloadState},
};

use crate::{
    data,
    report::{Report, Target, median},
};

const OTHERS: usize = 3_000;
const ROUNDS: usize = 300;
/// Every cluster has it, and no request is in it.
const EMPTY_NAMESPACE: &str = "kube-public";

pub async fn run(report: &mut Report) -> Result<()> {
    let (plane, clients) = data::control_plane().await?;
    data::populate(&plane, &clients, 0..OTHERS).await?;
    add_templates(&clients).await?;

    for sets in [2, 32] {
        let provisions =
            [EMPTY_NAMESPACE, data::NAMESPACE].map(|namespace| provision(&clients, namespace, sets));
        for provision in &provisions {
            provision.submit().await?;
        }
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (provision, samples) in provisions.iter().zip(&mut samples) {
                let started = Instant::now();
                let step = provision.step(WorkloadState::Waiting).await?;
                samples.push(started.elapsed().as_secs_f64() * 1e3);
                ensure!(matches!(step, Step::LookAgain(_)), "the request is not waiting");
            }
        }
        let [empty, crowded] = samples.map(median);
        println!(
            "Waiting step with {sets} pod sets: {empty:.1} ms alone, {crowded:.1} ms among {OTHERS} requests"
        );
        let what = format!("Waiting step with {sets} pod sets, among 3,000 requests / alone");
        report.add(&what, crowded / empty, Target::AtMost(1.5));
    }
    Ok(())
}

/// The templates that the other requests name.
async fn add_templates(clients: &Clientset) -> Result<()> {
    let templates = clients.connection().namespaced::<PodTemplate>(data::NAMESPACE);
    let names =
        (0..OTHERS).flat_map(|index| data::request(index).spec.pod_sets).map(|set| set.pod_template_ref.name);
    let create = async |name| {
        let metadata = ObjectMeta { name: Some(name), ..Default::default() };
        templates
            .create(&Default::default(), &PodTemplate { metadata, template: Some(pods()) })
            .await
            .map(drop)
    };
    Ok(stream::iter(names).map(create).buffer_unordered(8).try_collect().await?)
}

fn provision(clients: &Clientset, namespace: &str, sets: usize) -> Provision {
    let mut provision = clients.provision(namespace, &format!("sets-{sets}")).class(classes::CHECK_CAPACITY);
    for set in 0..sets {
        provision = provision.pod_set(format!("set-{set}"), 8, pods());
    }
    provision
}

fn pods() -> PodTemplateSpec {
    let container =
        Container { name: "trainer".into(), image: Some("trainer:1".into()), ..Default::default() };
    PodTemplateSpec {
        metadata: None,
        spec: Some(PodSpec { containers: vec![container], ..Default::default() }),
    }
}
