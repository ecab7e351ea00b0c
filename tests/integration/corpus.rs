//! Other projects' CRDs and objects, against the verdicts that kube-apiserver gave them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use provreq_api::validation::Validator;
use provreq_client::fake::FakeCluster;
use provreq_control_plane::User;
use provreq_schema::validation::{CrdValidator, FaultKind};
use serde_json::{Value, json};

use crate::support::{raw, root, shared};

/// One project's CRDs and recordings.
pub struct Project {
    folder: PathBuf,
    pub crds: Vec<Crd>,
}

impl Project {
    pub fn named(name: &str) -> Self {
        let folder = root().join("../shared/crd-corpus").join(name);
        let crds = serde_json::from_slice(&fs::read(folder.join("crds.json")).unwrap()).unwrap();
        Self { folder, crds }
    }

    fn all() -> Vec<Self> {
        let entries = fs::read_dir(root().join("../shared/crd-corpus"))
            .unwrap()
            .map(Result::unwrap);
        let folders = entries.filter(|entry| entry.path().is_dir());
        folders
            .map(|entry| Self::named(entry.file_name().to_str().unwrap()))
            .collect()
    }

    pub fn rows(&self, file: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.folder.join(file)).unwrap();
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The object's CRD and version.
    pub fn crd_of<'a>(&self, object: &'a Value) -> (&Crd, &'a str) {
        let (group, version) = object["apiVersion"]
            .as_str()
            .unwrap()
            .split_once('/')
            .unwrap();
        let is_its = |crd: &&Crd| crd.spec.group == group && object["kind"] == *crd.spec.names.kind;
        (self.crds.iter().find(is_its).unwrap(), version)
    }

    /// Where the recording sent the object.
    pub fn dry_run_url(&self, object: &Value) -> String {
        let (Crd { spec, .. }, version) = self.crd_of(object);
        let scope = if spec.scope == "Namespaced" {
            "namespaces/default/"
        } else {
            ""
        };
        format!(
            "/apis/{}/{version}/{scope}{}?dryRun=All&fieldValidation=Strict",
            spec.group, spec.names.plural
        )
    }

    fn fake(&self) -> kube::Client {
        let fake = FakeCluster::without_crds();
        for crd in &self.crds {
            fake.add_crd(crd).unwrap();
        }
        fake.client()
    }
}

/// The server stores an integer beyond its `int32` format, and we refuse it on purpose.
pub fn is_int32_difference(refusal: &impl ToString) -> bool {
    refusal.to_string().contains("must be a 32-bit integer")
}

/// An answer less what the recordings leave out.
fn comparable(mut object: Value, recorded: &Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        for field in [
            "uid",
            "creationTimestamp",
            "resourceVersion",
            "name",
            "generation",
            "managedFields",
        ] {
            if recorded["metadata"].get(field).is_none() {
                metadata.remove(field);
            }
        }
    }
    if let Some(Value::Array(entries)) = object["metadata"].get_mut("managedFields") {
        for entry in entries.iter_mut() {
            entry.as_object_mut().unwrap().remove("time");
        }
        entries.sort_by_key(Value::to_string);
    }
    object
}

fn is_as_recorded(answer: &Value, recorded: &Value) -> bool {
    comparable(answer.clone(), recorded) == comparable(recorded.clone(), recorded)
}

