//! Explaining and provisioning among thousands of nodes and requests.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use k8s_openapi::{
    api::core::v1::{Event, Node, PodTemplate},
    jiff::Timestamp,
};
use kube::api::Patch;
use provreq_api::{
    classes::{BEST_EFFORT_ATOMIC_SCALE_UP, CHECK_CAPACITY},
    conditions::{self, reasons},
    crds,
    quota::{self, v1beta1::CapacityQuota},
    v1::ProvisioningRequest,
};
use provreq_client::{
    Clientset, Connection,
    crd::{self, IfExists},
    fake::{Script, ScriptedAutoscaler},
};
use provreq_control_plane::{ControlPlane, User};
use provreq_examples::sample;
use provreq_workload::explain::{
    Code,
    inspect::{self, Dump, Query},
};
use serde_json::{Value, from_value, json};

use crate::{
    data::{self, NAMESPACE},
    link::UNLIMITED,
    process::{Measured, print_usage},
    report::{Report, Target, median},
};

const MANY: usize = 2_000;
const QUOTAS: usize = 10;
const PODS: i32 = 4;
const PROVISIONS: usize = 500;

/// What the requests ask for.
#[derive(Clone, Copy, Debug)]
enum Shape {
    AnyNode,
    /// Each selects a node of its own.
    OwnNode,
    /// Each checks for more pods than the nodes hold, and for another amount of memory.
    TooMuch,
}

pub async fn run(report: &mut Report) -> Result<()> {
    let mut worst = 0.0_f64;
    for shape in [Shape::AnyNode, Shape::OwnNode, Shape::TooMuch] {
        let dumps = [MANY / 10, MANY].map(|count| dump(count, shape));
        let rounds: Vec<_> = (0..7)
            .map(|_| dumps.each_ref().map(|dump| seconds_to_explain(dump, shape)))
            .collect();
        let [few, many] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
        println!(
            "Explaining {shape:?}: {few:.3} s for {}, {many:.3} s for {MANY}",
            MANY / 10
        );
        worst = worst.max(many / few);
    }
    report.add(
        "Explaining 2,000 requests and nodes / 200, worst shape",
        worst,
        Target::AtMost {
            goal: 13.0,
            limit: 13.0,
        },
    );

    let (plane, clients) = data::control_plane().await?;
    provisions_at_once(report, &plane, &clients).await?;
    populate(&clients).await?;
    let kubeconfig = plane.kubeconfig(User::Admin).display().to_string();
    let peaks = (0..3).map(|_| {
        Ok(Measured::start(["explain-one", &kubeconfig])?
            .usage()?
            .peak_mib)
    });
    let peak = median(peaks.collect::<Result<Vec<_>>>()?);
    report.add(
        "Explaining one request among 2,000, MiB",
        peak,
        Target::AtMost {
            goal: 64.0,
            limit: 68.0,
        },
    );
    Ok(())
}

/// Is one measured process.
pub async fn explain_one(kubeconfig: PathBuf) -> Result<()> {
    let clients = Clientset::from(Connection::from_config(data::config(&kubeconfig).await?)?);
    let mut query: Query = "stuck-7".parse()?;
    query.namespace = Some(NAMESPACE.into());
    let dump = clients.gather(&query).await?;
    let reports = dump.explain(&query, clients.connection().now());
    let mut events = dump
        .objects
        .iter()
        .filter(|object| object["kind"] == "Event");
    ensure!(
        events.all(|event| event["message"] == "stuck-7"),
        "another request's Events were read"
    );
    ensure!(
        dump.has_all_nodes
            && [Code::NoCapacity, Code::CapacityQuota]
                .iter()
                .all(|it| has(&reports[0], *it))
    );
    print_usage(reports.len())
}

fn has(report: &inspect::Report, cause: Code) -> bool {
    report.findings.iter().any(|found| found.code == cause)
}

