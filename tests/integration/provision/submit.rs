//! Submitting and releasing.

use std::time::Duration;

use k8s_openapi::api::{batch::v1::Job, core::v1::PodTemplate};
use kube::{
    ResourceExt,
    api::{DeleteParams, ObjectMeta},
};
use provreq_api::{classes, kueue::v1beta2::ProvisioningRequestConfig};
use provreq_client::{
    Verb,
    fake::{FakeCluster, Script, ScriptedAutoscaler},
    provision::{DryRun, ProvisionError},
};
use provreq_examples::sample;
use serde_json::json;

use super::{assert_only, objects, provision};
use crate::support::{Cluster, PATIENCE, eventually, request};

on_both!(
    a_request_that_the_server_refuses_leaves_nothing,
    submitting_again_changes_nothing,
    an_equal_template_is_adopted_and_a_different_one_is_left_alone,
    a_different_request_is_left_alone,
    everything_goes_with_the_owner,
    release_spares_a_later_request_of_the_same_name,
);

async fn template(cluster: &Cluster, name: &str, hostname: Option<&str>) -> PodTemplate {
    let mut template = sample::pod_template();
    let pod = template.spec.as_mut().unwrap();
    let resources = pod.containers[0].resources.as_mut().unwrap();
    resources.requests = resources.limits.clone();
    pod.hostname = hostname.map(Into::into);
    let metadata = ObjectMeta {
        name: Some(name.into()),
        ..Default::default()
    };
    cluster
        .templates()
        .create(
            &Default::default(),
            &PodTemplate {
                metadata,
                template: Some(template),
            },
        )
        .await
        .unwrap()
}

async fn submitting_again_changes_nothing(cluster: Cluster) {
    let provision = provision(&cluster)
        .max_run_duration(Duration::from_millis(1500))
        .valid_for(Duration::from_mins(1))
        .no_retry(true);
    let first = provision.submit().await.unwrap().unwrap();
    assert_eq!(
        json!(first.spec.parameters),
        json!({ "maxRunDurationSeconds": "2", "ValidUntilSeconds": "60", "noRetry": "true" })
    );
    let templates = cluster
        .templates()
        .list(&Default::default())
        .await
        .unwrap()
        .items;
    assert_eq!(provision.submit().await.unwrap().unwrap(), first);
    assert_eq!(
        cluster
            .templates()
            .list(&Default::default())
            .await
            .unwrap()
            .items,
        templates
    );
    assert_only(&cluster, "train-1").await;

    let edit = |live: &mut PodTemplate| {
        live.template
            .as_mut()
            .unwrap()
            .spec
            .as_mut()
            .unwrap()
            .hostname = Some("edited".into())
    };
    cluster
        .templates()
        .modify("ppt-train-1-workers", edit)
        .await
        .unwrap();
    assert!(matches!(
        provision.submit().await,
        Err(ProvisionError::Occupied {
            kind: "PodTemplate",
            ..
        })
    ));
    assert_only(&cluster, "train-1").await;
}

async fn an_equal_template_is_adopted_and_a_different_one_is_left_alone(cluster: Cluster) {
    let foreign = template(&cluster, "ppt-train-1-workers", Some("other")).await;
    let error = provision(&cluster).submit().await.unwrap_err().to_string();
    assert!(
        error.contains("ppt-train-1-workers already exists and has other pods"),
        "{error}"
    );
    assert_eq!(
        cluster
            .templates()
            .list(&Default::default())
            .await
            .unwrap()
            .items,
        [foreign]
    );

    cluster
        .templates()
        .delete("ppt-train-1-workers", &Default::default())
        .await
        .unwrap();
    let equal = template(&cluster, "ppt-train-1-workers", None).await;
    provision(&cluster).submit().await.unwrap();
    assert_eq!(
        cluster
            .templates()
            .get("ppt-train-1-workers")
            .await
            .unwrap()
            .uid(),
        equal.uid()
    );
    assert_only(&cluster, "train-1").await;
}

async fn a_different_request_is_left_alone(cluster: Cluster) {
    let foreign = cluster.create(request("train-1")).await;
    assert!(matches!(
        provision(&cluster).submit().await,
        Err(ProvisionError::Occupied {
            kind: "ProvisioningRequest",
            ..
        })
    ));
    provision(&cluster).release().await.unwrap();
    assert_eq!(
        (
            objects(&cluster).await,
            cluster.requests().get("train-1").await.unwrap()
        ),
        (vec!["train-1".into()], foreign)
    );
}

