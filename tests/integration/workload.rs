//! Reading, attaching and detaching workloads.

use std::fs;

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use provreq_api::{
    annotations::{CLASS_NAME, CONSUME_REQUEST},
    classes,
    kueue::v1beta2::ProvisioningRequestConfig,
    manifest,
};
use provreq_client::{
    fake::{Script, ScriptedAutoscaler},
    provision::ProvisionError,
};
use provreq_examples::sample;
use provreq_workload::{self as workload, PodUpdates, WorkloadError};
use serde_json::{Value, json};

use crate::support::{Cluster, PATIENCE, case};

on_both!(
    the_server_takes_the_templates_of_every_kind,
    a_stored_job_is_the_whole_description
);

fn all() -> Vec<Value> {
    let documents =
        manifest::read("workloads.yaml", &fs::read(case("workloads.yaml")).unwrap()).unwrap();
    documents
        .into_iter()
        .map(|document| document.into_value())
        .collect()
}

fn named(name: &str) -> Value {
    all()
        .into_iter()
        .find(|object| object["metadata"]["name"] == name)
        .unwrap()
}

fn config() -> ProvisioningRequestConfig {
    let updates =
        json!({ "nodeSelector": [{ "key": "pool", "valueFromProvisioningClassDetail": "Pool" }] });
    let mut config = ProvisioningRequestConfig::builder("c")
        .provisioning_class(classes::CHECK_CAPACITY)
        .build();
    config.spec.as_mut().unwrap().pod_set_updates = serde_json::from_value(updates).unwrap();
    config
}

/// For an attempt whose nodes are in this pool.
fn updates(object: &impl serde::Serialize, attempt: u32, pool: &str) -> PodUpdates {
    let plan = provreq_workload::plan(&config(), &workload::read(object).unwrap(), "", attempt)
        .unwrap()
        .unwrap();
    let mut request = plan.request.clone();
    request
        .status
        .get_or_insert_default()
        .provisioning_class_details = Some([("Pool".into(), pool.into())].into());
    plan.pod_updates(&request)
}

