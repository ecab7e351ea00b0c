//! What the fake and the real server must both do with built-in kinds.

use k8s_openapi::api::core::v1::PodTemplate;
use provreq_client::crd::{self, IfExists};
use provreq_examples::sample;
use serde_json::{Value, json};

use crate::support::{Cluster, eventually, gadget_crd, raw};

on_both!(
    fake = fake_with_builtins;
    string_data_becomes_data,
    immutable_objects_keep_their_data,
    a_job_gets_defaults_and_a_selector_and_keeps_its_template,
    deleting_a_job_orphans_what_it_owns,
    a_pod_starts_pending_and_terminates_once_bound,
    a_lease_is_created_by_put_and_updated_only_by_version,
    only_some_kinds_have_a_generation,
    labels_and_late_finalizers_are_checked,
    events_show_in_both_groups,
    field_selectors_are_those_of_the_kind,
    odd_selectors_and_names_get_the_same_code,
    a_deployment_is_scaled_through_its_subresource,
    a_crd_is_installed_scaled_and_removed_through_the_api,
    aggregated_discovery_lists_kinds_and_subresources,
);

/// One object, and the calls on it.
struct Subject<'a> {
    cluster: &'a Cluster,
    object: Value,
}

impl<'a> Subject<'a> {
    /// `type_` is as in `batch/v1 Job`.
    fn new(cluster: &'a Cluster, type_: &str, name: &str, mut object: Value) -> Self {
        let (api_version, kind) = type_.split_once(' ').unwrap();
        object["apiVersion"] = api_version.into();
        object["kind"] = kind.into();
        object["metadata"]["name"] = name.into();
        Self { cluster, object }
    }

    fn collection(&self) -> String {
        raw::collection(&self.object, &self.cluster.namespace)
    }

    async fn call(
        &self,
        method: &str,
        suffix: &str,
        content_type: &str,
        body: Value,
    ) -> raw::Answer {
        let url = format!(
            "{}/{}{suffix}",
            self.collection(),
            self.object["metadata"]["name"].as_str().unwrap()
        );
        raw::call(&self.cluster.client, method, &url, content_type, &body).await
    }

    async fn create(&self) -> Value {
        let answer = raw::call(
            &self.cluster.client,
            "POST",
            &self.collection(),
            raw::JSON,
            &self.object,
        )
        .await;
        assert_eq!(answer.code, 201, "{}", answer.body);
        answer.body
    }

    async fn get(&self) -> raw::Answer {
        self.call("GET", "", raw::JSON, Value::Null).await
    }

    async fn merge(&self, patch: Value) -> raw::Answer {
        self.call("PATCH", "", raw::MERGE, patch).await
    }

    async fn list(&self, parameter: &str, selector: &str) -> raw::Answer {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair(parameter, selector)
            .finish();
        raw::call(
            &self.cluster.client,
            "GET",
            &format!("{}?{query}", self.collection()),
            raw::JSON,
            &Value::Null,
        )
        .await
    }
}

fn pod_spec() -> Value {
    json!({ "restartPolicy": "Never", "containers": [{ "name": "a", "image": "i" }] })
}

fn job<'a>(cluster: &'a Cluster) -> Subject<'a> {
    Subject::new(
        cluster,
        "batch/v1 Job",
        "j",
        json!({ "spec": { "template": { "spec": pod_spec() } } }),
    )
}

fn deployment<'a>(cluster: &'a Cluster) -> Subject<'a> {
    let labels = json!({ "app": "a" });
    let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": pod_spec()["containers"] } });
    let spec =
        json!({ "replicas": 2, "selector": { "matchLabels": labels }, "template": template });
    Subject::new(cluster, "apps/v1 Deployment", "d", json!({ "spec": spec }))
}