async fn everything_goes_with_the_owner(cluster: Cluster) {
    let jobs = cluster
        .clients
        .connection()
        .namespaced::<Job>(&cluster.namespace);
    let job = async |name| {
        jobs.create(
            &Default::default(),
            &sample::job(&cluster.namespace, name, 1, sample::pod_template()),
        )
        .await
        .unwrap()
    };
    let owner = job("owner").await;
    let request = provision(&cluster)
        .owner(&owner)
        .submit()
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        Some(&request.owner_references()[0].uid),
        owner.uid().as_ref()
    );
    assert_only(&cluster, "train-1").await;
    let error = provision(&cluster)
        .owner(&job("other").await)
        .submit()
        .await
        .unwrap_err();
    assert!(error.to_string().contains("has another owner"), "{error}");
    provision(&cluster)
        .owner(&jobs.get("other").await.unwrap())
        .release()
        .await
        .unwrap();
    assert_only(&cluster, "train-1").await;

    jobs.delete("owner", &DeleteParams::background())
        .await
        .unwrap();
    eventually("all is collected", async || {
        objects(&cluster).await.is_empty()
    })
    .await;
}

async fn release_spares_a_later_request_of_the_same_name(cluster: Cluster) {
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(Script::new().provision()));
    let capacity = provision(&cluster).wait(PATIENCE).await.unwrap();
    capacity.release().await.unwrap();
    assert!(objects(&cluster).await.is_empty());
    provision(&cluster).submit().await.unwrap();
    capacity.release().await.unwrap();
    assert_only(&cluster, "train-1").await;
    provision(&cluster).release().await.unwrap();
    assert!(objects(&cluster).await.is_empty());
}

#[tokio::test]
async fn templates_come_first_and_are_never_without_an_owner() {
    let fake = FakeCluster::new();
    let owner = super::create_job(&Cluster::new(fake.unobserved_client(), "ml"), "owner").await;
    provision(&Cluster::new(fake.client(), "ml"))
        .dry_run(DryRun::Off)
        .owner(&owner)
        .submit()
        .await
        .unwrap();
    let writes = fake
        .calls()
        .into_iter()
        .filter(|logged| matches!(logged.call.verb, Verb::Create | Verb::Patch))
        .map(|logged| {
            let owner = logged.body.unwrap()["metadata"]["ownerReferences"][0]["name"].take();
            format!(
                "{} {} for {owner}",
                logged.call.verb,
                logged.call.name.unwrap()
            )
        });
    let expected = [
        r#"create ppt-train-1-leader for "owner""#,
        r#"create ppt-train-1-workers for "owner""#,
        r#"create train-1 for "owner""#,
        r#"patch ppt-train-1-leader for "train-1""#,
        r#"patch ppt-train-1-workers for "train-1""#,
    ];
    assert_eq!(writes.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn nothing_is_sent_for_bad_input_or_when_no_request_is_needed() {
    let fake = FakeCluster::new();
    let cluster = Cluster::new(fake.client(), "ml");
    let bare = cluster.clients.provision("ml", "train");
    let job = |namespace| sample::job(namespace, "j", 1, sample::pod_template());
    for (provision, cause) in [
        (bare, "add a pod set"),
        (
            provision(&cluster).pod_set("Upper", 1, sample::pod_template()),
            "ppt-train-1-Upper",
        ),
        (
            provision(&cluster).pod_set("negative", -1, sample::pod_template()),
            "negative",
        ),
        (provision(&cluster).owner(&job("ml")), "no name or uid"),
        (
            provision(&cluster).owner(&job("other")),
            "another namespace",
        ),
    ] {
        let error = provision.wait(PATIENCE).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let config = ProvisioningRequestConfig::builder("tpus")
        .provisioning_class(classes::CHECK_CAPACITY)
        .managed_resource("google.com/tpu");
    let capacity = provision(&cluster)
        .config(&config.build())
        .wait(PATIENCE)
        .await
        .unwrap();
    let mut template = sample::pod_template();
    capacity.attach("workers", &mut template).unwrap();
    assert_eq!(
        (capacity.request(), template, fake.calls()),
        (None, sample::pod_template(), Vec::new())
    );
}

async fn a_request_that_the_server_refuses_leaves_nothing(cluster: Cluster) {
    let error = provision(&cluster)
        .class("Upper")
        .submit()
        .await
        .unwrap_err();
    assert!(matches!(
        error,
        ProvisionError::Client(provreq_client::Error::Invalid { .. })
    ));
    assert!(
        error.to_string().contains("spec.provisioningClassName"),
        "{error}"
    );
    assert_eq!(objects(&cluster).await, [""; 0]);
}
