//! Templates that show the pods as admission will make them.

use std::sync::{Arc, Mutex};

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::{Pod, PodTemplate, PodTemplateSpec};
use kube::{api::PostParams, config::Kubeconfig};
use provreq_api::classes;
use provreq_client::{
    Connection, Verb,
    fake::{FakeCluster, Fault, Script, ScriptedAutoscaler},
    provision::{DryRun, OccupiedReason, Provision, ProvisionError, Stage, Status, Until},
};
use provreq_control_plane::User;
use provreq_examples::sample;
use provreq_workload::lint::Code;
use serde_json::{Value, json};

use super::{
    admission::{mutate, with_mutations, with_quota},
    assert_only,
    cost::calls,
    failing, objects, provision, retries, step,
};
use crate::support::{
    Cluster, PATIENCE, Plane, eventually,
    intercept::{Fate, TEMPLATES},
    shared,
    webhook::{self, Trouble},
};

const PODS: &str = "/pods";

/// Why the dry run was skipped, if it was.
fn skipped(status: &Status) -> Option<String> {
    let mut warnings = status.warnings.iter();
    let found = warnings.find(|warning| warning.code == Code::NotChecked);
    found.map(ToString::to_string)
}

fn plain() -> Value {
    json!({ "spec": { "containers": [{ "name": "main", "image": "example.com/main:1" }] } })
}

fn of(cluster: &Cluster, template: &Value) -> Provision {
    let template: PodTemplateSpec = serde_json::from_value(template.clone()).unwrap();
    cluster
        .clients
        .provision(&cluster.namespace, "p")
        .class(classes::CHECK_CAPACITY)
        .pod_set("w", 4, template)
}

async fn stored(cluster: &Cluster) -> Value {
    json!(cluster.templates().get("ppt-p-1-w").await.unwrap().template)
}

fn apply(plane: &Plane, cluster: &Cluster, object: Value) {
    plane
        .kubectl(
            &["apply", "--namespace", &cluster.namespace, "-f", "-"],
            object.to_string(),
        )
        .unwrap();
}

/// Waits until what the server makes of a plain pod passes the check.
async fn until_pods(
    cluster: &Cluster,
    check: impl Fn(Result<Value, provreq_client::Error>) -> bool,
) {
    let pod = json!({ "metadata": { "name": "trial" }, "spec": plain()["spec"] });
    let pod: Pod = serde_json::from_value(pod).unwrap();
    let pods = cluster
        .clients
        .connection()
        .namespaced::<Pod>(&cluster.namespace);
    let params = PostParams {
        dry_run: true,
        ..Default::default()
    };
    eventually("admission has caught up", async || {
        check(pods.create(&params, &pod).await.map(|it| json!(it)))
    })
    .await;
}

fn cpus(pods: &Value) -> &Value {
    let containers = pods["spec"]["containers"].as_array().unwrap();
    &containers.iter().find(|it| it["name"] == "main").unwrap()["resources"]["requests"]["cpu"]
}

