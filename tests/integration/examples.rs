//! The examples, run as programs.

use std::{
    fs,
    process::{Child, Stdio},
};

use k8s_openapi::api::batch::v1::Job;
use kube::{Api, config::Kubeconfig};
use provreq_api::{classes, manifest};
use provreq_client::fake::{Script, ScriptedAutoscaler};
use provreq_control_plane::User;
use provreq_examples::{job_controller::opt_in, sample};
use serde_json::json;

use crate::support::{
    Plane, case, case_rows, eventually,
    program::{example, run},
    root, shared,
};

#[test]
fn validate_gives_each_recorded_manifest_its_stated_findings() {
    let files: Vec<_> = fs::read_dir(case("manifests"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(files.len(), 11);
    for file in files {
        let expectation = fs::read_to_string(&file)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .to_owned();
        let found = run(example("validate").arg(&file), "");
        let mut expected: Vec<_> = expectation
            .split("warning ")
            .skip(1)
            .map(|code| code.trim_end_matches([',', ' ']))
            .collect();
        let mut codes: Vec<_> = found
            .stderr
            .split("warning[")
            .skip(1)
            .map(|rest| rest.split(']').next().unwrap())
            .collect();
        expected.sort();
        codes.sort();
        assert_eq!(codes, expected, "{file:?}");
        let error = expectation
            .split_once("error at ")
            .map(|(_, rest)| rest.split(' ').next().unwrap());
        assert_eq!(found.code, i32::from(error.is_some()), "{file:?}");
        assert!(
            error.is_none_or(|path| found
                .stderr
                .contains(&format!(".yaml:10: error[wrong-type]: {path}: "))),
            "{}",
            found.stderr
        );
        assert_eq!(
            run(example("validate --deny-warnings").arg(&file), "").code,
            i32::from(error.is_some() || !codes.is_empty())
        );
    }
}

#[test]
fn validate_prints_the_valid_objects_and_tells_its_failures_apart() {
    let rows = case_rows("validation.jsonl");
    let found = run(
        &mut example("validate --print -"),
        rows.iter()
            .map(|row| format!("{}\n", row["object"]))
            .collect::<String>(),
    );
    let expected: Vec<_> = rows
        .iter()
        .filter(|row| row["valid"] == true)
        .map(|row| row["storedSpec"].clone())
        .collect();
    assert_eq!(
        (
            found.code,
            found
                .lines()
                .iter()
                .map(|object| object["spec"].clone())
                .collect::<Vec<_>>()
        ),
        (1, expected)
    );
    for (line, stdin, code) in [
        ("validate -", "a: [", 1),
        ("validate -", "", 0),
        ("validate absent.yaml", "", 2),
        ("validate tests", "", 2),
        ("validate", "", 2),
    ] {
        assert_eq!(run(&mut example(line), stdin).code, code, "{line}");
    }
}

#[test]
fn convert_changes_only_the_version_of_our_kinds() {
    let original = fs::read(case("manifests/clean.yaml")).unwrap();
    let older = run(&mut example("convert --to v1beta1 -"), &original);
    let mut expected = run(&mut example("convert -"), &older.stdout).objects();
    assert!(
        expected.iter().eq(manifest::read("f", &original)
            .unwrap()
            .iter()
            .map(|document| document.value()))
    );
    expected[1]["apiVersion"] = "autoscaling.x-k8s.io/v1beta1".into();
    assert_eq!(older.objects(), expected);
    let refused = ["v1beta2", "v9"].map(|version| {
        run(
            &mut example(&format!("convert --to {version} -")),
            &original,
        )
    });
    assert_eq!(
        refused.map(|run| (run.code, run.stdout)),
        [(1, String::new()), (2, String::new())]
    );
}

#[test]
fn plan_prints_the_templates_and_then_the_request() {
    for row in case_rows("kueue-plan.jsonl") {
        let line = format!(
            "plan --check {} --attempt {}",
            row["check"].as_str().unwrap(),
            row["attempt"]
        );
        let input = format!("{}{}", row["workload"], row["config"]);
        let found = run(&mut example(&format!("{line} --output json -")), &input);
        let templates = row["expect"]["podSets"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|set| &set["templateName"]);
        assert!(
            found
                .lines()
                .iter()
                .map(|object| &object["metadata"]["name"])
                .eq(templates.chain(row["expect"].get("requestName")))
        );
        assert_eq!(
            found.stderr.contains("No request is needed"),
            row["expect"].is_null()
        );
        assert_eq!(
            run(&mut example(&format!("{line} -")), &input).objects(),
            found.lines()
        );
    }
    let sample = run(&mut example("plan examples/workload.yaml"), "");
    assert_eq!((sample.objects().len(), sample.stderr.as_str()), (2, ""));
    let typo = fs::read_to_string(root().join("examples/workload.yaml"))
        .unwrap()
        .replace("limits:", "limit:");
    assert!(
        run(&mut example("plan -"), typo)
            .stderr
            .contains("resources.limit: unknown field")
    );
    assert!(
        run(&mut example("plan -"), "")
            .stderr
            .contains("exactly one ProvisioningRequestConfig")
    );
}

#[test]
fn examples_use_the_fake_by_default_and_say_so() {
    let [provision, controller, explain, watch, topo, spare] = [
        "provision",
        "controller",
        "explain",
        "watch --once",
        "topo",
        "spare",
    ]
    .map(|line| {
        let found = run(&mut example(line), "");
        assert!(
            found.code == 0 && found.stderr.contains("fake cluster"),
            "{line}: {}",
            found.stderr
        );
        found
    });
    assert!(provision.stderr.contains("train-llm-1: Failed"));
    for started in [&provision, &controller] {
        let job = &started.objects()[0];
        assert_ne!(job["spec"]["suspend"], true);
        let stage = job["metadata"]["annotations"]["provreq/stage"].as_str();
        assert!(stage.unwrap().starts_with("starting"));
    }
    assert!(explain.stdout.contains("is retired"));
    assert_eq!(watch.stdout, "2\n");
    assert!(
        spare
            .stdout
            .starts_with("The buffer is for 2 pods of nvidia.com/gpu=1, and is Unnoticed")
    );
    assert!(
        topo.stdout.contains("was refused")
            && topo.stdout.contains("= two shards")
            && !topo.stdout.contains("three")
    );
}

#[test]
fn explain_reads_a_dump() {
    let dump = run(
        example("explain --file").arg(case("manifests/queued-dump.yaml")),
        "",
    );
    assert!(
        dump.stdout.starts_with("ml/train has been BookingExpired")
            && dump.stdout.contains("2026-03-02T09:51:00Z"),
        "{}",
        dump.stdout
    );
    let dangling = run(
        example("explain --file").arg(case("manifests/dangling-template.yaml")),
        "",
    );
    assert!(
        dangling
            .stdout
            .contains("PodTemplate \"worker\" does not exist"),
        "{}",
        dangling.stdout
    );
    let by_provision = run(
        example("explain train --file").arg(case("format-1/second-attempt.yaml")),
        "",
    );
    assert!(
        by_provision.stdout.contains("/train-2 "),
        "{}",
        by_provision.stderr
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kube-apiserver"]
async fn examples_use_a_cluster_when_asked() {
    let cluster = shared().cluster().await;
    // No pod is made here, so the Job is handed over when its booking ends.
    let booked = Script::new().provision();
    let brief = booked
        .clone()
        .wait(std::time::Duration::from_secs(3))
        .expire_booking();
    let _autoscaler = cluster.autoscale(ScriptedAutoscaler::new(brief).then(booked));
    let on_cluster = |line: &str| {
        let found = run(
            example(line)
                .arg("--cluster")
                .env("KUBECONFIG", shared().kubeconfig(User::Admin)),
            "",
        );
        assert!(
            found.code == 0 && found.stderr.contains("Using the cluster"),
            "{line}: {}",
            found.stderr
        );
        found
    };
    on_cluster(&format!("provision -n {} --timeout 60", cluster.namespace));
    let job = cluster.jobs().get("train-llm").await.unwrap();
    assert_eq!(job.spec.unwrap().parallelism, Some(8));
    let provision = cluster.clients.provision(&cluster.namespace, "other");
    provision
        .pod_set("main", 1, sample::pod_template())
        .wait(crate::support::PATIENCE)
        .await
        .unwrap();
    assert!(
        on_cluster(&format!("explain -n {}", cluster.namespace))
            .stdout
            .contains("the capacity is booked")
    );
    assert!(
        on_cluster("watch --once")
            .stdout
            .trim()
            .parse::<usize>()
            .unwrap()
            >= 1
    );
    assert!(
        on_cluster(&format!("spare -n {} --pods 3", cluster.namespace))
            .stdout
            .contains("for 3 pods")
    );
    assert!(on_cluster("topo").stdout.contains("= two shards"));
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Its ClusterRoles would reach other tests, so this has its own plane.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kube-apiserver"]
async fn the_controller_serves_one_namespace_or_several_or_all_as_its_service_account() {
    let plane = Plane::with_crds();
    let kubectl = |line: &str| plane.kubectl(&line.split(' ').collect::<Vec<_>>(), "");
    for namespace in ["ml", "vision", "other"] {
        kubectl(&format!("create namespace {namespace}")).unwrap();
    }
    kubectl("label namespace ml pod-security.kubernetes.io/warn=restricted").unwrap();
    plane
        .kubectl(
            &["create", "--warnings-as-errors", "-f", "-"],
            include_str!("../../examples/controller.yaml"),
        )
        .unwrap();
    let mut config = json!(Kubeconfig::read_from(plane.kubeconfig(User::Admin)).unwrap());
    config["users"][0]["user"] =
        json!({ "token": kubectl("create token job-controller -n ml").unwrap().trim() });
    config["contexts"][0]["context"]["namespace"] = "ml".into();
    let kubeconfig = plane.dir().join("controller");
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let controller = |flags| {
        let mut command = example(&format!("controller --cluster {flags}"));
        command.env("KUBECONFIG", &kubeconfig);
        command
    };
    for flags in ["-n ml -n vision", "-A"] {
        let refused = run(&mut controller(flags), "");
        assert!(
            refused.code == 1 && refused.stderr.contains("forbidden to list"),
            "{}",
            refused.stderr
        );
    }

    let _autoscaler =
        ScriptedAutoscaler::new(Script::new().provision()).spawn(plane.client(User::Admin));
    for (round, (binding, flags, namespaces)) in [
        (None, "", &["ml"][..]),
        (
            Some("rolebinding it -n vision"),
            "-n ml -n vision -n ml",
            &["ml", "vision"],
        ),
        (Some("clusterrolebinding it"), "-A", &["ml", "other"]),
    ]
    .into_iter()
    .enumerate()
    {
        if let Some(binding) = binding {
            kubectl(&format!(
                "create {binding} --clusterrole=job-controller --serviceaccount=ml:job-controller"
            ))
            .unwrap();
            let question = format!(
                "auth can-i list jobs -n {} --as=system:serviceaccount:ml:job-controller",
                namespaces[1]
            );
            eventually("the binding holds", async || kubectl(&question).is_ok()).await;
        }
        let log = plane.dir().join("controller.log");
        let _running = Running(
            controller(flags)
                .stdout(Stdio::null())
                .stderr(fs::File::create(&log).unwrap())
                .spawn()
                .unwrap(),
        );
        let name = format!("train-{round}");
        for namespace in namespaces {
            let jobs = Api::<Job>::namespaced(plane.client(User::Admin), namespace);
            let job = opt_in(
                sample::job(namespace, &name, 8, sample::pod_template()),
                classes::CHECK_CAPACITY,
            );
            jobs.create(&Default::default(), &job).await.unwrap();
            let list_events =
                format!("get events -n {namespace} --field-selector=involvedObject.name={name}");
            eventually("the Job runs", async || {
                kubectl(&list_events).unwrap().contains("CapacityBooked")
            })
            .await;
            assert_eq!(
                jobs.get(&name).await.unwrap().spec.unwrap().suspend,
                Some(false)
            );
        }
        let log = fs::read_to_string(log).unwrap();
        assert!(!log.contains("forbidden"), "{log}");
    }
}