async fn string_data_becomes_data(cluster: Cluster) {
    let sent = json!({ "data": { "a": "eA==", "b": "eA==" }, "stringData": { "b": "é" } });
    let secret = Subject::new(&cluster, "v1 Secret", "s", sent);
    let created = secret.create().await;
    assert_eq!(
        json!([created["data"], created["stringData"], created["type"]]),
        json!([{ "a": "eA==", "b": "w6k=" }, null, "Opaque"])
    );
    assert_eq!(
        secret
            .merge(json!({ "stringData": { "a": "y" } }))
            .await
            .body["data"]["a"],
        "eQ=="
    );
    assert_eq!(
        secret
            .merge(json!({ "type": "example.com/other" }))
            .await
            .code,
        422
    );
}

async fn immutable_objects_keep_their_data(cluster: Cluster) {
    for type_ in ["v1 ConfigMap", "v1 Secret"] {
        let subject = Subject::new(&cluster, type_, "o", json!({ "data": { "a": "eA==" } }));
        subject.create().await;
        for (patch, code) in [
            (json!({ "data": { "a": "eQ==" }, "immutable": true }), 200),
            (json!({ "data": { "a": "eA==" } }), 422),
            (json!({ "immutable": false }), 422),
            (json!({ "metadata": { "labels": { "a": "b" } } }), 200),
        ] {
            assert_eq!(
                subject.merge(patch.clone()).await.code,
                code,
                "{type_} {patch}"
            );
        }
    }
}

async fn a_job_gets_defaults_and_a_selector_and_keeps_its_template(cluster: Cluster) {
    let job = job(&cluster);
    let created = job.create().await;
    let (spec, uid) = (&created["spec"], &created["metadata"]["uid"]);
    assert_eq!([&spec["parallelism"], &spec["completions"]], [1, 1]);
    assert_eq!(
        spec["selector"],
        json!({ "matchLabels": { "batch.kubernetes.io/controller-uid": uid } })
    );
    let labels = json!({ "batch.kubernetes.io/controller-uid": uid, "batch.kubernetes.io/job-name": "j", "controller-uid": uid, "job-name": "j" });
    assert_eq!(
        [
            &spec["template"]["metadata"]["labels"],
            &created["metadata"]["labels"]
        ],
        [&labels, &labels]
    );

    let annotate = json!({ "template": { "metadata": { "annotations": { "a": "b" } } } });
    for (spec, code) in [
        (annotate.clone(), 422),
        (json!({ "completions": 2 }), 422),
        (json!({ "parallelism": 2, "suspend": true }), 200),
        (annotate, 200),
        (
            json!({ "template": { "spec": { "nodeSelector": { "a": "b" } } } }),
            200,
        ),
        (json!({ "template": { "spec": { "hostname": "h" } } }), 422),
    ] {
        assert_eq!(
            job.merge(json!({ "spec": spec })).await.code,
            code,
            "{spec}"
        );
    }
}

async fn deleting_a_job_orphans_what_it_owns(cluster: Cluster) {
    let job = job(&cluster);
    let owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": job.create().await["metadata"]["uid"] });
    let pod = Subject::new(
        &cluster,
        "v1 Pod",
        "p",
        json!({ "metadata": { "ownerReferences": [owner] }, "spec": pod_spec() }),
    );
    pod.create().await;
    // The real collector orphans only the dependents that it has heard of.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    job.call("DELETE", "", raw::JSON, Value::Null).await;
    eventually("the Job is gone", async || job.get().await.code == 404).await;
    let orphan = pod.get().await;
    assert_eq!(
        (orphan.code, &orphan.body["metadata"]["ownerReferences"]),
        (200, &Value::Null)
    );
}

