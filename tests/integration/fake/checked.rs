//! What the fake refuses of built-in kinds, beside the real server.

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    batch::v1::{CronJob, Job},
    coordination::v1::Lease,
    core::v1::{ConfigMap, Namespace, Pod, Secret, Service, ServiceAccount},
    networking::v1::Ingress,
    policy::v1::PodDisruptionBudget,
    rbac::v1::Role,
};
use provreq_client::{Object, fake::FakeCluster};
use provreq_examples::sample;
use serde_json::{Value, json};

use crate::support::{Cluster, raw, shared};

struct Both {
    real: Cluster,
    fake: FakeCluster,
}

impl Both {
    async fn new() -> Self {
        let (real, fake) = (shared().cluster().await, FakeCluster::new());
        Self { real, fake }
    }

    /// Serves the kind, and gives the URL of its collection.
    fn serve<K: Object + k8s_openapi::Resource>(&self) -> String {
        self.fake.add_builtin::<K>();
        K::url_path(
            &(),
            Some(&*self.real.namespace).filter(|_| K::KIND != "Namespace"),
        )
    }

    /// The server's answer, and the fake's.
    async fn call(
        &self,
        method: &str,
        url: &str,
        content_type: &str,
        body: &Value,
    ) -> [raw::Answer; 2] {
        [
            raw::call(&self.real.client, method, url, content_type, body).await,
            raw::call(&self.fake.client(), method, url, content_type, body).await,
        ]
    }
}

