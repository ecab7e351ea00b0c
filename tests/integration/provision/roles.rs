//! The roles that the manual gives, on the real server.

use std::fs;

use k8s_openapi::api::core::v1::Event;
use provreq_api::manifest;
use provreq_client::provision::{Alternative, Stage};
use provreq_control_plane::User;
use provreq_workload::lint::Code;
use serde_json::{Value, json};

use super::{
    book, first_status, objects, provision,
    real::{controller, controller_on_a_job_that_ran, flow},
};
use crate::support::{Cluster, PATIENCE, Plane, case, eventually, pods::Is, shared};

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

    // The least that a provision needs.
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
async fn each_role_allows_what_the_manual_says() {
    let plane = Plane::with_crds();
    let (admin, user) = admin_and_user(&plane).await;
    grant(&plane, &admin, "provreq-provision").await;
    let on = |gpu| Alternative::new(gpu).node_selector("gpu", gpu);
    let job = admin.add_suspended_job().await;
    admin.report_on_job(json!({})).await;
    let train = user.clients.provision(&user.namespace, "train");
    let train = train.alternative(on("h100")).alternative(on("a100"));
    let advance = async || train.clone().workload(&admin.job().await).advance().await;
    let error = advance().await.unwrap_err().to_string();
    assert!(error.starts_with("forbidden to patch"), "{error}");

    grant(&plane, &admin, "provreq-workload").await;
    let unchecked = async || {
        train.clone().workload(&job).release().await.unwrap();
        let warnings = advance().await.unwrap().warnings;
        warnings
            .iter()
            .filter(|it| it.code == Code::NotChecked)
            .count()
    };
    assert_eq!(unchecked().await, 2);
    grant(&plane, &admin, "provreq-checks").await;
    assert_eq!(unchecked().await, 1);

    book(&admin, "train-1").await;
    advance().await.unwrap();
    for name in ["a", "b"] {
        admin
            .add_pod_of(&admin.job().await, name, Is::Refused)
            .await;
    }
    assert!(matches!(advance().await.unwrap().stage, Stage::Starting));
    grant(&plane, &admin, "provreq-pods").await;
    assert!(matches!(advance().await.unwrap().stage, Stage::Started));
    assert_eq!(objects(&admin).await, [""; 0]);
    assert_eq!(provision(&user).advance().await.unwrap().warnings, []);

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
            .workload(&database);
        let warnings = first_status(&provision).await.warnings;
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