async fn a_pod_starts_pending_and_terminates_once_bound(cluster: Cluster) {
    let mut pod = Subject::new(
        &cluster,
        "v1 Pod",
        "p",
        json!({ "spec": pod_spec(), "status": { "phase": "Running" } }),
    );
    assert_eq!(pod.create().await["status"]["phase"], "Pending");
    pod.call("DELETE", "", raw::JSON, Value::Null).await;
    assert_eq!(pod.get().await.code, 404);

    pod.object["spec"]["nodeName"] = "n".into();
    pod.create().await;
    pod.call("DELETE", "", raw::JSON, Value::Null).await;
    let terminating = pod
        .merge(json!({ "metadata": { "labels": { "a": "b" } } }))
        .await
        .body;
    assert!(terminating["metadata"]["deletionTimestamp"].is_string());
    assert_eq!(
        pod.get().await.body["metadata"]["deletionGracePeriodSeconds"],
        30
    );
    pod.call("DELETE", "", raw::JSON, json!({ "gracePeriodSeconds": 0 }))
        .await;
    assert_eq!(pod.get().await.code, 404);
}

async fn a_lease_is_created_by_put_and_updated_only_by_version(cluster: Cluster) {
    let lease = Subject::new(
        &cluster,
        "coordination.k8s.io/v1 Lease",
        "l",
        json!({ "spec": { "holderIdentity": "a" } }),
    );
    let put = async |subject: &Subject<'_>, object: &Value| {
        subject.call("PUT", "", raw::JSON, object.clone()).await
    };
    let mut created = put(&lease, &lease.object).await;
    assert_eq!(created.code, 201);
    assert_eq!(put(&lease, &lease.object).await.code, 422);
    created.body["spec"]["holderIdentity"] = "b".into();
    assert_eq!(put(&lease, &created.body).await.code, 200);
    assert_eq!(put(&lease, &created.body).await.code, 409);

    let config = Subject::new(&cluster, "v1 ConfigMap", "c", json!({}));
    assert_eq!(put(&config, &config.object).await.code, 404);
    config.create().await;
    assert_eq!(put(&config, &config.object).await.code, 200);
}

async fn only_some_kinds_have_a_generation(cluster: Cluster) {
    let template = json!(PodTemplate {
        template: Some(sample::pod_template()),
        ..Default::default()
    });
    let named = |type_, object| Subject::new(&cluster, type_, "o", object);
    for (subject, generation) in [
        (job(&cluster), Some(1)),
        (deployment(&cluster), Some(1)),
        (named("v1 Pod", json!({ "spec": pod_spec() })), Some(1)),
        (named("v1 PodTemplate", template), Some(1)),
        (
            named("v1 Service", json!({ "spec": { "clusterIP": "None" } })),
            None,
        ),
        (named("v1 ConfigMap", json!({})), None),
        (named("v1 Secret", json!({})), None),
        (named("coordination.k8s.io/v1 Lease", json!({})), None),
    ] {
        assert_eq!(
            subject.create().await["metadata"]["generation"].as_i64(),
            generation,
            "{}",
            subject.object
        );
    }
    for (field, generation) in [("labels", 1), ("annotations", 2)] {
        let changed = deployment(&cluster)
            .merge(json!({ "metadata": { field: { "a": "b" } } }))
            .await;
        assert_eq!(changed.body["metadata"]["generation"], generation);
    }
}

async fn labels_and_late_finalizers_are_checked(cluster: Cluster) {
    let metadata = |field: &str, value: Value| json!({ "metadata": { field: value } });
    let long = Subject::new(
        &cluster,
        "v1 ConfigMap",
        "c",
        metadata("labels", json!({ "a": "b".repeat(64) })),
    );
    assert_eq!(
        long.call("PATCH", "?fieldManager=m", raw::APPLY, long.object.clone())
            .await
            .code,
        422
    );

    let config = Subject::new(
        &cluster,
        "v1 ConfigMap",
        "c",
        metadata("finalizers", json!(["example.com/a"])),
    );
    config.create().await;
    assert_eq!(
        config
            .merge(metadata("labels", json!({ "a b": "" })))
            .await
            .code,
        422
    );
    config.call("DELETE", "", raw::JSON, Value::Null).await;
    assert_eq!(
        config
            .merge(metadata("finalizers", json!(["example.com/b"])))
            .await
            .code,
        422
    );
}

