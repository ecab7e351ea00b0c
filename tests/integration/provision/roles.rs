//! The roles that the manual gives, on the real server.

use std::{fs, time::Duration};

use k8s_openapi::api::core::v1::Event;
use provreq_api::{classes, conditions::reasons, lint::Code, manifest, v1::ProvisioningRequest};
use provreq_client::provision::{DryRun, Obstacle, ProvisionError, WorkloadState};
use provreq_control_plane::User;
use serde_json::Value;

use super::{
    pods::{booked, described, expire},
    provision,
    real::{controller, controller_on_a_job_that_ran, flow},
};
use crate::support::{
    Cluster, PATIENCE, Plane, case, eventually,
    pods::{Is, SELECTOR, ended_as, pod},
    shared,
};

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_flow_and_the_controller_work_with_their_roles() {
    let (admin, user) = admin_and_user(shared()).await;
    assert!(
        provision(&user)
            .wait(PATIENCE)
            .await
            .unwrap_err()
            .to_string()
            .starts_with("forbidden to list")
    );
    grant(shared(), &admin, "provreq-provision").await;
    flow(&user, &admin).await;

    // This is all that the first release asked for.
    let of_example = role_in(
        include_str!("../../../examples/controller.yaml"),
        "job-controller",
    );
    let mut on_jobs = of_example.clone();
    on_jobs["kind"] = "Role".into();
    on_jobs["metadata"]["name"] = "only-jobs".into();
    on_jobs["rules"].as_array_mut().unwrap().truncate(1);
    bind(shared(), &admin, &on_jobs).await;
    controller(&user, &admin).await;

    on_jobs["metadata"] = of_example["metadata"].clone();
    on_jobs["rules"] = of_example["rules"].clone();
    bind(shared(), &admin, &on_jobs).await;
    controller_on_a_job_that_ran(&user, &admin).await;
    let events = admin
        .clients
        .connection()
        .namespaced::<Event>(&admin.namespace);
    assert!(
        !events
            .list(&Default::default())
            .await
            .unwrap()
            .items
            .is_empty()
    );
}

/// A ClusterRole would change what the restricted user may do in other tests, so this has its own plane.
#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn each_role_for_pods_allows_what_the_manual_says() {
    let plane = Plane::with_crds();
    let (admin, user) = admin_and_user(&plane).await;
    grant(&plane, &admin, "provreq-provision").await;
    let class = classes::BEST_EFFORT_ATOMIC_SCALE_UP;
    let strict = described(&user, class).dry_run(DryRun::Strict);
    let pods = strict.pods(SELECTOR).rescue_stranded();
    assert!(matches!(
        strict.submit().await,
        Err(ProvisionError::DryRunFailed { .. })
    ));
    assert!(
        pods.check()
            .await
            .unwrap_err()
            .to_string()
            .starts_with("forbidden to list")
    );

    grant(&plane, &admin, "provreq-pods").await;
    strict.submit().await.unwrap();
    drop(booked(&admin, class).await);
    let scaled_up = |live: &mut ProvisioningRequest| {
        for condition in live
            .status
            .iter_mut()
            .flat_map(|status| status.conditions.iter_mut().flatten())
        {
            condition.reason = reasons::CAPACITY_IS_PROVISIONED.into();
        }
    };
    admin
        .requests()
        .modify_status("train-1", scaled_up)
        .await
        .unwrap();
    admin.add_pod(pod("a", "train-1"), Is::Ready).await;
    admin.add_pod(pod("b", "train-1"), Is::Refused).await;
    assert!(matches!(
        pods.check().await.unwrap().obstacle,
        Some(Obstacle::NotScheduled { .. })
    ));

    grant(&plane, &admin, "provreq-nodes").await;
    assert!(matches!(
        pods.check().await.unwrap().obstacle,
        Some(Obstacle::NodesMissing { .. })
    ));
    expire(&admin).await;
    let Err(ProvisionError::PodsNotRunning(report)) = pods.wait(Duration::from_secs(2)).await
    else {
        panic!("the pods do not run")
    };
    assert_eq!(report.rescued, ["b"]);

    let job = admin.add_job(2, 2).await;
    admin.report_on_job(ended_as("Failed")).await;
    let of_job = user
        .clients
        .provision(&user.namespace, "train")
        .class(class)
        .workload(&job)
        .pods(SELECTOR);
    assert!(matches!(
        of_job.check().await.unwrap().obstacle,
        Some(Obstacle::NotScheduled { .. })
    ));
    grant(&plane, &admin, "provreq-workload").await;
    assert!(matches!(
        of_job.wait(PATIENCE).await,
        Err(ProvisionError::WorkloadFailed(_))
    ));

    let zonal = manifest::read(
        "case",
        &fs::read(case("forecast/statefulset-zonal-claims.yaml")).unwrap(),
    )
    .unwrap();
    plane
        .kubectl(&["create", "-f", "-"], zonal[0].value().to_string())
        .unwrap();
    let mut database = zonal[1].value().clone();
    database["metadata"]["namespace"].take();
    let knows_the_zones = async |name| {
        let provision = user
            .clients
            .provision(&user.namespace, name)
            .class(class)
            .workload(&database);
        let warnings = provision
            .reconcile(WorkloadState::Waiting)
            .await
            .unwrap()
            .warnings;
        warnings
            .iter()
            .all(|warning| warning.code != Code::VolumesLeftOut)
    };
    assert!(!knows_the_zones("before").await);
    grant(&plane, &admin, "provreq-volumes").await;
    assert!(knows_the_zones("after").await);
}

async fn admin_and_user(plane: &Plane) -> (Cluster, Cluster) {
    let admin = plane.cluster().await;
    let user = Cluster::new(plane.client(User::Restricted), &admin.namespace);
    (admin, user)
}

fn role_in(yaml: &str, name: &str) -> Value {
    let mut objects = manifest::read("roles", yaml.as_bytes())
        .unwrap()
        .into_iter()
        .map(manifest::Document::into_value);
    objects
        .find(|found| found["metadata"]["name"] == name && found["rules"].is_array())
        .unwrap()
}

async fn grant(plane: &Plane, admin: &Cluster, role: &str) {
    let yaml = include_str!("../../../docs/rbac.md")
        .split("```yaml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    bind(plane, admin, &role_in(yaml, role)).await;
}

async fn bind(plane: &Plane, admin: &Cluster, role: &Value) {
    let name = role["metadata"]["name"].as_str().unwrap();
    let kind = role["kind"].as_str().unwrap().to_lowercase();
    let namespace = format!("--namespace={}", admin.namespace);
    plane
        .kubectl(&["create", &namespace, "-f", "-"], role.to_string())
        .unwrap();
    let binding = format!("{kind}binding");
    let target = format!("--{kind}={name}");
    plane
        .kubectl(
            &[
                "create",
                &binding,
                name,
                &namespace,
                &target,
                "--user=restricted",
            ],
            "",
        )
        .unwrap();

    let last = role["rules"].as_array().unwrap().last().unwrap();
    let [verb, resource, group] =
        ["verbs", "resources", "apiGroups"].map(|key| last[key][0].as_str().unwrap());
    let resource = format!("{resource}.{group}");
    let question = [
        "auth",
        "can-i",
        verb,
        resource.trim_end_matches('.'),
        &namespace,
        "--as=restricted",
    ];
    eventually("the role holds", async || {
        plane.kubectl(&question, "").is_ok()
    })
    .await;
}
