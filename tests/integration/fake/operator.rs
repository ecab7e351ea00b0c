//! An operator written on kube alone, which runs unchanged on the fake and on the real server.

use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::{
    api::{apps::v1::Deployment, batch::v1::Job, core::v1::Event},
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{
    Api, Client, CustomResource, CustomResourceExt, Resource, ResourceExt,
    api::{ListParams, Patch, PatchParams},
    runtime::{
        Controller,
        controller::Action,
        events::{self, EventType, Recorder},
        finalizer::{self, finalizer},
    },
};
use provreq_client::crd::{self, IfExists};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::{Cluster, eventually};

on_both!(fake = fake_with_builtins; an_operator_runs_a_site_from_creation_to_cleanup);

const FINALIZER: &str = "example.com/cleanup";

#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "operator.example.com",
    version = "v1",
    kind = "Site",
    namespaced,
    status = "SiteStatus"
)]
struct SiteSpec {
    replicas: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct SiteStatus {
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    conditions: Vec<Condition>,
}

async fn reconcile(
    site: Arc<Site>,
    client: Arc<Client>,
) -> Result<Action, finalizer::Error<kube::Error>> {
    let client = Client::clone(&client);
    let sites = Api::namespaced(client.clone(), &site.namespace().unwrap());
    finalizer(&sites, FINALIZER, site, async |event| {
        match event {
            finalizer::Event::Apply(site) => deploy(&site, &client).await?,
            finalizer::Event::Cleanup(site) => publish(&site, &client, "Removed").await?,
        }
        Ok(Action::await_change())
    })
    .await
}

async fn deploy(site: &Site, client: &Client) -> kube::Result<()> {
    let name = site.name_any();
    let namespace = site.namespace().unwrap();
    let params = PatchParams::apply("operator").force();
    let metadata = json!({ "name": name, "ownerReferences": [site.controller_owner_ref(&())] });
    let containers = json!([{ "name": "web", "image": "web", "ports": [{ "containerPort": 80 }] }]);

    let template = json!({ "spec": { "restartPolicy": "Never", "containers": containers } });
    let job = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": { "template": template } });
    Api::<Job>::namespaced(client.clone(), &namespace)
        .patch(&name, &params, &Patch::Apply(job))
        .await?;

    let template =
        json!({ "metadata": { "labels": { "site": name } }, "spec": { "containers": containers } });
    let spec = json!({ "replicas": site.spec.replicas, "selector": { "matchLabels": { "site": name } }, "template": template });
    let deployment = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec });
    let deployments = Api::<Deployment>::namespaced(client.clone(), &namespace);
    let deployment = deployments
        .patch(&name, &params, &Patch::Apply(deployment))
        .await?;

    let is_ready = deployment.status.unwrap().ready_replicas == Some(site.spec.replicas);
    let condition = json!({
        "type": "Ready",
        "status": if is_ready { "True" } else { "False" },
        "reason": "Counted",
        "message": "",
        "observedGeneration": site.metadata.generation,
        "lastTransitionTime": site.metadata.creation_timestamp,
    });
    let status = json!({ "apiVersion": Site::api_version(&()), "kind": "Site", "status": { "conditions": [condition] } });
    Api::<Site>::namespaced(client.clone(), &namespace)
        .patch_status(&name, &params, &Patch::Apply(status))
        .await?;
    publish(site, client, "Deployed").await
}

async fn publish(site: &Site, client: &Client, reason: &str) -> kube::Result<()> {
    let event = events::Event {
        type_: EventType::Normal,
        reason: reason.into(),
        note: Some(format!("{reason} the site")),
        action: "Reconcile".into(),
        secondary: None,
    };
    Recorder::new(client.clone(), "operator".into())
        .publish(&event, &site.object_ref(&()))
        .await
}

async fn an_operator_runs_a_site_from_creation_to_cleanup(cluster: Cluster) {
    let Cluster {
        client,
        clients,
        namespace,
    } = cluster;
    crd::install(clients.connection(), &Site::crd(), IfExists::Replace)
        .await
        .unwrap();
    let sites = Api::<Site>::namespaced(client.clone(), &namespace);
    let deployments = Api::<Deployment>::namespaced(client.clone(), &namespace);
    let jobs = Api::<Job>::namespaced(client.clone(), &namespace);
    let controller = Controller::new(sites.clone(), Default::default())
        .owns(deployments.clone(), Default::default())
        .owns(jobs.clone(), Default::default())
        .run(
            reconcile,
            |_, _, _| Action::requeue(std::time::Duration::from_millis(100)),
            Arc::new(client.clone()),
        );
    let controller = tokio::spawn(controller.for_each(async |_| {}));
    let becomes = async |status: &str, generation: i64| {
        eventually(
            &format!("Ready is {status} for generation {generation}"),
            async || {
                let site = sites.get("shop").await.unwrap();
                let mut conditions = site.status.iter().flat_map(|status| &status.conditions);
                conditions.any(|found| {
                    found.status == status && found.observed_generation == Some(generation)
                })
            },
        )
        .await;
    };

    sites
        .create(
            &Default::default(),
            &Site::new("shop", SiteSpec { replicas: 2 }),
        )
        .await
        .unwrap();
    becomes("False", 1).await;
    assert_eq!(sites.get("shop").await.unwrap().finalizers(), [FINALIZER]);
    assert_eq!(
        jobs.get("shop").await.unwrap().spec.unwrap().parallelism,
        Some(1)
    );

    let ready = Patch::Merge(json!({ "status": { "replicas": 2, "readyReplicas": 2 } }));
    deployments
        .patch_status("shop", &Default::default(), &ready)
        .await
        .unwrap();
    becomes("True", 1).await;

    // Another manager's sidecar outlasts the operator's next apply.
    let sidecar = json!({ "spec": { "template": { "spec": { "containers": [{ "name": "proxy", "image": "proxy" }] } } } });
    deployments
        .patch("shop", &Default::default(), &Patch::Strategic(sidecar))
        .await
        .unwrap();
    sites
        .patch(
            "shop",
            &Default::default(),
            &Patch::Merge(json!({ "spec": { "replicas": 3 } })),
        )
        .await
        .unwrap();
    becomes("False", 2).await;
    let spec = deployments.get("shop").await.unwrap().spec.unwrap();
    let names: Vec<_> = spec
        .template
        .spec
        .unwrap()
        .containers
        .into_iter()
        .map(|container| container.name)
        .collect();
    assert_eq!(
        (spec.replicas, names.join(" ").as_str()),
        (Some(3), "proxy web")
    );

    sites.delete("shop", &Default::default()).await.unwrap();
    eventually("the site and what it owned are gone", async || {
        sites.get_opt("shop").await.unwrap().is_none()
            && deployments.get_opt("shop").await.unwrap().is_none()
            && jobs.get_opt("shop").await.unwrap().is_none()
    })
    .await;
    let removals = ListParams::default().fields("involvedObject.name=shop,reason=Removed");
    let events = Api::<Event>::namespaced(client, &namespace)
        .list(&removals)
        .await
        .unwrap();
    assert_eq!(events.items[0].message.as_deref(), Some("Removed the site"));
    controller.abort();
}