fn seconds_to_explain(dump: &Dump, shape: Shape) -> f64 {
    let started = Instant::now();
    let reports = dump.explain(&Query::default(), Timestamp::now());
    let seconds = started.elapsed().as_secs_f64();
    let cause = if matches!(shape, Shape::TooMuch) {
        Code::TooFewNodes
    } else {
        Code::CapacityQuota
    };
    assert!(reports.iter().all(|report| has(report, cause)));
    seconds
}

/// An ordinary user's calls are queued by the server, and refused when the queue is full.
async fn provisions_at_once(
    report: &mut Report,
    plane: &ControlPlane,
    admin: &Clientset,
) -> Result<()> {
    plane.kubectl(&["create", "namespace", "many"], "")?;
    plane.kubectl(
        &[
            "create",
            "clusterrolebinding",
            "user",
            "--clusterrole=cluster-admin",
            "--user=restricted",
        ],
        "",
    )?;
    let _autoscaler = ScriptedAutoscaler::new(Script::new().provision())
        .namespace("many")
        .spawn(admin.connection().client().clone());
    let link = data::link(plane, UNLIMITED).await?;
    let mut config = data::config(&plane.kubeconfig(User::Restricted)).await?;
    config.cluster_url = link.url.parse()?;
    let user = Clientset::from(Connection::from_config(config)?);
    let wait = async |number| {
        let provision = user
            .provision("many", &format!("job-{number}"))
            .class(CHECK_CAPACITY);
        provision
            .pod_set("workers", 1, sample::pod_template())
            .wait(Duration::from_mins(10))
            .await
    };
    let started = Instant::now();
    try_join_all((0..PROVISIONS).map(wait)).await?;
    println!(
        "{PROVISIONS} provisions at once took {:.0} s",
        started.elapsed().as_secs_f64()
    );

    let metrics = plane.kubectl(&["get", "--raw", "/metrics"], "")?;
    ensure!(metrics.contains(
        "apiserver_flowcontrol_dispatched_requests_total{flow_schema=\"global-default\""
    ));
    let rejections = metrics
        .lines()
        .filter(|line| line.starts_with("apiserver_flowcontrol_rejected_requests_total"));
    let rejected = rejections
        .filter_map(|line| line.rsplit(' ').next()?.parse::<u32>().ok())
        .sum::<u32>();
    report.add(
        "500 provisions at once, replies of 429",
        rejected.into(),
        Target::AtMost {
            goal: 0.0,
            limit: 0.0,
        },
    );
    report.add(
        "500 provisions at once, connections",
        link.connections() as f64,
        Target::AtMost {
            goal: 64.0,
            limit: 64.0,
        },
    );
    Ok(())
}

fn dump(count: usize, shape: Shape) -> Dump {
    let of_one = |number| {
        [
            json!(request(number, shape)),
            template(number, shape),
            node(number),
            event(number, 0),
        ]
    };
    Dump::new(
        (0..count)
            .flat_map(of_one)
            .chain((0..QUOTAS).map(|number| json!(quota(number)))),
    )
}

async fn populate(clients: &Clientset) -> Result<()> {
    let connection = clients.connection();
    crd::install(
        connection,
        &crds::capacity::capacity_quotas(),
        IfExists::Keep,
    )
    .await?;
    let create = Default::default();
    for (number, quota) in (0..QUOTAS).map(quota).enumerate() {
        let quotas = clients.autoscaling().capacity_quotas();
        quotas.create(&create, &quota).await?;
        quotas
            .patch_status(
                &format!("quota-{number}"),
                &Default::default(),
                &Patch::Merge(json!(quota)),
            )
            .await?;
    }
    let add = async |number| -> Result<()> {
        let (requests, request) = (
            clients.autoscaling().provisioning_requests(NAMESPACE),
            request(number, Shape::AnyNode),
        );
        requests.create(&create, &request).await?;
        requests
            .patch_status(
                &format!("stuck-{number}"),
                &Default::default(),
                &Patch::Merge(json!(request)),
            )
            .await?;
        connection
            .namespaced::<PodTemplate>(NAMESPACE)
            .create(&create, &from_value(template(number, Shape::AnyNode))?)
            .await?;
        connection
            .cluster_scoped::<Node>()
            .create(&create, &from_value(node(number))?)
            .await?;
        for pod in 0..PODS {
            connection
                .namespaced::<Event>(NAMESPACE)
                .create(&create, &from_value(event(number, pod))?)
                .await?;
        }
        Ok(())
    };
    stream::iter(0..MANY)
        .map(add)
        .buffer_unordered(8)
        .try_collect()
        .await
}

