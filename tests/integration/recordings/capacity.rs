//! Buffers, quotas and pods' requests, held to what Cluster Autoscaler 1.36 made of them.

use provreq_api::{
    buffer::{SizeRule, State, v1beta1::CapacityBuffer},
    quota::{v1alpha1, v1beta1::CapacityQuota},
    resources::Resources,
};
use provreq_workload::lint;
use serde_json::{Value, from_value, json};

use super::rows;

fn recorded(kind: &str) -> Vec<Value> {
    let mut objects: Vec<Value> = rows("capacity/statuses.jsonl");
    objects.retain(|object| object["kind"] == kind);
    for object in &mut objects {
        let name = object.as_object_mut().unwrap().remove("name");
        object["metadata"] = json!({ "name": name });
    }
    objects
}

#[test]
#[ignore = "needs the recordings"]
fn every_recorded_buffer_reads_rightly() {
    // The recording leaves out the templates, and the Deployment. These give its numbers.
    const REPLICAS: Option<i32> = Some(7);
    let pod =
        json!({ "containers": [{ "name": "c", "resources": { "requests": { "cpu": "100m" } } }] });
    let template = |name| json!({ "apiVersion": "v1", "kind": "PodTemplate", "metadata": { "name": name }, "template": { "spec": pod } });
    let templates = ["s", "t", "gpu"].map(template);

    let objects = recorded("CapacityBuffer");
    assert_eq!(objects.len(), 14);
    for object in objects {
        let name = object["metadata"]["name"].as_str().unwrap();
        let (state, warning) = match name {
            "no-ref" => (State::Unnoticed, "bad-spec"),
            "strategy" => (State::Unnoticed, "bad-spec"),
            "limits-other" => (State::NotReady, "bad-spec"),
            "missing" => (State::NotReady, "missing-template"),
            "no-count" => (State::NotReady, "bad-spec"),
            "no-group" => (State::NotReady, "bad-spec"),
            "zero" => (State::Empty, ""),
            "percent-on-template" => (State::Requested, "bad-spec"),
            _ => (State::Requested, ""),
        };
        let buffer: CapacityBuffer = from_value(object.clone()).unwrap();
        assert_eq!(json!(buffer)["status"], object["status"], "{name}");
        assert_eq!(buffer.state().state, state, "{name}");
        assert_eq!(buffer.state().limited_by_quotas.is_some(), name == "quota");

        let warnings = lint::objects(templates.iter().chain([&object])).concat();
        assert_eq!(
            warnings
                .iter()
                .map(|warning| warning.code.as_str())
                .collect::<String>(),
            warning,
            "{name}"
        );

        let size = buffer.size(
            &from_value(pod.clone()).unwrap(),
            REPLICAS,
            SizeRule::Autoscaler136,
        );
        match (name, buffer.status.and_then(|status| status.replicas)) {
            ("quota", _) => assert_eq!(size, Ok(5)),
            ("limits-other" | "no-count", _) => assert!(size.is_err(), "{name}"),
            (_, Some(replicas)) => assert_eq!(size, Ok(replicas), "{name}"),
            (_, None) => {}
        }
    }
}

#[test]
#[ignore = "needs the recordings"]
fn every_recorded_quota_reads_rightly() {
    let read = |object: Value| {
        let quota = CapacityQuota::from(from_value::<v1alpha1::CapacityQuota>(object).unwrap());
        let left = quota.remaining().unwrap().map(|left| left.to_string());
        (
            quota.is_enforced(),
            quota
                .matches(&[("pool".into(), "other".into())].into())
                .ok(),
            left,
        )
    };
    assert_eq!(
        recorded("CapacityQuota")
            .into_iter()
            .map(read)
            .collect::<Vec<_>>(),
        [
            (true, Some(true), Some("cpu=988, memory=3952Gi".into())),
            (false, None, None),
            (true, Some(false), Some("nodes=2".into())),
        ]
    );
}

#[test]
#[ignore = "needs the recordings"]
fn pods_fit_on_an_empty_node_exactly_when_their_requests_do() {
    let mut checked = 0;
    for case in rows::<Value>("autoscaler/fit.jsonl") {
        let pod = &case["templates"]["t0"]["spec"];
        let [node] = &case["nodes"].as_array().unwrap()[..] else {
            continue;
        };
        let is_about_more = [&case["pods"], &case["bookings"], &node["taints"]]
            .iter()
            .any(|list| **list != json!([]))
            || node["unschedulable"] == true
            || node["allocatable"]["pods"] != "110"
            || ["volumes", "resourceClaims"]
                .iter()
                .any(|field| !pod[field].is_null());
        if is_about_more {
            continue;
        }
        let one = Resources::of_pod(&from_value(pod.clone()).unwrap()).unwrap();
        let count = case["request"]["podSets"][0]["count"].as_i64().unwrap();
        let all = (0..count).fold(Resources::default(), |sum, _| sum.plus(&one));
        let room: std::collections::BTreeMap<_, _> =
            from_value(node["allocatable"].clone()).unwrap();
        assert_eq!(
            case["fits"],
            all.fits_in(&Resources::parse(&room).unwrap()),
            "{}",
            case["name"]
        );
        checked += 1;
    }
    println!("{checked} cases");
    assert!(checked >= 20);
}