async fn events_show_in_both_groups(cluster: Cluster) {
    let about = json!({ "kind": "Pod", "name": "p", "namespace": cluster.namespace });
    let core = Subject::new(
        &cluster,
        "v1 Event",
        "e",
        json!({ "involvedObject": about, "message": "m", "count": 2 }),
    );
    core.create().await;
    let newer = Subject::new(&cluster, "events.k8s.io/v1 Event", "e", json!({}));
    let listed = newer.list("fieldSelector", "regarding.name=p").await.body;
    let event = &listed["items"][0];
    assert_eq!(
        json!([event["regarding"], event["note"], event["deprecatedCount"]]),
        json!([about, "m", 2])
    );
    newer.call("DELETE", "", raw::JSON, Value::Null).await;
    assert_eq!(core.get().await.code, 404);
}

/// How many objects a list has, or its code.
fn count(answer: &raw::Answer) -> Result<usize, u16> {
    answer.body["items"]
        .as_array()
        .map(Vec::len)
        .ok_or(answer.code)
}

async fn field_selectors_are_those_of_the_kind(cluster: Cluster) {
    let pod = Subject::new(&cluster, "v1 Pod", "p", json!({ "spec": pod_spec() }));
    let secret = Subject::new(&cluster, "v1 Secret", "s", json!({}));
    let job = job(&cluster);
    for subject in [&pod, &secret, &job] {
        subject.create().await;
    }
    for (subject, selector, expected) in [
        (&pod, "status.phase=Pending,spec.nodeName=", Ok(1)),
        (&pod, "spec.nodeName!=", Ok(0)),
        (
            &pod,
            "spec.schedulerName=default-scheduler,spec.hostNetwork=false",
            Ok(1),
        ),
        (&pod, "spec.priority=0", Err(400)),
        (&secret, "type=Opaque", Ok(1)),
        (&secret, "status.phase=Pending", Err(400)),
        (&job, "status.successful=0", Ok(1)),
        (&job, "status.successful=1", Ok(0)),
    ] {
        assert_eq!(
            count(&subject.list("fieldSelector", selector).await),
            expected,
            "{selector}"
        );
    }
}