#[test]
#[ignore = "needs the corpus"]
fn the_validator_gives_each_recorded_verdict() {
    let mut judged = 0;
    let mut unsupported = BTreeSet::new();
    let mut disagreements = Vec::new();
    for project in Project::all() {
        let mut validators = BTreeMap::new();
        for case in &project.rows("cases.jsonl") {
            let (crd, version) = project.crd_of(&case["object"]);
            let validator = validators
                .entry((&crd.metadata.name, version.to_owned()))
                .or_insert_with(|| CrdValidator::new(crd, version).unwrap());
            judged += 1;
            match validator.create(case["object"].clone()) {
                Err(faults)
                    if faults
                        .iter()
                        .all(|fault| fault.kind == FaultKind::Unsupported) =>
                {
                    assert!(
                        project.folder.ends_with("probes"),
                        "{}: {faults}",
                        case["name"]
                    );
                    assert_ne!(
                        validator.unsupported(),
                        [],
                        "{} was not reported in advance",
                        case["name"]
                    );
                    unsupported.insert(faults[0].path.clone());
                }
                Err(faults) if is_int32_difference(&faults) => {}
                verdict if case["valid"] == verdict.is_ok() => {}
                verdict => disagreements.push(format!(
                    "{}: {:?}, not {}",
                    case["name"],
                    verdict.err(),
                    case["message"]
                )),
            }
        }
    }
    println!("{judged} cases; unsupported probes: {unsupported:?}");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert!(judged > 1000 && unsupported.len() <= 3);
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn the_fake_stores_what_the_server_stored() {
    let mut disagreements = Vec::new();
    for project in Project::all() {
        let client = project.fake();
        for case in project.rows("cases.jsonl") {
            let url = project.dry_run_url(&case["object"]);
            let answer = raw::call(&client, "POST", &url, raw::JSON, &case["object"]).await;
            let agrees = match answer.code {
                201 => is_as_recorded(&answer.body, &case["stored"]),
                _ => case["valid"] == false || is_int32_difference(&answer.body),
            };
            if !agrees {
                disagreements.push(format!("{}\n  fake: {}", case, answer.body));
            }
        }
    }
    assert!(
        disagreements.is_empty(),
        "{} disagree:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn the_fake_merges_and_tracks_fields_as_the_server_did() {
    let mut steps = 0;
    let mut disagreements = Vec::new();
    for project in Project::all() {
        let client = project.fake();
        for sequence in project.rows("applies.jsonl") {
            for step in sequence["steps"].as_array().unwrap() {
                let [method, url, content_type] =
                    ["method", "url", "type"].map(|field| step[field].as_str().unwrap());
                let answer = raw::call(&client, method, url, content_type, &step["body"]).await;
                if is_int32_difference(&answer.body) {
                    break;
                }
                steps += 1;
                if step["code"] != answer.code
                    || (answer.code < 300 && !is_as_recorded(&answer.body, &step["stored"]))
                {
                    let recorded = json!([step["code"], step["stored"], step["message"]]);
                    disagreements.push(format!(
                        "{} {url}\n  real: {recorded}\n  fake: {}",
                        sequence["name"], answer.body
                    ));
                    break;
                }
            }
        }
    }
    println!("{steps} steps");
    assert!(
        disagreements.is_empty(),
        "{} disagree:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    assert!(steps > 200);
}

#[tokio::test]
#[ignore = "needs the corpus and kube-apiserver"]
async fn our_crds_for_buffers_and_quotas_give_the_verdicts_of_upstreams() {
    let project = Project::named("autoscaler");
    let client = shared().client(User::Admin);
    let mut judged = Vec::new();
    for case in project.rows("cases.jsonl") {
        let object = &case["object"];
        let Some(validator) = Validator::for_object(object) else {
            continue;
        };
        let answer = raw::call(
            &client,
            "POST",
            &project.dry_run_url(object),
            raw::JSON,
            object,
        )
        .await;
        assert_eq!(
            case["valid"],
            answer.code == 201,
            "{}: {}",
            case["name"],
            answer.body
        );
        assert!(
            answer.code != 201 || is_as_recorded(&answer.body, &case["stored"]),
            "{}",
            case["name"]
        );
        match validator.create(object.clone()) {
            Err(faults) if is_int32_difference(&faults) => {}
            verdict => assert_eq!(
                case["valid"],
                verdict.is_ok(),
                "{}: {verdict:?}",
                case["name"]
            ),
        }
        judged.push(object["kind"].clone());
    }
    for kind in ["CapacityBuffer", "CapacityQuota"] {
        let count = judged.iter().filter(|found| *found == kind).count();
        println!("{count} cases of {kind}");
        assert!(count > 0);
    }
}
