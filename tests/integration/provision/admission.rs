//! Quotas and mutating admission.

use std::time::Duration;

use k8s_openapi::api::core::v1::{PodTemplate, ResourceQuota};
use kube::{ResourceExt, api::PostParams};
use provreq_api::classes;
use provreq_client::{
    Error,
    fake::{Script, ScriptedAutoscaler},
    provision::{Provision, ProvisionError, Stage},
};
use provreq_examples::{job_controller, sample};
use serde_json::{Value, json};

use super::{assert_only, fail, failing, objects, provision, retries, step};
use crate::support::{
    Cluster, PATIENCE, eventually,
    intercept::{Fate, REQUESTS, TEMPLATES},
    request, shared,
};

const REQUEST_COUNT: &str = "count/provisioningrequests.autoscaling.x-k8s.io";

pub async fn with_quota(hard: Value) -> Cluster {
    with_quota_spec(json!({ "hard": hard })).await
}

pub async fn with_quota_spec(spec: Value) -> Cluster {
    let cluster = shared().cluster().await;
    let quotas = cluster
        .clients
        .connection()
        .namespaced::<ResourceQuota>(&cluster.namespace);
    let quota =
        serde_json::from_value(json!({ "metadata": { "name": "q" }, "spec": spec })).unwrap();
    quotas.create(&Default::default(), &quota).await.unwrap();
    // The server enforces a quota from when its own cache has the usage.
    eventually("the quota is counted", async || {
        let used = quotas
            .get("q")
            .await
            .unwrap()
            .status
            .and_then(|status| status.used);
        used.is_some_and(|used| used.len() == spec["hard"].as_object().unwrap().len())
    })
    .await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    cluster
}

