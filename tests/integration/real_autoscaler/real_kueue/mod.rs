//! Queued Jobs, beside a real Kueue too.

mod advice;
mod checks;
mod queue;

use std::{
    env, fs,
    path::PathBuf,
    sync::LazyLock,
    time::{Duration, Instant},
};

use k8s_openapi::{
    ByteString,
    api::{batch::v1::Job, events::v1::Event},
};
use kube::ResourceExt;
use provreq_api::{classes, kueue::QUEUE_LABEL, manifest};
use provreq_client::provision::ProvisionError;
use provreq_control_plane::{ControlPlane, KUEUE_MANIFESTS_VARIABLE, User};
use serde_json::{Value, json};

use self::queue::Queue;
use super::world::{self, Boot, JOB, World};
use crate::support::{
    PATIENCE, Plane,
    program::{Run, plugin, run},
    root,
    running::{Running, allow_running},
};

const WEBHOOKS_FOR: [&str; 6] = [
    "jobs",
    "pods",
    "deployments",
    "workloads",
    "clusterqueues",
    "resourceflavors",
];
const CONVERTED: [&str; 5] = [
    "Workload",
    "LocalQueue",
    "ClusterQueue",
    "Cohort",
    "MultiKueueCluster",
];

fn plane() -> &'static Plane {
    static PLANE: LazyLock<Plane> = LazyLock::new(|| plane_with(""));
    &PLANE
}

/// `settings` are more lines for Kueue's configuration.
fn plane_with(settings: &str) -> Plane {
    let mut plane = Plane::with_crds();
    provreq_control_plane::start_kueue(&mut plane, settings, install).unwrap();
    world::with_groups(plane)
}

fn install(plane: &ControlPlane, url: &str, authority: &[u8]) -> anyhow::Result<()> {
    let folder = PathBuf::from(env::var(KUEUE_MANIFESTS_VARIABLE)?);
    let mut files = vec![folder.join("webhook/manifests.yaml")];
    files.extend(
        fs::read_dir(folder.join("crd/bases"))?
            .flatten()
            .map(|entry| entry.path()),
    );
    let at = |path: &str| json!({ "url": format!("{url}{path}"), "caBundle": ByteString(authority.into()) });
    for file in files {
        for document in manifest::read("Kueue's manifests", &fs::read(file)?)? {
            let mut object = document.into_value();
            if let Some(Value::Array(webhooks)) = object.get_mut("webhooks") {
                webhooks.retain(|it| {
                    WEBHOOKS_FOR
                        .iter()
                        .any(|plural| it["rules"][0]["resources"][0] == *plural)
                });
                for webhook in webhooks {
                    webhook["clientConfig"] =
                        at(webhook["clientConfig"]["service"]["path"].as_str().unwrap());
                }
                object["metadata"]["name"] =
                    format!("kueue-{}", object["metadata"]["name"].as_str().unwrap()).into();
            } else if CONVERTED
                .iter()
                .any(|kind| object["spec"]["names"]["kind"] == *kind)
            {
                let webhook =
                    json!({ "conversionReviewVersions": ["v1"], "clientConfig": at("/convert") });
                object["spec"]["conversion"] = json!({ "strategy": "Webhook", "webhook": webhook });
            }
            plane.kubectl(
                &["apply", "--server-side", "--force-conflicts", "-f", "-"],
                object.to_string(),
            )?;
        }
    }
    Ok(())
}

fn queue(world: &World, config: Value) -> Vec<Value> {
    Queue::new(world).with_check(config).create(world)
}

fn atomic() -> Value {
    json!({ "provisioningClassName": classes::BEST_EFFORT_ATOMIC_SCALE_UP })
}

/// Its pods need a node each, and only the flavor says of which group.
fn queued(world: &World, pods: i32) -> Job {
    let mut job = world.job(pods, Some("3"));
    job.labels_mut()
        .insert(QUEUE_LABEL.into(), world.group.clone());
    job.spec
        .as_mut()
        .unwrap()
        .template
        .spec
        .as_mut()
        .unwrap()
        .node_selector = None;
    job
}

async fn provreq(world: &World, user: User, arguments: &str, input: String) -> Run {
    let mut command = plugin(&format!("{arguments} -n {}", world.cluster.namespace));
    command.env("KUBECONFIG", world.plane.kubeconfig(user));
    tokio::task::spawn_blocking(move || run(&mut command, input))
        .await
        .unwrap()
}

async fn until_it_leads_with(world: &World, user: User, cause: &str) -> Value {
    until_explained(world, user, "job/train", |finding| {
        finding["cause"] == cause
    })
    .await
}