async fn default_to(cluster: &Cluster, amount: &str) {
    let spec = json!({ "limits": [{ "type": "Container", "defaultRequest": { "cpu": amount } }] });
    apply(
        shared(),
        cluster,
        json!({ "apiVersion": "v1", "kind": "LimitRange", "metadata": { "name": "l" }, "spec": spec }),
    );
    until_pods(cluster, |pod| *cpus(&pod.unwrap()) == amount).await;
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_template_has_the_defaults_overhead_and_sidecars_of_its_pods() {
    let cluster = shared().cluster().await;
    let class = json!({
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": { "name": cluster.namespace },
        "handler": "sandbox",
        "overhead": { "podFixed": { "cpu": "500m" } },
    });
    apply(shared(), &cluster, class);
    default_to(&cluster, "3").await;
    let sidecar = r#"{"name": "proxy", "image": "example.com/proxy:1"}"#;
    let gate = r#"[{"name": "example.com/gate"}]"#;
    let patch = format!(
        r#"[JSONPatch{{op: "add", path: "/spec/containers/0", value: {sidecar}}},
            JSONPatch{{op: "add", path: "/spec/schedulingGates", value: {gate}}}]"#
    );
    mutate(&cluster, "pods", &["CREATE"], &patch);
    until_pods(&cluster, |pod| {
        pod.is_ok_and(|pod| pod["spec"]["schedulingGates"].is_array())
    })
    .await;

    let mut given = plain();
    given["spec"]["runtimeClassName"] = cluster.namespace.clone().into();
    // The server folds these keys into the selectors, and has to take the result as a template.
    given["metadata"] = json!({ "labels": { "run": "7" } });
    let apart = json!({ "topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["run"] });
    given["spec"]["affinity"] =
        json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [apart] } });
    given["spec"]["topologySpreadConstraints"] = json!([
        { "maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {}, "matchLabelKeys": ["run"] },
    ]);
    of(&cluster, &given)
        .dry_run(DryRun::Strict)
        .submit()
        .await
        .unwrap();

    let template = stored(&cluster).await;
    let pod = &template["spec"];
    assert_eq!(
        json!([
            cpus(&template),
            pod["overhead"],
            pod["containers"][0]["name"]
        ]),
        json!(["3", { "cpu": "500m" }, "proxy"])
    );
    assert_eq!(
        (&pod["schedulingGates"], &template["metadata"]["labels"]),
        (&Value::Null, &given["metadata"]["labels"])
    );
    assert_eq!(template["metadata"]["name"], Value::Null);
    let pods = cluster
        .clients
        .connection()
        .namespaced::<Pod>(&cluster.namespace);
    assert_eq!(pods.list(&Default::default()).await.unwrap().items, []);

    of(&cluster, &given).release().await.unwrap();
    let off = calls(&cluster, async |it| {
        drop(of(it, &given).dry_run(DryRun::Off).submit().await.unwrap())
    })
    .await;
    assert!(!off.iter().any(|uri| uri.path().ends_with(PODS)));
    assert_eq!(*cpus(&stored(&cluster).await), Value::Null);
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_generated_token_volume_is_dropped_and_the_users_own_are_kept() {
    let mut plane = Plane::with_crds();
    plane.enable_service_accounts().unwrap();
    let cluster = plane.cluster().await;
    apply(
        &plane,
        &cluster,
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": "default" } }),
    );
    until_pods(&cluster, |pod| {
        pod.is_ok_and(|pod| pod["spec"]["volumes"].is_array())
    })
    .await;

    let mut given = plain();
    let own_token =
        json!([{ "name": "own", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount" }]);
    given["spec"]["volumes"] = json!([{ "name": "own", "emptyDir": {} }]);
    given["spec"]["initContainers"] =
        json!([{ "name": "init", "image": "example.com/init:1", "volumeMounts": own_token }]);
    of(&cluster, &given)
        .dry_run(DryRun::Strict)
        .submit()
        .await
        .unwrap();
    let pod = &stored(&cluster).await["spec"];
    assert_eq!(
        (&pod["serviceAccountName"], &pod["volumes"]),
        (&json!("default"), &given["spec"]["volumes"])
    );
    assert_eq!(
        (
            &pod["containers"][0]["volumeMounts"],
            &pod["initContainers"][0]["volumeMounts"]
        ),
        (&Value::Null, &own_token)
    );
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn sameness_depends_on_what_was_given_and_takes_no_dry_run_of_a_pod() {
    // In the second, admission edits the templates too, so that their digests cannot vouch for them.
    for cluster in [shared().cluster().await, with_mutations().await] {
        default_to(&cluster, "3").await;
        let request = of(&cluster, &plain()).submit().await.unwrap();
        default_to(&cluster, "1").await;

        let with_cpus = |amount: &str| {
            let mut given = plain();
            given["spec"]["containers"][0]["resources"] = json!({ "requests": { "cpu": amount } });
            given
        };
        let mut spelt_out = plain();
        spelt_out["spec"]["dnsPolicy"] = "ClusterFirst".into();
        let later = async |it: &Cluster| {
            assert!(matches!(step(&of(it, &plain())).await, Stage::Waiting));
            for same in [plain(), spelt_out] {
                assert_eq!(of(it, &same).submit().await.unwrap(), request);
            }
        };
        assert!(
            !calls(&cluster, later)
                .await
                .iter()
                .any(|uri| uri.path().ends_with(PODS))
        );
        assert_eq!(*cpus(&stored(&cluster).await), "3");

        let edit = |live: &mut PodTemplate| {
            live.template = serde_json::from_value(with_cpus("2")).unwrap()
        };
        cluster.templates().modify("ppt-p-1-w", edit).await.unwrap();
        let edited = of(&cluster, &plain()).submit().await;
        assert!(matches!(
            edited,
            Err(ProvisionError::Occupied {
                reason: OccupiedReason::Altered,
                ..
            })
        ));

        of(&cluster, &plain()).release().await.unwrap();
        let request = of(&cluster, &plain()).submit().await.unwrap();
        let changed = of(&cluster, &with_cpus("2")).submit().await.unwrap();
        assert_ne!(changed.unwrap().metadata.uid, request.unwrap().metadata.uid);
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_template_that_is_made_again_gets_a_dry_run_too() {
    let cluster = shared().cluster().await;
    default_to(&cluster, "3").await;
    of(&cluster, &plain()).submit().await.unwrap();
    cluster
        .templates()
        .delete("ppt-p-1-w", &Default::default())
        .await
        .unwrap();
    of(&cluster, &plain()).submit().await.unwrap();
    assert_eq!(*cpus(&stored(&cluster).await), "3");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_refusal_is_reported_once_and_is_an_error_only_when_strict() {
    let secured = shared().cluster().await;
    shared()
        .kubectl(
            &[
                "label",
                "namespace",
                &secured.namespace,
                "pod-security.kubernetes.io/enforce=restricted",
            ],
            "",
        )
        .unwrap();
    for (cluster, words) in [
        (secured, "PodSecurity"),
        (with_quota(json!({ "pods": "0" })).await, "exceeded quota"),
    ] {
        until_pods(&cluster, |pod| pod.is_err()).await;
        let error = provision(&cluster).wait(PATIENCE).await.unwrap_err();
        assert!(
            matches!(error, ProvisionError::DryRunFailed { .. })
                && error.to_string().contains(words),
            "{error}"
        );
        assert_eq!(objects(&cluster).await, [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_template_that_is_refused_for_what_admission_added_is_made_as_given() {
    let cluster = shared().cluster().await;
    default_to(&cluster, "3").await;
    let choosy = cluster.through(|call| {
        let is_admitted = call.is("POST", TEMPLATES) && !cpus(&call.json()["template"]).is_null();
        call.meet(if is_admitted {
            Fate::Refuse(422)
        } else {
            Fate::Send
        })
    });
    assert!(
        of(&choosy, &plain())
            .dry_run(DryRun::Strict)
            .submit()
            .await
            .is_err()
    );
    let status = of(&choosy, &plain()).advance().await.unwrap();
    assert!(skipped(&status).unwrap().contains("the test refuses it"));
    assert_eq!(*cpus(&stored(&cluster).await), Value::Null);
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_that_is_refused_fails_and_one_that_cannot_be_made_is_skipped() {
    for (fault, expected) in [
        (Fault::fail(400), "refused"),
        (Fault::fail(422), "refused"),
        (Fault::fail(404), "skipped"),
        (Fault::fail(500), "skipped"),
        (Fault::fail(429), "skipped"),
        (Fault::fail(503), "skipped"),
        (Fault::disconnect(), "transient"),
    ] {
        let fake = FakeCluster::new();
        fake.inject(fault.clone().on::<Pod>());
        let found = match provision(&Cluster::new(fake.client(), "ml")).submit().await {
            Ok(_) => "skipped",
            Err(ProvisionError::DryRunFailed { .. }) => "refused",
            Err(error) if error.is_transient() => "transient",
            Err(error) => panic!("{error}"),
        };
        assert_eq!(found, expected, "{fault:?}");
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_webhook_for_pods_that_hangs_or_is_busy_does_not_hold_up_the_request() {
    for (trouble, words) in [
        (Trouble::Hangs, "took over 15 s"),
        (Trouble::Refuses(503), "busy"),
        (Trouble::Refuses(429), "busy"),
    ] {
        let cluster = shared().cluster().await;
        webhook::for_pods(&cluster, trouble).await;
        // kube's own retries would make each trouble a hang.
        let kubeconfig = Kubeconfig::read_from(shared().kubeconfig(User::Admin)).unwrap();
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default())
            .await
            .unwrap();
        let connection = Connection::from_config(config).unwrap();
        let cluster = Cluster::new(connection.client().clone(), cluster.namespace);
        let failure = async || {
            provision(&cluster).release().await.unwrap();
            let status = provision(&cluster).advance().await.unwrap();
            skipped(&status)
        };
        eventually("the webhook is met", async || {
            failure().await.is_some_and(|text| text.contains(words))
        })
        .await;
        assert_only(&cluster, "train-1").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_reports_a_skipped_dry_run_once_however_many_attempts_it_makes() {
    let fake = FakeCluster::new();
    fake.inject(Fault::fail(501).on::<Pod>().times(usize::MAX));
    let cluster = Cluster::new(fake.client(), "ml");
    let _autoscaler =
        cluster.autoscale(ScriptedAutoscaler::new(failing()).then(Script::new().provision()));
    let items: Vec<_> = provision(&cluster)
        .retry(retries(1, 1))
        .progress(Until::Booked, PATIENCE)
        .try_collect()
        .await
        .unwrap();
    let [only] = &items.last().unwrap().warnings[..] else {
        panic!("not once")
    };
    assert_eq!(only.to_string().matches("501").count(), 1, "{only}");
}

#[tokio::test]
async fn the_dry_run_stores_no_pod_and_is_sent_the_pods_labels() {
    let fake = FakeCluster::new();
    let sent = Arc::new(Mutex::new(Vec::new()));
    let log = sent.clone();
    let cluster = Cluster::new(fake.client(), "ml").through(move |call| {
        if call.is("POST", PODS) {
            log.lock().unwrap().push((
                call.has_option("dryRun=All"),
                call.json()["metadata"].take(),
            ));
        }
        call.send()
    });
    let mut given = json!(sample::pod_template());
    given["metadata"] =
        json!({ "name": "own", "labels": { "inject": "yes" }, "annotations": { "a": "b" } });
    of(&cluster, &given).submit().await.unwrap();
    let metadata = json!({ "name": "provreq-dry-run", "labels": { "inject": "yes" }, "annotations": { "a": "b" } });
    assert_eq!(*sent.lock().unwrap(), [(true, metadata)]);
    assert_eq!(stored(&cluster).await["metadata"], given["metadata"]);
    assert_eq!(
        fake.calls()
            .iter()
            .filter(|logged| logged.is::<Pod>() && logged.call.verb == Verb::Create)
            .count(),
        1
    );
}

#[tokio::test]
async fn fields_that_k8s_openapi_lacks_reach_the_dry_run_and_the_template() {
    let sent = Arc::new(Mutex::new(Vec::new()));
    let log = sent.clone();
    let cluster = Cluster::fake().through(move |call| {
        if call.is("POST", PODS) || call.is("POST", TEMPLATES) {
            log.lock().unwrap().push(call.json());
        }
        call.send()
    });
    let mut job = json!(cluster.manifest());
    let pod = &mut job["spec"]["template"]["spec"];
    pod["topology"] = json!({ "rack": "one" });
    pod["containers"][0]["resources"]["devices"] = json!([1]);
    // The first is left out of the template, so the second moves up.
    pod["volumes"] = json!([
        { "name": "scratch", "ephemeral": { "volumeClaimTemplate": { "spec": {} } } },
        { "name": "fast", "nvme": {} },
    ]);
    cluster
        .clients
        .provision("ml", "train")
        .workload(&job)
        .submit()
        .await
        .unwrap();

    let [pod, template] = &sent.lock().unwrap()[..] else {
        panic!()
    };
    let planned = provreq_workload::read(&job).unwrap();
    let config = provreq_api::kueue::v1beta2::ProvisioningRequestConfig::builder("c")
        .provisioning_class("c")
        .build();
    let planned = provreq_workload::plan(&config, &planned, "", 1)
        .unwrap()
        .unwrap();
    let manifest = planned.manifests().next().unwrap();
    for spec in [
        &pod["spec"],
        &template["template"]["spec"],
        &manifest["template"]["spec"],
    ] {
        assert_eq!(spec["topology"]["rack"], "one");
        assert_eq!(spec["containers"][0]["resources"]["devices"], json!([1]));
        assert_eq!(
            spec["volumes"].as_array().unwrap().last().unwrap(),
            &json!({ "name": "fast", "nvme": {} })
        );
    }
}