async fn odd_selectors_and_names_get_the_same_code(cluster: Cluster) {
    let config = Subject::new(
        &cluster,
        "v1 ConfigMap",
        "c",
        json!({ "metadata": { "labels": { "n": "5", "in": "" } } }),
    );
    config.create().await;
    for (parameter, selector, expected) in [
        ("labelSelector", "n=\u{a0}5", Err(400)),
        ("labelSelector", "\u{a0}n", Err(400)),
        ("labelSelector", "\tn = 5\n", Ok(1)),
        ("labelSelector", "in in (a,)", Ok(1)),
        ("labelSelector", "n in ()", Ok(0)),
        ("labelSelector", "n,", Err(400)),
        ("labelSelector", "n=5=5", Err(400)),
        ("fieldSelector", r"metadata.name=\c", Err(400)),
        ("fieldSelector", r"metadata.name=c\", Err(400)),
        ("fieldSelector", "metadata.name=c=d", Err(400)),
        ("fieldSelector", r"metadata.name!=c\=d", Ok(1)),
        ("fieldSelector", "metadata.name==c,", Ok(1)),
    ] {
        assert_eq!(
            count(&config.list(parameter, selector).await),
            expected,
            "{selector:?}"
        );
    }
    for (name, code) in [("a%25b", 400), ("%C2%A0", 404), ("A%20B", 404)] {
        assert_eq!(
            Subject::new(&cluster, "v1 ConfigMap", name, json!({}))
                .get()
                .await
                .code,
            code,
            "{name}"
        );
    }
}

/// The subject has two replicas, in `field` of its spec.
async fn check_scaling(subject: &Subject<'_>, field: &str, selector: Value) {
    subject.create().await;
    let scale = subject
        .call("GET", "/scale", raw::JSON, Value::Null)
        .await
        .body;
    assert_eq!(
        json!([
            scale["kind"],
            scale["spec"]["replicas"],
            scale["status"]["selector"]
        ]),
        json!(["Scale", 2, selector])
    );
    let wanting = |replicas: i32| {
        let mut scale = scale.clone();
        scale["spec"]["replicas"] = replicas.into();
        scale
    };
    assert_eq!(
        subject
            .call("PUT", "/scale", raw::JSON, wanting(3))
            .await
            .code,
        200
    );
    assert_eq!(
        subject
            .call("PUT", "/scale", raw::JSON, wanting(4))
            .await
            .code,
        409
    );
    for (replicas, code) in [(-1, 422), (5, 200)] {
        let patch = json!({ "spec": { "replicas": replicas } });
        assert_eq!(
            subject
                .call("PATCH", "/scale?fieldManager=hpa", raw::MERGE, patch)
                .await
                .code,
            code
        );
    }
    let live = subject.get().await.body;
    assert_eq!(
        [&live["spec"][field], &live["metadata"]["generation"]],
        [5, 3]
    );
    let conflict = subject
        .call(
            "PATCH",
            "?fieldManager=m",
            raw::APPLY,
            subject.object.clone(),
        )
        .await;
    assert!(
        conflict.body["message"]
            .to_string()
            .contains(r#"hpa\" with subresource \"scale"#),
        "{}",
        conflict.body
    );
}

async fn a_deployment_is_scaled_through_its_subresource(cluster: Cluster) {
    check_scaling(&deployment(&cluster), "replicas", json!("app=a")).await;
}

async fn a_crd_is_installed_scaled_and_removed_through_the_api(cluster: Cluster) {
    let mut crd = json!(gadget_crd());
    crd["metadata"]["name"] = "gadgets.scaled.example.com".into();
    crd["spec"]["group"] = "scaled.example.com".into();
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"] = json!({ "scale": { "specReplicasPath": ".spec.copies", "statusReplicasPath": ".status.copies" } });
    version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["copies"] =
        json!({ "type": "integer" });
    crd::install(
        cluster.clients.connection(),
        &serde_json::from_value(crd).unwrap(),
        IfExists::Replace,
    )
    .await
    .unwrap();

    let gadget = Subject::new(
        &cluster,
        "scaled.example.com/v1 Gadget",
        "g",
        json!({ "spec": { "copies": 2 } }),
    );
    check_scaling(&gadget, "copies", Value::Null).await;
    let url = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gadgets.scaled.example.com";
    assert_eq!(
        raw::call(&cluster.client, "DELETE", url, raw::JSON, &Value::Null)
            .await
            .code,
        200
    );
    eventually("the kind is not served", async || {
        gadget.list("limit", "1").await.code == 404
    })
    .await;
}

async fn aggregated_discovery_lists_kinds_and_subresources(cluster: Cluster) {
    let discovery = kube::Discovery::new(cluster.client)
        .run_aggregated()
        .await
        .unwrap();
    for (group, kind, expected) in [
        ("apps", "Deployment", "scale status"),
        ("", "Secret", ""),
        ("autoscaling.x-k8s.io", "ProvisioningRequest", "status"),
    ] {
        let (_, capabilities) = discovery
            .get(group)
            .unwrap()
            .recommended_kind(kind)
            .unwrap();
        let mut names: Vec<_> = capabilities
            .subresources
            .iter()
            .map(|(resource, _)| resource.plural.as_str())
            .collect();
        names.sort_unstable();
        assert_eq!(names.join(" "), expected);
        assert!(capabilities.supports_operation("watch"));
    }
}