/// The first report whose first finding is as wanted.
async fn until_explained(
    world: &World,
    user: User,
    subject: &str,
    is_wanted: impl Fn(&Value) -> bool,
) -> Value {
    let started = Instant::now();
    loop {
        let explained = provreq(
            world,
            user,
            &format!("explain {subject} -o json"),
            String::new(),
        )
        .await;
        let report = explained.lines().pop().unwrap_or_default();
        if is_wanted(&report["findings"][0]) {
            return report;
        }
        assert!(
            started.elapsed() < PATIENCE,
            "{report:#}{}",
            explained.stderr
        );
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn kubectl(world: &World, line: &str) -> String {
    let words: Vec<_> = line
        .split(' ')
        .chain(["-n", &world.cluster.namespace])
        .collect();
    world.plane.kubectl(&words, "").unwrap()
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn wait_goes_from_apply_to_running_through_a_failed_attempt() {
    let world = World::on(plane(), Boot::Succeeds).await;
    let retries = json!({ "backoffLimitCount": 3, "backoffBaseSeconds": 10 });
    queue(
        &world,
        json!({ "provisioningClassName": classes::CHECK_CAPACITY, "parameters": { "noRetry": "true" }, "retryStrategy": retries }),
    );
    world.create(json!(queued(&world, 2)));
    let add_nodes = async {
        until_it_leads_with(&world, User::Admin, "retry-backoff").await;
        let room = world
            .cluster
            .clients
            .provision(&world.cluster.namespace, "room");
        let room = room.workload(&world.gang("room", 2));
        room.wait(PATIENCE).await.unwrap().release().await.unwrap();
    };
    let (waited, ()) = tokio::join!(
        provreq(
            &world,
            User::Admin,
            "wait job/train --for=running --timeout 3m",
            String::new()
        ),
        add_nodes
    );
    println!("{}{}", waited.stderr, waited.stdout);
    assert!(
        waited.code == 0 && waited.stderr.contains("between two attempts"),
        "{}",
        waited.stderr
    );
    assert!(
        world
            .job_pods()
            .await
            .iter()
            .filter(|pod| world::phase(pod) == Some("Running"))
            .count()
            == 2
    );
    assert_eq!(
        provreq(
            &world,
            User::Admin,
            "wait job/train --timeout 0",
            String::new()
        )
        .await
        .code,
        0
    );
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn wait_ends_when_kueue_gives_up_and_the_manuals_dump_says_the_same() {
    let world = World::on(plane(), Boot::Succeeds).await;
    let retries = json!({ "backoffLimitCount": 1, "backoffBaseSeconds": 1 });
    queue(
        &world,
        json!({ "provisioningClassName": classes::CHECK_CAPACITY, "parameters": { "noRetry": "true" }, "retryStrategy": retries }),
    );
    world.create(json!(queued(&world, 2)));
    let waited = provreq(
        &world,
        User::Admin,
        "wait job/train --timeout 3m",
        String::new(),
    )
    .await;
    assert!(
        waited.code == 1 && waited.stderr.contains("nothing will try again"),
        "{}",
        waited.stderr
    );
    let hold = until_it_leads_with(&world, User::Admin, "retries-exhausted").await["hold"].take();

    let manual = fs::read_to_string(root().join("docs/kubectl.md")).unwrap();
    let line = manual
        .lines()
        .find(|line| line.starts_with("kubectl get") && line.contains("workloads"))
        .unwrap();
    let dump = kubectl(
        &world,
        line.strip_prefix("kubectl ")
            .unwrap()
            .split(" >")
            .next()
            .unwrap(),
    );
    let by_name = format!(
        "explain workload/{} -o json",
        hold["workload"].as_str().unwrap()
    );
    for (arguments, input) in [
        ("explain job/train -o json -f -", dump),
        (&by_name, String::new()),
    ] {
        assert_eq!(
            provreq(&world, User::Admin, arguments, input).await.lines()[0]["hold"]["cause"],
            hold["cause"]
        );
    }
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn plan_gives_what_kueue_makes() {
    let world = World::on(plane(), Boot::Succeeds).await;
    let set_up: String = queue(&world, atomic())
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect();
    let mut job = queued(&world, 3);
    job.annotations_mut()
        .insert("provreq.kueue.x-k8s.io/team".into(), "vision".into());
    world.create(json!(job));
    let request = world.bookings(1).await.remove(0);
    let template = world
        .cluster
        .templates()
        .get(request.template_names().next().unwrap())
        .await
        .unwrap();

    let workload = kubectl(&world, "get workloads -o yaml");
    let of_workload = provreq(
        &world,
        User::Admin,
        "plan -f -",
        format!("{set_up}---\n{workload}"),
    )
    .await
    .objects();
    assert_eq!(
        (&of_workload[0]["template"], &of_workload[1]["spec"]),
        (&json!(template.template), &json!(request.spec))
    );
    assert_eq!(of_workload[1]["metadata"]["name"], request.name_any());

    // From the manifest, the names and the server's defaults cannot be known.
    let of_job = provreq(
        &world,
        User::Admin,
        "plan -f -",
        format!("{set_up}---\n{}", json!(job)),
    )
    .await
    .objects();
    let essence = |planned: &[Value]| {
        let (pod, spec) = (&planned[0]["template"]["spec"], &planned[1]["spec"]);
        json!([
            pod["nodeSelector"],
            pod["containers"][0]["resources"],
            spec["podSets"][0]["count"],
            spec["parameters"],
            spec["provisioningClassName"]
        ])
    };
    assert_eq!(essence(&of_job), essence(&of_workload));
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn a_namespaces_user_learns_the_cause_and_what_would_say_more() {
    let world = World::on(plane(), Boot::Succeeds).await;
    queue(&world, atomic());
    world.create(json!(queued(&world, 5)));
    kubectl(
        &world,
        "create role reader --verb=get,list,watch --resource=jobs,pods,events,podtemplates,provisioningrequests,workloads,localqueues",
    );
    kubectl(
        &world,
        "create rolebinding reader --role=reader --user=restricted",
    );
    let report = until_it_leads_with(&world, User::Restricted, "exceeds-quota").await;
    assert_eq!(report["hold"]["name"], world.group);
    assert_eq!(
        report["unread"],
        json!(["clusterqueues (forbidden)", "admissionchecks (forbidden)"])
    );

    kubectl(
        &world,
        &format!(
            r#"patch clusterqueue {} --type=merge --patch={{"spec":{{"stopPolicy":"Hold"}}}}"#,
            world.group
        ),
    );
    assert_eq!(
        until_it_leads_with(&world, User::Admin, "queue-stopped").await["unread"],
        json!([])
    );
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn kueues_stock_role_is_told_all_but_what_requests_would_say() {
    let world = World::on(plane(), Boot::Succeeds).await;
    queue(
        &world,
        json!({ "provisioningClassName": classes::CHECK_CAPACITY }),
    );
    world.create(json!(queued(&world, 2)));
    let mut large = queued(&world, 5);
    large.metadata.name = Some("large".into());
    world.create(json!(large));
    kubectl(
        &world,
        "create role user --verb=get,list,watch --resource=jobs,workloads,localqueues",
    );
    kubectl(
        &world,
        "create rolebinding user --role=user --user=restricted",
    );

    let report = until_it_leads_with(&world, User::Restricted, "no-capacity").await;
    assert_eq!(report["unread"][0], "provisioningrequests (forbidden)");
    for (user, arguments, cause) in [
        (User::Restricted, "explain jobs", "no-capacity"),
        (User::Admin, "explain jobs -A", "too-few-nodes"),
    ] {
        let listed = provreq(&world, user, arguments, String::new()).await.stdout;
        let is_own = |line: &&str| {
            matches!(user, User::Restricted)
                || line.starts_with(&format!("{} ", world.cluster.namespace))
        };
        let own: Vec<_> = listed
            .lines()
            .filter(is_own)
            .filter(|line| line.contains("job/"))
            .collect();
        assert!(
            own.len() == 2
                && own[0].contains("job/large")
                && own[0].contains("exceeds-quota")
                && own[1].contains(cause),
            "{listed}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn the_flow_and_the_controller_leave_a_queued_job_to_kueue() {
    let mut world = World::on(plane(), Boot::Succeeds).await;
    queue(&world, atomic());
    world.submit(queued(&world, 2)).await;
    let job = world.jobs().get(JOB).await.unwrap();
    assert!(matches!(
        world.provision(&job).wait(PATIENCE).await,
        Err(ProvisionError::Queued { .. })
    ));
    world.all_run(2).await;
    tokio::time::sleep(Duration::from_secs(5)).await;

    let events = world
        .cluster
        .clients
        .connection()
        .namespaced::<Event>(&world.cluster.namespace);
    let mut events = events.list(&Default::default()).await.unwrap().items;
    events.retain(|event| {
        event.reporting_controller.as_deref() == Some("example.com/job-controller")
    });
    let generation = world.jobs().get(JOB).await.unwrap().metadata.generation;
    assert_eq!(
        (
            world.node_count().await,
            world.bookings(1).await.len(),
            events.len(),
            generation
        ),
        (2, 1, 1, Some(2))
    );
}

#[tokio::test]
#[ignore = "needs Kueue"]
async fn run_applies_a_queued_job_and_follows_it() {
    let world = World::on(plane(), Boot::Succeeds).await;
    queue(&world, atomic());
    let namespace = &world.cluster.namespace;
    allow_running(plane(), namespace);
    let input = [json!(queued(&world, 2))];
    for words in ["created, for Kueue to start", "job/train is running"] {
        let running = Running::start(plane(), User::Restricted, namespace, "--timeout 3m", &input);
        running.end().await.assert(0, words);
    }
    world.all_run(2).await;
    let [booking] = &world.bookings(1).await[..] else {
        panic!("there was a second booking")
    };
    assert_eq!(booking.owner_references()[0].kind, "Workload");
    assert_eq!(world.node_count().await, 2);
}
