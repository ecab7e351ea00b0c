//! `plan --class … | kubectl apply -f -`, run a second time.

use std::time::Duration;

use provreq_api::{classes::BEST_EFFORT_ATOMIC_SCALE_UP, conditions, v1::ProvisioningRequest};
use provreq_client::fake;
use provreq_control_plane::User;
use serde_json::json;

use super::causes;
use crate::{
    provision::mark_at,
    support::{
        Cluster,
        program::{Run, plugin, run},
        shared,
    },
};

fn provreq(cluster: &Cluster, arguments: &str, input: String) -> Run {
    let mut command = plugin(&format!("{arguments} -n {}", cluster.namespace));
    run(
        command.env("KUBECONFIG", shared().kubeconfig(User::Admin)),
        input,
    )
}

fn kubectl(cluster: &Cluster, arguments: &str, input: &str) {
    let arguments: Vec<_> = arguments
        .split(' ')
        .chain(["-n", &cluster.namespace])
        .collect();
    shared().kubectl(&arguments, input).unwrap();
}

/// Plans for a Job and applies the result. Returns the request.
async fn plan_and_apply(cluster: &Cluster, flag: &str, cpus: u32) -> ProvisioningRequest {
    let container =
        json!({ "name": "c", "image": "i", "resources": { "requests": { "cpu": cpus } } });
    let spec =
        json!({ "template": { "spec": { "restartPolicy": "Never", "containers": [container] } } });
    let job = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": "train" }, "spec": spec });
    let planned = provreq(
        cluster,
        &format!("plan {flag} --class {BEST_EFFORT_ATOMIC_SCALE_UP} -f -"),
        job.to_string(),
    );
    kubectl(cluster, "apply -f -", &planned.stdout);
    let name = planned.objects()[1]["metadata"]["name"].take();
    cluster
        .requests()
        .get(name.as_str().unwrap())
        .await
        .unwrap()
}

async fn book(cluster: &Cluster, request: &ProvisioningRequest, ago: Duration) {
    let name = request.metadata.name.as_ref().unwrap();
    mark_at(
        cluster,
        name,
        conditions::PROVISIONED,
        "CapacityIsFound",
        fake::now().0 - ago,
    )
    .await;
}

/// The exit code of `wait`, and the cause that it leads with.
fn waited(cluster: &Cluster, subject: &str) -> (i32, String) {
    let found = provreq(
        cluster,
        &format!("wait {subject} --timeout 1s -o json"),
        String::new(),
    );
    (
        found.code,
        causes(found.lines().last().unwrap())
            .split(' ')
            .next()
            .unwrap()
            .into(),
    )
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn an_old_request_is_noticed_and_the_advice_works() {
    let cluster = shared().cluster().await;
    let first = plan_and_apply(&cluster, "", 1).await;
    book(&cluster, &first, Duration::from_hours(1)).await;
    kubectl(&cluster, "delete job/train", "");
    assert_eq!(
        plan_and_apply(&cluster, "", 1).await.metadata.uid,
        first.metadata.uid
    );
    assert_eq!(waited(&cluster, "job/train"), (1, "old-request".into()));
    assert!(
        provreq(&cluster, "wait train-1", String::new())
            .stdout
            .contains("--fresh")
    );

    let advice = provreq(&cluster, "explain job/train", String::new()).stdout;
    let deletion = advice
        .split('`')
        .nth(1)
        .unwrap()
        .strip_prefix("kubectl ")
        .unwrap();
    kubectl(&cluster, deletion, "");
    let fresh = plan_and_apply(&cluster, "--fresh", 1).await;
    book(&cluster, &fresh, Duration::ZERO).await;
    assert_eq!(waited(&cluster, "job/train").0, 0);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn larger_pods_under_a_live_booking_fail_the_wait_unless_the_plan_is_fresh() {
    for flag in ["", "--fresh"] {
        let cluster = shared().cluster().await;
        let first = plan_and_apply(&cluster, flag, 1).await;
        book(&cluster, &first, Duration::ZERO).await;
        assert_eq!(waited(&cluster, "job/train").0, 0);
        kubectl(&cluster, "delete job/train", "");
        let second = plan_and_apply(&cluster, flag, 3).await;
        if flag.is_empty() {
            assert_eq!(waited(&cluster, "job/train"), (1, "template-edited".into()));
            assert_eq!(waited(&cluster, "train-1"), (1, "template-edited".into()));
        } else {
            book(&cluster, &second, Duration::ZERO).await;
            assert_ne!(second.metadata.name, first.metadata.name);
            assert_eq!(waited(&cluster, "job/train").0, 0);
        }
    }
}