/// Whatever has containers, found without the library's help.
fn templates(value: &Value) -> Vec<&Value> {
    match value {
        _ if value["spec"]["containers"].is_array() => vec![value],
        Value::Object(map) => map.values().flat_map(templates).collect(),
        Value::Array(items) => items.iter().flat_map(templates).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn each_kind_has_the_pod_sets_that_kueue_gives_it() {
    for object in all() {
        let read = workload::read(&object).unwrap();
        let sets: Vec<_> = read
            .pod_sets
            .iter()
            .map(|set| format!("{}={}", set.name, set.count))
            .collect();
        assert_eq!(
            sets.join(" "),
            read.annotations["pod-sets"],
            "{}",
            read.name
        );
    }
}

#[test]
fn the_containers_that_kuberay_adds_are_counted() {
    for (name, set, expected) in [
        ("ray", 0, json!([["head", null], ["autoscaler", "500m"]])),
        (
            "ray-sidecar",
            0,
            json!([
                ["head", null],
                ["autoscaler", "2"],
                ["ray-job-submitter", "500m"]
            ]),
        ),
        (
            "ray-default-submitter",
            2,
            json!([["ray-job-submitter", "500m"]]),
        ),
        ("ray-own-submitter", 1, json!([["submit", null]])),
    ] {
        let template = json!(workload::read(&named(name)).unwrap().pod_sets[set].template);
        let containers = template["spec"]["containers"].as_array().unwrap().iter();
        let found = containers.map(|it| json!([it["name"], it["resources"]["requests"]["cpu"]]));
        assert_eq!(found.collect::<Value>(), expected, "{name}");
    }
}

#[test]
fn parameters_are_read_from_where_kueue_reads_them() {
    for (name, seconds) in [("few-completions", "7200"), ("serve", "3600")] {
        let plan = provreq_workload::plan(&config(), &workload::read(&named(name)).unwrap(), "", 1)
            .unwrap()
            .unwrap();
        assert_eq!(
            plan.request.parameter("maxRunDurationSeconds"),
            Some(seconds)
        );
    }
}

#[test]
fn attaching_reaches_every_template_with_pods_and_detaching_undoes_it() {
    for written in all() {
        let read = workload::read(&written).unwrap();
        let mut object = written.clone();
        for attempt in [1, 2] {
            workload::attach(&mut object, &[updates(&written, attempt, "gpus")]).unwrap();
            let is_attached = |template: &&Value| {
                let annotations = &template["metadata"]["annotations"];
                annotations[CONSUME_REQUEST] == format!("{}-{attempt}", read.name)
                    && annotations[CLASS_NAME] == classes::CHECK_CAPACITY
                    && template["spec"]["nodeSelector"]["pool"] == "gpus"
            };
            let with_pods = read.pod_sets.iter().filter(|set| set.count > 0).count();
            assert_eq!(
                templates(&object).into_iter().filter(is_attached).count(),
                with_pods,
                "{object}"
            );
            assert_eq!(workload::read(&object).unwrap(), read);
        }
        for _ in 0..2 {
            workload::detach(&mut object).unwrap();
            assert_eq!(object, written);
        }
    }
}

#[test]
fn detaching_keeps_what_others_have_changed_since() {
    let mut job = named("bare");
    workload::attach(&mut job, &[updates(&named("bare"), 1, "gpus")]).unwrap();
    let edit = |job: &mut Value| {
        let template = &mut job["spec"]["template"];
        template["metadata"]["labels"] = json!({ "team": "vision" });
        template["spec"]["nodeSelector"]["pool"] = "chosen-by-hand".into();
    };
    edit(&mut job);
    workload::detach(&mut job).unwrap();
    let mut expected = named("bare");
    edit(&mut expected);
    assert_eq!(job, expected);
}

#[test]
fn a_typed_object_works_as_its_json_does() {
    let written = sample::job("ml", "train", 8, sample::pod_template());
    let mut job = written.clone();
    workload::attach(&mut job, &[updates(&written, 1, "gpus")]).unwrap();
    assert_eq!(
        provreq_api::annotations::request(&job.spec.as_ref().unwrap().template),
        Some("train-1")
    );
    workload::detach(&mut job).unwrap();
    assert_eq!(job, written);
}

#[test]
fn a_conflict_in_one_template_changes_none() {
    let mut written = named("mpi");
    written["spec"]["mpiReplicaSpecs"]["Worker"]["template"]["spec"]["nodeSelector"] =
        json!({ "pool": "other" });
    let mut object = written.clone();
    let result = workload::attach(&mut object, &[updates(&written, 1, "gpus")]);
    assert!(
        matches!(result, Err(WorkloadError::Attach(_))),
        "{result:?}"
    );
    assert_eq!(object, written);
}

#[test]
fn an_error_names_the_kind_or_the_field() {
    for (name, pointer, value, words) in [
        (
            "bare",
            "/kind",
            json!("Batch"),
            r#""Batch" of "batch/v1" is not a known kind"#,
        ),
        (
            "bare",
            "/apiVersion",
            json!("batch.example.com/v1alpha1"),
            "use one of Pod, Job.batch, Deployment.apps",
        ),
        ("bare", "/kind", json!(null), "kind is missing"),
        ("bare", "", json!([]), "apiVersion is missing"),
        (
            "bare",
            "/spec/template",
            json!(null),
            "spec.template is missing",
        ),
        (
            "bare",
            "/spec/template/spec/containers",
            json!([]),
            "spec.template.spec.containers is missing or empty",
        ),
        (
            "bare",
            "/spec/template/spec/containers/0/name",
            json!(1),
            r#"spec.template.spec cannot be read at "containers[0].name""#,
        ),
        (
            "bare",
            "/spec/completions",
            json!(-1),
            "spec.completions is negative",
        ),
        (
            "bare",
            "/spec/completions",
            json!("5"),
            "spec.completions cannot be read: invalid type: string",
        ),
        (
            "serve",
            "/spec/template/metadata",
            json!("text"),
            "spec.template.metadata is not an object",
        ),
        (
            "serve",
            "/spec/template/metadata/annotations",
            json!({ "inject": false }),
            r#"annotations cannot be read at "inject""#,
        ),
        (
            "serve",
            "/spec/template/metadata/annotations",
            json!({ "provreq/attached": "?" }),
            "provreq/attached that was edited",
        ),
        (
            "slices",
            "/spec/replicatedJobs",
            json!({}),
            "spec.replicatedJobs is not a list",
        ),
        (
            "slices",
            "/spec/replicatedJobs/1/name",
            json!(null),
            "spec.replicatedJobs[1].name is missing",
        ),
        (
            "slices",
            "/spec/replicatedJobs/1/replicas",
            json!(i32::MAX),
            "replicatedJobs[1].replicas comes to more than",
        ),
        (
            "ray-http",
            "/spec",
            json!({ "clusterSelector": { "ray.io/cluster": "c" } }),
            "a cluster that it selects",
        ),
        (
            "torch",
            "/spec/pytorchReplicaSpecs",
            json!({ "Chief": {} }),
            r#"the role "Chief", which is not Master or Worker"#,
        ),
    ] {
        let mut object = named(name);
        *object.pointer_mut(pointer).unwrap() = value;
        let error = workload::read(&object).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn no_wrong_value_anywhere_causes_a_panic_or_half_an_edit() {
    fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
        found.push(at.into());
        for (key, child) in value.as_object().into_iter().flatten() {
            pointers(child, &format!("{at}/{}", key.replace('/', "~1")), found);
        }
        for (index, child) in value.as_array().into_iter().flatten().enumerate() {
            pointers(child, &format!("{at}/{index}"), found);
        }
    }
    for written in all() {
        let updates = updates(&written, 1, "gpus");
        let mut places = Vec::new();
        pointers(&written, "", &mut places);
        for place in &places {
            for wrong in [
                json!(null),
                json!("text"),
                json!(-1),
                json!([]),
                json!({}),
                json!([null]),
            ] {
                let mut spoilt = written.clone();
                *spoilt.pointer_mut(place).unwrap() = wrong;
                let mut object = spoilt.clone();
                let read = workload::read(&object);
                if workload::attach(&mut object, std::slice::from_ref(&updates)).is_ok() {
                    assert_eq!(workload::read(&object), read, "{spoilt}");
                    workload::detach(&mut object).unwrap();
                }
                assert_eq!(object, spoilt);
            }
        }
    }
}

async fn the_server_takes_the_templates_of_every_kind(cluster: Cluster) {
    for object in all() {
        let read = workload::read(&object).unwrap();
        let provision = cluster
            .clients
            .provision(&cluster.namespace, &read.name)
            .config(&config());
        let request = provision.workload(&object).submit().await.unwrap().unwrap();
        let counts = match read.annotations.get("real-counts") {
            Some(real) => real
                .split(' ')
                .map(|count| count.parse().unwrap())
                .collect(),
            None => Vec::from_iter(
                read.pod_sets
                    .iter()
                    .map(|set| set.count)
                    .filter(|count| *count > 0),
            ),
        };
        assert!(
            request.spec.pod_sets.iter().map(|set| set.count).eq(counts),
            "{}",
            read.name
        );
        assert!(request.owner_references().is_empty());
    }
}

async fn a_stored_job_is_the_whole_description(cluster: Cluster) {
    let jobs = cluster
        .clients
        .connection()
        .namespaced::<Job>(&cluster.namespace);
    let mut job: Job = serde_json::from_value(named("few-completions")).unwrap();
    job.annotations_mut()
        .insert("provreq.kueue.x-k8s.io/team".into(), "theirs".into());
    job.spec.as_mut().unwrap().suspend = Some(true);
    let written = jobs.create(&Default::default(), &job).await.unwrap();
    let provision = |job: &Job| {
        cluster
            .clients
            .provision(&cluster.namespace, "p")
            .config(&config())
            .parameter("team", "ours")
            .workload(job)
    };
    let request = provision(&written).submit().await.unwrap().unwrap();
    assert_eq!(
        json!(request.spec.parameters),
        json!({ "maxRunDurationSeconds": "7200", "team": "ours" })
    );
    assert_eq!(
        Some(&request.owner_references()[0].uid),
        written.uid().as_ref()
    );

    let script = Script::new().detail("Pool", "gpus").provision();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(script));
    let capacity = provision(&written).wait(PATIENCE).await.unwrap();
    let name = written.name_any();
    let attached = jobs
        .modify(&name, |job| capacity.attach_workload(job).unwrap())
        .await
        .unwrap();
    assert_eq!(
        json!(attached)["spec"]["template"]["spec"]["nodeSelector"],
        json!({ "pool": "gpus" })
    );
    let again = provision(&attached).wait(PATIENCE).await.unwrap();
    assert_eq!(again.request().unwrap().uid(), request.uid());
    assert_eq!(
        jobs.modify(&name, |job| workload::detach(job).unwrap())
            .await
            .unwrap()
            .spec,
        written.spec
    );
}

#[tokio::test]
async fn a_workload_that_cannot_be_used_is_an_error_and_still_spares_what_another_owns() {
    let cluster = Cluster::fake();
    let provision = |uid: &str, kind: &str, namespace: &str| {
        let mut object = named("bare");
        object["kind"] = kind.into();
        object["metadata"]["uid"] = uid.into();
        object["metadata"]["namespace"] = namespace.into();
        cluster
            .clients
            .provision("ml", "p")
            .config(&config())
            .workload(&object)
    };
    assert!(matches!(
        provision("", "Job", "lab").submit().await,
        Err(ProvisionError::WorkloadElsewhere(_))
    ));
    assert!(matches!(
        provision("", "Odd", "ml").submit().await,
        Err(ProvisionError::Workload(_))
    ));

    let mut owner = sample::job("ml", "owner", 1, sample::pod_template());
    owner = cluster
        .clients
        .connection()
        .namespaced("ml")
        .create(&Default::default(), &owner)
        .await
        .unwrap();
    let request = provision("", "Job", "ml")
        .owner(&owner)
        .submit()
        .await
        .unwrap();
    provision("another", "Odd", "ml").release().await.unwrap();
    assert_eq!(cluster.requests().get_opt("p-1").await.unwrap(), request);
}