fn one_set(cluster: &Cluster) -> Provision {
    let provision = cluster
        .clients
        .provision(&cluster.namespace, "train")
        .class(classes::CHECK_CAPACITY);
    provision
        .pod_set("workers", 8, sample::pod_template())
        .retry(retries(1, 0))
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_call_that_was_killed_is_resumed_under_a_full_quota() {
    for plural in [TEMPLATES, REQUESTS] {
        let cluster = with_quota(json!({ "count/podtemplates": "1", REQUEST_COUNT: "1" })).await;
        let submit = async |it: &Cluster| one_set(it).submit().await;
        let killed = cluster.interleave(
            move |call| call.is("POST", plural),
            submit,
            async || Fate::LoseReply,
        );
        assert!(killed.await.unwrap_err().is_transient());
        submit(&cluster).await.unwrap();
        assert_eq!(objects(&cluster).await, ["train-1", "ppt-train-1-workers"]);
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_second_replica_is_not_refused_by_the_quota_that_the_first_has_filled() {
    for plural in [TEMPLATES, REQUESTS] {
        let cluster = with_quota(json!({ "count/podtemplates": "1", REQUEST_COUNT: "1" })).await;
        let submit = async |it: &Cluster| one_set(it).submit().await.unwrap();
        let first = async || {
            submit(&cluster).await;
            Fate::Send
        };
        cluster
            .interleave(move |call| call.is("POST", plural), submit, first)
            .await;
        assert_eq!(objects(&cluster).await, ["train-1", "ppt-train-1-workers"]);
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_retry_fits_the_template_quota_of_one_attempt() {
    let cluster = with_quota(json!({ "count/podtemplates": "2" })).await;
    let _autoscaler =
        cluster.autoscale(ScriptedAutoscaler::new(failing()).then(Script::new().provision()));
    provision(&cluster)
        .retry(retries(1, 0))
        .wait(PATIENCE)
        .await
        .unwrap();
    assert_only(&cluster, "train-2").await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_retry_says_that_it_needs_quota_for_a_second_request() {
    let cluster = with_quota(json!({ REQUEST_COUNT: "1" })).await;
    one_set(&cluster).submit().await.unwrap();
    fail(&cluster, "train-1").await;
    let error = one_set(&cluster).advance().await.unwrap_err().to_string();
    assert!(
        error.contains("train-2") && error.contains("a retry needs quota for two requests"),
        "{error}"
    );
    assert_eq!(objects(&cluster).await, ["train-1"]);
}

/// Has the server apply a JSON patch, written in CEL, to these writes in the cluster's namespace.
pub fn mutate(cluster: &Cluster, plural: &str, operations: &[&str], patch: &str) {
    let name = format!(
        "{}-{plural}-{}",
        cluster.namespace,
        operations.join("-").to_lowercase()
    );
    let object = |kind, spec| json!({ "apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind, "metadata": { "name": name }, "spec": spec });
    let rule = json!({ "apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": [plural] });
    let selector = json!({ "matchLabels": { "kubernetes.io/metadata.name": cluster.namespace } });
    let policy = json!({
        "matchConstraints": { "resourceRules": [rule], "namespaceSelector": selector },
        "reinvocationPolicy": "Never",
        "mutations": [{ "patchType": "JSONPatch", "jsonPatch": { "expression": patch } }],
    });
    let policy = object("MutatingAdmissionPolicy", policy);
    let binding = object(
        "MutatingAdmissionPolicyBinding",
        json!({ "policyName": name }),
    );
    shared()
        .kubectl(&["create", "-f", "-"], format!("{policy}{binding}"))
        .unwrap();
}

/// A namespace in which requests get a parameter, and templates one field when created and another when updated.
pub async fn with_mutations() -> Cluster {
    let cluster = shared().cluster().await;
    mutate(
        &cluster,
        TEMPLATES,
        &["UPDATE"],
        r#"[JSONPatch{op: "add", path: "/template/spec/hostname", value: "added"}]"#,
    );
    mutate(
        &cluster,
        TEMPLATES,
        &["CREATE"],
        r#"[JSONPatch{op: "add", path: "/template/spec/subdomain", value: "added"}]"#,
    );
    mutate(
        &cluster,
        REQUESTS,
        &["CREATE"],
        r#"[JSONPatch{op: "add", path: "/spec/parameters", value: {"team": "added"}}]"#,
    );
    let dry_run = PostParams {
        dry_run: true,
        ..Default::default()
    };
    eventually("the last policy holds", async || {
        cluster
            .requests()
            .create(&dry_run, &request("r").build())
            .await
            .is_ok_and(|r| r.parameter("team").is_some())
    })
    .await;
    cluster
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn what_admission_changes_in_our_objects_is_no_conflict() {
    let cluster = with_mutations().await;
    let request = provision(&cluster).submit().await.unwrap().unwrap();
    let uid = request.uid();
    assert_eq!(request.parameter("team"), Some("added"));
    let template: PodTemplate = cluster.templates().get("ppt-train-1-leader").await.unwrap();
    assert_eq!(
        template.template.unwrap().spec.unwrap().hostname.as_deref(),
        Some("added")
    );

    assert!(matches!(step(&provision(&cluster)).await, Stage::Waiting));
    assert_eq!(provision(&cluster).submit().await.unwrap(), Some(request));
    assert_only(&cluster, "train-1").await;
    let refused = cluster.through(|call| {
        let fate = if call.has_option("dryRun=All") {
            Fate::Refuse(403)
        } else {
            Fate::Send
        };
        call.meet(fate)
    });
    assert!(matches!(
        provision(&refused).submit().await,
        Err(ProvisionError::Client(Error::Forbidden { .. }))
    ));
    let changed = provision(&cluster).parameter("team", "vision");
    let replaced = changed.submit().await.unwrap().unwrap();
    assert_ne!(replaced.uid(), uid);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn admission_that_stamps_a_template_anew_each_time_or_drops_our_annotations_is_no_conflict() {
    let stamp = r#"{"annotations": {"stamp": request.operation + string(request.dryRun) + object.metadata.?resourceVersion.orValue("")}}"#;
    for patch in [
        format!(r#"[JSONPatch{{op: "add", path: "/template/metadata", value: {stamp}}}]"#),
        r#"[JSONPatch{op: "add", path: "/metadata/annotations", value: {"stamp": "only"}}]"#.into(),
    ] {
        let cluster = shared().cluster().await;
        mutate(&cluster, TEMPLATES, &["CREATE", "UPDATE"], &patch);
        let is_stamped = async || {
            provision(&cluster).release().await.unwrap();
            provision(&cluster).submit().await.unwrap();
            json!(cluster.templates().get("ppt-train-1-leader").await.unwrap())
                .to_string()
                .contains("\"stamp\"")
        };
        eventually("the policy holds", is_stamped).await;

        provision(&cluster).release().await.unwrap();
        let request = provision(&cluster).submit().await.unwrap();
        assert!(matches!(step(&provision(&cluster)).await, Stage::Waiting));
        assert_eq!(provision(&cluster).submit().await.unwrap(), request);
        assert_only(&cluster, "train-1").await;
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_controller_keeps_a_request_that_admission_changed() {
    let cluster = with_mutations().await;
    let mut events = cluster.requests().informer().events();
    let running = tokio::spawn(job_controller::run(
        cluster.clients.clone(),
        Some(cluster.namespace.clone()),
    ));
    let script = Script::new()
        .no_capacity()
        .wait(Duration::from_secs(2))
        .provision();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
    let jobs = cluster.clients.connection().namespaced(&cluster.namespace);
    let job = sample::job(&cluster.namespace, "job", 8, sample::pod_template());
    jobs.create(
        &Default::default(),
        &job_controller::opt_in(job, classes::CHECK_CAPACITY),
    )
    .await
    .unwrap();

    let first = crate::support::next(&mut events).await.object().uid();
    eventually("the Job is resumed", async || {
        jobs.get("job").await.unwrap().spec.unwrap().suspend == Some(false)
    })
    .await;
    assert_eq!(cluster.requests().get("job-1").await.unwrap().uid(), first);
    running.abort();
}

#[tokio::test]
async fn a_create_that_loses_the_race_to_update_a_quota_is_tried_again() {
    for plural in [TEMPLATES, REQUESTS] {
        let cluster = Cluster::fake();
        let submit = async |it: &Cluster| provision(it).submit().await;
        cluster
            .interleave(
                move |call| call.is("POST", plural),
                submit,
                async || Fate::Refuse(409),
            )
            .await
            .unwrap();
        assert_only(&cluster, "train-1").await;
    }
}