fn deployment() -> Value {
    let container =
        |name| json!({ "name": name, "image": "i", "env": [{ "name": "A", "value": "1" }] });
    let pod = json!({ "containers": [container("a"), container("b")], "volumes": [{ "name": "v", "emptyDir": {} }] });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": { "name": "o", "finalizers": ["example.com/f", "example.com/g"] },
        "spec": {
            "selector": { "matchLabels": { "app": "a" } },
            "template": { "metadata": { "labels": { "app": "a" } }, "spec": pod },
        },
    })
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn each_kind_takes_the_names_that_it_takes_on_the_server() {
    let both = Both::new().await;
    macro_rules! urls {
        ($($kind:ty),*) => { [$(both.serve::<$kind>()),*] };
    }
    let urls = urls!(
        ConfigMap,
        CronJob,
        DaemonSet,
        Deployment,
        Ingress,
        Job,
        Lease,
        Namespace,
        Pod,
        PodDisruptionBudget,
        Role,
        Secret,
        Service,
        ServiceAccount,
        StatefulSet
    );
    let odd = [
        "a", "1a", "A", "a.b", "a_b", "a:b", "-a", "a-", "a b", "a/b", "..", "é",
    ]
    .map(String::from);
    let mut wrong = Vec::new();
    for url in urls {
        for name in odd
            .iter()
            .cloned()
            .chain([52, 53, 63, 64, 253, 254].map(|length| "a".repeat(length)))
        {
            // A Job's name is refused as a label of its pods, so all else about it has to be valid.
            let is_job = url.ends_with("/jobs");
            let spec = is_job.then(|| json!({ "template": sample::pod_template() }));
            let object = json!({ "metadata": { "name": name }, "spec": spec });
            let answers = both
                .call("POST", &format!("{url}?dryRun=All"), raw::JSON, &object)
                .await;
            let [real, fake] = answers.map(|answer| {
                let mut causes = answer.body["details"]["causes"]
                    .as_array()
                    .into_iter()
                    .flatten();
                causes.any(|cause| is_job || cause["field"] == "metadata.name")
            });
            wrong.extend(
                (real != fake).then(|| format!("{url}: {name}: the server refuses it: {real}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn wrong_types_and_unknown_fields_meet_what_they_meet_on_the_server() {
    let both = Both::new().await;
    let all = both.serve::<Deployment>();
    both.call("POST", &all, raw::JSON, &deployment()).await;
    let container = "/spec/template/spec/containers/0";
    let mut wrong = Vec::new();
    for (place, field, value) in [
        ("/spec", "replicas", json!("3")),
        ("/spec", "replicas", json!(1.5)),
        ("/spec", "paused", json!("yes")),
        ("/metadata", "labels", json!({ "a": 1 })),
        (container, "args", json!("run")),
        (container, "env", json!([{ "name": "A", "value": 1 }])),
        (container, "resources", json!({ "limits": { "cpu": 1 } })),
        (container, "imagePullPolice", json!("Always")),
        ("/spec", "replica", json!(3)),
        ("/metadata", "label", json!({ "a": "b" })),
        ("", "specs", json!({})),
    ] {
        let mut object = deployment();
        object.pointer_mut(place).unwrap()[field] = value;
        for validation in ["", "Strict", "Ignore"] {
            for (method, content_type, name) in [
                ("POST", raw::JSON, "new"),
                ("PUT", raw::JSON, "o"),
                ("PATCH", raw::MERGE, "o"),
                ("PATCH", raw::STRATEGIC, "o"),
                ("PATCH", raw::APPLY, "o"),
                ("PATCH", raw::APPLY, "new"),
            ] {
                object["metadata"]["name"] = name.into();
                let path = if method == "POST" {
                    all.clone()
                } else {
                    format!("{all}/{name}")
                };
                let force = if content_type == raw::APPLY {
                    "&force=true"
                } else {
                    ""
                };
                let url =
                    format!("{path}?dryRun=All&fieldManager=m&fieldValidation={validation}{force}");
                let [real, fake] =
                    both.call(method, &url, content_type, &object)
                        .await
                        .map(|answer| {
                            let is_kept =
                                answer.body.pointer(&format!("{place}/{field}")).is_some();
                            (answer.code, answer.warnings, is_kept && answer.code < 300)
                        });
                wrong.extend((real != fake).then(|| {
                    format!("{field} {method} {content_type} {name} {validation}: {real:?}, not {fake:?}")
                }));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn metadata_and_quantities_are_refused_where_the_server_refuses_them() {
    let both = Both::new().await;
    let all = both.serve::<Deployment>();
    both.call("POST", &all, raw::JSON, &deployment()).await;
    let owner = |uid: &str| json!({ "apiVersion": "v1", "kind": "ConfigMap", "name": uid, "uid": uid, "controller": true });
    let (pods, pod) = ("/spec/template/metadata", "/spec/template/spec");
    let container = "/spec/template/spec/containers/0";
    let mut wrong = Vec::new();
    for (place, field, value, is_valid) in [
        ("/metadata", "annotations", json!({ "a b": "" }), false),
        (
            "/metadata",
            "annotations",
            json!({ "a": "x".repeat(256 << 10) }),
            false,
        ),
        (
            "/metadata",
            "annotations",
            json!({ "Example.com/A": "any text" }),
            true,
        ),
        ("/metadata", "finalizers", json!(["mine"]), false),
        ("/metadata", "finalizers", json!(["a b/c"]), false),
        ("/metadata", "finalizers", json!(["orphan"]), true),
        (
            "/metadata",
            "ownerReferences",
            json!([{ "apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "" }]),
            false,
        ),
        (
            "/metadata",
            "ownerReferences",
            json!([owner("a"), owner("b")]),
            false,
        ),
        ("/metadata", "ownerReferences", json!([owner("a")]), true),
        (
            pods,
            "labels",
            json!({ "app": "a", "b": "not a value" }),
            false,
        ),
        (
            pods,
            "labels",
            json!({ "app": "a", "b": "x".repeat(64) }),
            false,
        ),
        (pods, "annotations", json!({ "a/b/c": "" }), false),
        (pods, "annotations", json!({ "a": "not a value" }), true),
        (
            container,
            "resources",
            json!({ "limits": { "memory": "1GB" } }),
            false,
        ),
        (
            container,
            "resources",
            json!({ "requests": { "cpu": "" } }),
            false,
        ),
        (
            container,
            "resources",
            json!({ "requests": { "cpu": "0.5", "memory": "1e9" } }),
            true,
        ),
        (
            pod,
            "volumes",
            json!([{ "name": "v", "emptyDir": { "sizeLimit": "big" } }]),
            false,
        ),
    ] {
        let mut object = deployment();
        object.pointer_mut(place).unwrap()[field] = value.clone();
        for (method, content_type, name, path) in [
            ("POST", raw::JSON, "new", ""),
            ("PUT", raw::JSON, "o", "/o"),
            ("PATCH", raw::MERGE, "o", "/o"),
            ("PATCH", raw::APPLY, "new", "/new"),
        ] {
            object["metadata"]["name"] = name.into();
            let url = format!("{all}{path}?dryRun=All&fieldManager=m");
            let codes = both
                .call(method, &url, content_type, &object)
                .await
                .map(|answer| answer.code);
            if codes.map(|code| code < 300) != [is_valid; 2] {
                wrong.push(format!(
                    "{method} {place}/{field} {:.80}: {codes:?}",
                    value.to_string()
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn a_new_fake_checks_jobs_and_pods_in_any_namespace() {
    let client = FakeCluster::new().client();
    for url in [
        "/apis/batch/v1/namespaces/any/jobs",
        "/api/v1/namespaces/any/pods",
    ] {
        for (name, seconds, code) in [
            ("a", json!("2"), 400),
            ("Not A Name", json!(2), 422),
            ("a", json!(2), 201),
        ] {
            let object = json!({ "metadata": { "name": name }, "spec": { "activeDeadlineSeconds": seconds } });
            let answer = raw::call(&client, "POST", url, raw::JSON, &object).await;
            assert_eq!(answer.code, code, "{url} {object}");
        }
    }
}

/// Each directive with each sort of value, beside each sort of change, in each sort of place.
fn odd_patches() -> Vec<Value> {
    let [a, b] = ["a", "b"].map(|name| json!({ "name": name }));
    let values = [
        json!(null),
        json!("replace"),
        json!("merge"),
        json!(1),
        json!({}),
        json!([]),
        json!([1]),
        json!([{}]),
        json!(["name"]),
        json!(["example.com/g", "example.com/f"]),
        json!([a]),
        json!([b, a]),
        json!([a, "b"]),
        json!([[a]]),
    ];
    let in_pod = |pod| json!({ "spec": { "template": { "spec": pod } } });
    let mut patches = Vec::new();
    for value in values {
        for mut patch in [
            json!({}),
            json!({ "finalizers": ["example.com/f", "example.com/g"] }),
        ] {
            for directive in [
                "$setElementOrder/finalizers",
                "$deleteFromPrimitiveList/finalizers",
                "$setElementOrder/name",
            ] {
                patch[directive] = value.clone();
                patches.push(json!({ "metadata": patch }));
                patch.as_object_mut().unwrap().remove(directive);
            }
        }
        for directive in [
            "$patch",
            "$retainKeys",
            "$setElementOrder/containers",
            "$setElementOrder",
            "$deleteFromPrimitiveList",
        ] {
            patches.extend([
                in_pod(json!({ directive: value })),
                in_pod(json!({ directive: value, "containers": [a, b] })),
                in_pod(json!({ "volumes": [{ directive: value, "name": "v", "emptyDir": {} }] })),
                in_pod(json!({ "volumes": [{ directive: value, "name": "w", "emptyDir": {} }] })),
                json!({ "spec": { "selector": { directive: value, "matchLabels": { "app": "a" } } } }),
            ]);
        }
        patches.extend([
            in_pod(json!({ "containers": value })),
            json!({ "metadata": { "finalizers": value } }),
        ]);
    }
    patches
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn odd_strategic_patches_are_refused_where_the_server_refuses_them() {
    let both = Both::new().await;
    let all = both.serve::<Deployment>();
    both.call("POST", &all, raw::JSON, &deployment()).await;
    let (mut wrong, mut counts) = (Vec::new(), [0, 0]);
    for patch in odd_patches() {
        let url = format!("{all}/o?dryRun=All");
        let fake = raw::call(&both.fake.client(), "PATCH", &url, raw::STRATEGIC, &patch).await;
        // On some the server panics, and closes the connection.
        let real = raw::try_call(&both.real.client, "PATCH", &url, raw::STRATEGIC, &patch).await;
        let real = real.unwrap_or_default();
        // The patch was sound, and the Deployment that came of it is not.
        if real.code == 422 && real.body["details"]["kind"] == "Deployment" {
            continue;
        }
        counts[usize::from(real.code == 200)] += 1;
        if (real.code == 200) != (fake.code == 200) {
            wrong.push(format!(
                "{patch}\n  real: {} {}\n  fake: {} {}",
                real.code, real.body["message"], fake.code, fake.body["message"]
            ));
        }
    }
    println!("refused and taken: {counts:?}");
    assert!(
        wrong.is_empty(),
        "{} disagree:\n{}",
        wrong.len(),
        wrong.join("\n")
    );
    assert!(counts.iter().all(|count| *count > 50), "{counts:?}");
}