fn request(number: usize, shape: Shape) -> ProvisioningRequest {
    let (class, count) = match shape {
        Shape::AnyNode | Shape::OwnNode => (BEST_EFFORT_ATOMIC_SCALE_UP, PODS),
        Shape::TooMuch => (CHECK_CAPACITY, 16_000),
    };
    let no_room = conditions::new(
        conditions::PROVISIONED,
        false,
        reasons::CAPACITY_IS_NOT_FOUND,
        "",
    );
    let name = format!("stuck-{number}");
    let request = ProvisioningRequest::builder(&name)
        .namespace(NAMESPACE)
        .provisioning_class(class);
    request.pod_set(name, count).condition(no_room).build()
}

fn template(number: usize, shape: Shape) -> Value {
    let limits =
        json!({ "cpu": "32", "memory": format!("{}Mi", 1000 + number), "nvidia.com/gpu": "4" });
    let mut pod = json!({ "containers": [{ "name": "trainer", "image": "trainer:1", "resources": { "limits": limits } }] });
    if matches!(shape, Shape::OwnNode) {
        pod["nodeSelector"] = json!({ "kubernetes.io/hostname": format!("node-{number}") });
    }
    let metadata = json!({ "name": format!("stuck-{number}"), "namespace": NAMESPACE });
    json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": metadata, "template": { "spec": pod } })
}

/// With as many labels and images as a cloud's nodes have.
fn node(number: usize) -> Value {
    let name = format!("node-{number}");
    let mut labels: Value = (0..24)
        .map(|n| {
            (
                format!("cloud.example.com/property-{n}"),
                format!("value-{n}"),
            )
        })
        .collect();
    labels["kubernetes.io/hostname"] = json!(name);
    let image = |n| json!({ "names": [format!("example.com/image-{n}@sha256:{n:064}"), format!("example.com/image-{n}:1")], "sizeBytes": 1 << 30 });
    let room = json!({ "cpu": "64", "memory": "512Gi", "ephemeral-storage": "1Ti", "hugepages-2Mi": "0", "nvidia.com/gpu": "8", "pods": "110" });
    let conditions = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"]
        .map(|type_| json!({ "type": type_, "status": "False" }));
    let status = json!({ "capacity": room, "allocatable": room, "conditions": conditions, "images": Vec::from_iter((0..50).map(image)) });
    json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name, "labels": labels }, "status": status })
}

fn event(number: usize, pod: i32) -> Value {
    let name = format!("stuck-{number}-0-{pod}");
    let about = json!({ "kind": "Pod", "namespace": NAMESPACE, "name": name, "uid": format!("{NAMESPACE}/{name}") });
    json!({
        "apiVersion": "v1", "kind": "Event", "metadata": { "name": name, "namespace": NAMESPACE },
        "involvedObject": about, "reason": "NotTriggerScaleUp", "message": format!("stuck-{number}"),
    })
}

fn quota(number: usize) -> CapacityQuota {
    let quota = CapacityQuota::builder(format!("quota-{number}"))
        .limit("cpu", "100000")
        .used("cpu", "0");
    let quota = quota
        .limit("nvidia.com/gpu", "100")
        .used("nvidia.com/gpu", "99");
    quota
        .condition(conditions::new(quota::VALID, true, "Valid", ""))
        .build()
}
