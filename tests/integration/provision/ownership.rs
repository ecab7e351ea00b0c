//! What a provision takes for its own, and what it leaves alone.

use k8s_openapi::api::batch::v1::Job;
use kube::{ResourceExt, api::DeleteParams};
use provreq_api::{classes, crds};
use provreq_client::provision::{ATTEMPT_ANNOTATION, PROVISION_LABEL, ProvisionError, Stage};
use provreq_examples::sample;
use serde_json::json;

use super::{assert_only, create_job, fail, named, objects, provision, retries, step};
use crate::support::{Cluster, Plane, only_v1beta1, raw, request};

on_both!(
    a_release_with_an_unusable_owner_deletes_nothing,
    another_owners_earlier_attempt_is_not_retired,
    an_equal_request_that_was_made_by_hand_is_adopted,
    names_that_collide_say_what_to_rename,
    a_long_name_may_have_a_dot_at_the_cut,
);

async fn a_release_with_an_unusable_owner_deletes_nothing(cluster: Cluster) {
    provision(&cluster)
        .owner(&create_job(&cluster, "owner").await)
        .submit()
        .await
        .unwrap();
    let unsaved = sample::job(&cluster.namespace, "owner", 1, sample::pod_template());
    let mut elsewhere = sample::job("elsewhere", "owner", 1, sample::pod_template());
    elsewhere.metadata.uid = Some("uid".into());
    for (owner, cause) in [
        (unsaved, "no name or uid"),
        (elsewhere, "another namespace"),
    ] {
        let error = provision(&cluster)
            .owner(&owner)
            .release()
            .await
            .unwrap_err();
        assert!(
            error.to_string().contains(cause) && !error.is_transient(),
            "{error}"
        );
        assert_only(&cluster, "train-1").await;
    }
}

async fn another_owners_earlier_attempt_is_not_retired(cluster: Cluster) {
    let ours = provision(&cluster)
        .owner(&create_job(&cluster, "ours").await)
        .retry(retries(1, 0));
    ours.submit().await.unwrap();
    fail(&cluster, "train-1").await;
    assert!(matches!(step(&ours).await, Stage::Waiting));

    let other =
        kube::Resource::controller_owner_ref(&create_job(&cluster, "other").await, &()).unwrap();
    let marked = request("train-1")
        .label(PROVISION_LABEL, "train")
        .annotation(ATTEMPT_ANNOTATION, "1");
    let theirs = cluster.create(marked.owner(other)).await;
    assert!(matches!(step(&ours).await, Stage::Waiting));
    ours.release().await.unwrap();
    assert_eq!(
        cluster
            .requests()
            .list(&Default::default())
            .await
            .unwrap()
            .items,
        [theirs]
    );
}

async fn an_equal_request_that_was_made_by_hand_is_adopted(cluster: Cluster) {
    let equal = provreq_api::v1::ProvisioningRequest::builder("train-1")
        .provisioning_class(classes::BEST_EFFORT_ATOMIC_SCALE_UP)
        .pod_set("ppt-train-1-leader", 1)
        .pod_set("ppt-train-1-workers", 8);
    let by_hand = cluster.create(equal).await;
    let adopted = provision(&cluster).submit().await.unwrap().unwrap();
    assert_eq!(adopted.uid(), by_hand.uid());
    assert_eq!(adopted.labels()[PROVISION_LABEL], "train");
    assert_only(&cluster, "train-1").await;
}

async fn names_that_collide_say_what_to_rename(cluster: Cluster) {
    let one_set = |name, set| {
        let provision = cluster
            .clients
            .provision(&cluster.namespace, name)
            .class(classes::CHECK_CAPACITY);
        provision.pod_set(set, 1, sample::pod_template())
    };
    one_set("a-1", "b").submit().await.unwrap();
    let error = one_set("a", "1-b").submit().await.unwrap_err().to_string();
    assert!(
        error.ends_with(r#"rename the provision "a" or its pod set "1-b""#),
        "{error}"
    );
    assert!(
        error.contains(r#""a-1""#) && !error.contains("release"),
        "{error}"
    );
    assert_eq!(objects(&cluster).await, ["a-1-1", "ppt-a-1-1-b"]);
}

async fn a_long_name_may_have_a_dot_at_the_cut(cluster: Cluster) {
    // The cut in the template's name, and in the request's.
    for before_the_dot in [242, 246] {
        let provision = named(&cluster, &format!("{}.bbbb", "a".repeat(before_the_dot)));
        let request = provision.submit().await.unwrap().unwrap();
        assert_eq!(provision.submit().await.unwrap(), Some(request));
        assert_eq!(objects(&cluster).await.len(), 3);
        provision.release().await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_undecodable_request_is_named_and_released() {
    let plane = Plane::with_crds();
    let cluster = plane.cluster().await;
    provision(&cluster).submit().await.unwrap();
    let marked = request("train-2")
        .label(PROVISION_LABEL, "train")
        .annotation(ATTEMPT_ANNOTATION, "2");
    let create_undecodable = async || {
        let mut object = json!(marked.clone().build());
        object["spec"]["podSets"][0]["count"] = json!(1_u64 << 31);
        let url = raw::collection(&object, &cluster.namespace);
        assert_eq!(
            raw::call(&cluster.client, "POST", &url, raw::JSON, &object)
                .await
                .code,
            201
        );
    };
    create_undecodable().await;
    provision(&cluster).release().await.unwrap();
    assert_eq!(objects(&cluster).await, [""; 0]);

    create_undecodable().await;
    let error = provision(&cluster).advance().await.unwrap_err();
    assert!(
        matches!(&error, ProvisionError::Occupied { name, .. } if name.ends_with("/train-2")),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn owner_references_follow_the_cluster_to_v1() {
    let plane = Plane::empty();
    plane.install(&only_v1beta1()).await;
    let cluster = plane.cluster().await;
    let version_in = async |template: &str| {
        cluster
            .templates()
            .get(template)
            .await
            .unwrap()
            .owner_references()[0]
            .api_version
            .clone()
    };
    let job: Job = create_job(&cluster, "owner").await;
    named(&cluster, "waiting").submit().await.unwrap();
    named(&cluster, "deleted")
        .owner(&job)
        .submit()
        .await
        .unwrap();
    assert_eq!(
        version_in("ppt-waiting-1-leader").await,
        "autoscaling.x-k8s.io/v1beta1"
    );

    plane.install(&crds::provisioning_requests()).await;
    named(&cluster, "new").submit().await.unwrap();
    assert_eq!(
        version_in("ppt-new-1-leader").await,
        "autoscaling.x-k8s.io/v1"
    );
    assert!(matches!(
        step(&named(&cluster, "waiting")).await,
        Stage::Waiting
    ));
    assert_eq!(
        version_in("ppt-waiting-1-leader").await,
        "autoscaling.x-k8s.io/v1"
    );

    // This plane collects no garbage, just as no collector can follow a reference to a removed version.
    cluster
        .requests()
        .delete("deleted-1", &DeleteParams::background())
        .await
        .unwrap();
    named(&cluster, "deleted")
        .owner(&job)
        .release()
        .await
        .unwrap();
    assert!(
        !objects(&cluster)
            .await
            .iter()
            .any(|name| name.contains("deleted"))
    );
}
