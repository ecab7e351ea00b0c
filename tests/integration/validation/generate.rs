//! Objects near the limits: a valid one, with a few values swapped for ones on either side of a rule.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::pick;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Request,
    Config,
    Gadget,
}

impl Kind {
    pub fn api_versions(self) -> &'static [&'static str] {
        match self {
            Self::Request => &["autoscaling.x-k8s.io/v1", "autoscaling.x-k8s.io/v1beta1"],
            Self::Config => &["kueue.x-k8s.io/v1beta1", "kueue.x-k8s.io/v1beta2"],
            Self::Gadget => &["test.example.com/v1"],
        }
    }

    pub fn valid(self, api_version: &str, name: &str) -> Value {
        let (kind, spec) = match self {
            Self::Request => (
                "ProvisioningRequest",
                json!({ "provisioningClassName": "c", "podSets": [pod_set()], "parameters": { "k": "v" } }),
            ),
            Self::Config => (
                "ProvisioningRequestConfig",
                json!({ "provisioningClassName": "c", "podSetUpdates": { "nodeSelector": [selector("a")] } }),
            ),
            Self::Gadget => (
                "Gadget",
                json!({ "fixed": ["a", "b"], "slots": [{ "name": "a", "size": 2 }, { "name": "b", "size": 5 }] }),
            ),
        };
        json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, "spec": spec })
    }

    fn options(self) -> Vec<(&'static str, Value)> {
        let parameters = [
            ("/spec/provisioningClassName", subdomains()),
            ("/spec/parameters", json!([{}, entries(100), entries(101)])),
            (
                "/spec/parameters/k",
                json!(["", "other", "é".repeat(255), "é".repeat(256)]),
            ),
        ];
        let own = match self {
            Self::Request => vec![
                ("/spec", json!([{}])),
                (
                    "/spec/podSets",
                    json!([[], vec![pod_set(); 32], vec![pod_set(); 33], [null]]),
                ),
                (
                    "/spec/podSets/0/count",
                    json!([0, 1, -1, 2.0, 1.5, i32::MAX, 1e30]),
                ),
                ("/spec/podSets/0/podTemplateRef/name", subdomains()),
                ("/spec/podSets/0/unknown", json!([1])),
                ("/status", json!([{}, { "conditions": [{}] }])),
            ],
            Self::Config => vec![
                ("/spec", json!([{}])),
                (
                    "/spec/managedResources",
                    json!([[], ["a", "a", "a"], ["a", null], names(100), names(101)]),
                ),
                (
                    "/spec/retryStrategy",
                    json!([{}, { "backoffMaxSeconds": null }, { "backoffLimitCount": 0 }, { "backoffBaseSeconds": i32::MIN }]),
                ),
                (
                    "/spec/podSetMergePolicy",
                    json!([
                        "IdenticalPodTemplates",
                        "IdenticalWorkloadSchedulingRequirements",
                        "Always",
                        ""
                    ]),
                ),
                (
                    "/spec/podSetUpdates/nodeSelector",
                    json!([
                        [],
                        [selector("a"), selector("a")],
                        [selector("b"), selector("b")],
                        selectors(8),
                        selectors(9)
                    ]),
                ),
                (
                    "/spec/podSetUpdates/nodeSelector",
                    json!([[selector("a"), selector("a")]]),
                ),
                (
                    "/spec/podSetUpdates/nodeSelector/0/key",
                    json!([
                        "",
                        "a.b/C_d",
                        "a/b/c",
                        "-a",
                        "a".repeat(317),
                        "a".repeat(318)
                    ]),
                ),
                (
                    "/spec/podSetUpdates/nodeSelector/0/valueFromProvisioningClassDetail",
                    json!(["", "d".repeat(32768), "d".repeat(32769)]),
                ),
            ],
            Self::Gadget => {
                return vec![
                    ("/spec/colour", json!(["green", "blue"])),
                    ("/spec/low", json!([0, 2, 3, 12])),
                    ("/spec/high", json!([1, 10.5, 10.6])),
                    ("/spec/code", json!(["12", "1&_", "١٢", "1é", "1\n"])),
                    ("/spec/day", json!(["2024-02-29", "2023-02-29", "20240229"])),
                    ("/spec/blob", json!(["", "YQ==", "YQ", "a b="])),
                    ("/spec/note", json!(["text"])),
                    ("/spec/port", json!([80, "http", 1.5])),
                    (
                        "/spec/extra",
                        json!([{ "any": { "thing": [null, 1] }, "none": null }]),
                    ),
                    (
                        "/spec/tags",
                        json!([["a", "b"], ["a", "a"], ["too long a tag"]]),
                    ),
                    ("/spec/fixed", json!([["b", "a"], ["a"], ["a", "c"]])),
                    (
                        "/spec/source",
                        json!([{}, { "url": "u" }, { "url": "u", "path": "p" }, { "path": "p", "never": true }]),
                    ),
                    (
                        "/spec/slots",
                        json!([[{ "name": "b", "size": 5 }, { "name": "a", "size": 2 }], [{ "name": "b" }], [{ "name": "c" }], [{}]]),
                    ),
                ];
            }
        };
        own.into_iter().chain(parameters).collect()
    }

    /// Changes up to three values of the spec or metadata.
    pub fn mutate(self, rng: &mut Rng, object: &mut Value, is_create: bool) {
        for _ in 0..pick(rng, &[1, 1, 1, 2, 3]) {
            let options = match rng.u8(..10) {
                0 if is_create => {
                    vec![
                        ("/metadata/name", subdomains()),
                        ("/metadata/generateName", prefixes()),
                    ]
                }
                0..=2 => metadata(),
                _ => self.options(),
            };
            mutate(rng, object, &options);
        }
    }
}

pub fn mutate_status(rng: &mut Rng, object: &mut Value) {
    object["status"] = json!({ "conditions": [condition("A"), condition("B")], "provisioningClassDetails": { "k": "v" } });
    let times = [
        "2026-03-02T08:00:00.5+01:00",
        "2026-03-02t08:00:00z",
        "2026-02-30T08:00:00Z",
        "2026-03-02T24:00:00Z",
        "2026-03-02T08:00:60Z",
    ];
    let odd_times = [
        "2026-03-02T08:00:00",
        "2026-03-02 08:00:00Z",
        "2026-03-02T08:00:00,5Z",
        "2026-03-02T08:00:00+99:99",
        "2026-03-02T08:00:00ZT",
        "",
    ];
    let options = [
        ("/status", json!([{}])),
        (
            "/status/conditions",
            json!([
                [],
                [condition("A"), condition("A")],
                [condition("B"), condition("A")]
            ]),
        ),
        (
            "/status/conditions/0/type",
            json!([
                "example.com/Ready",
                "",
                "a b",
                "A".repeat(316),
                "A".repeat(317)
            ]),
        ),
        (
            "/status/conditions/0/status",
            json!(["False", "Unknown", "true"]),
        ),
        (
            "/status/conditions/0/reason",
            json!(["", "A,b:c_", "1st", "A".repeat(1024), "A".repeat(1025)]),
        ),
        (
            "/status/conditions/1/message",
            json!(["é".repeat(32768), "m".repeat(32769)]),
        ),
        (
            "/status/conditions/1/observedGeneration",
            json!([0, -1, i64::MAX, u64::MAX]),
        ),
        ("/status/conditions/1/lastTransitionTime", json!(times)),
        ("/status/conditions/1/lastTransitionTime", json!(odd_times)),
        (
            "/status/provisioningClassDetails",
            json!([entries(64), entries(65), { "k": "d".repeat(32769) }]),
        ),
        ("/status/unknown", json!([1])),
        ("/spec/podSets", json!([[]])),
        ("/metadata/labels", json!([{ "a b": "" }])),
    ];
    for _ in 0..rng.u8(1..=2) {
        mutate(rng, object, &options);
    }
}

fn mutate(rng: &mut Rng, object: &mut Value, options: &[(&str, Value)]) {
    let (pointer, values) = &options[rng.usize(..options.len())];
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    let Some(Value::Object(parent)) = object.pointer_mut(parent) else {
        return;
    };
    match rng.u8(..20) {
        0 => parent.remove(name),
        1 => parent.insert(name.into(), Value::Null),
        2 => parent.insert(
            name.into(),
            pick(
                rng,
                &[json!(true), json!(7), json!("text"), json!([]), json!({})],
            ),
        ),
        _ => parent.insert(name.into(), pick(rng, values.as_array().unwrap())),
    };
}

fn metadata() -> Vec<(&'static str, Value)> {
    let owner = |changes: Value| {
        let mut owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "u", "controller": true });
        owner
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        owner
    };
    let one_owner = [
        json!({ "uid": "" }),
        json!({ "apiVersion": "a/b/c" }),
        json!({ "apiVersion": "v1", "kind": "Event" }),
        json!({ "name": null }),
        json!({ "x": 1 }),
    ];
    let long_key = |prefix, name| format!("{}/{}", "p".repeat(prefix), "n".repeat(name));
    vec![
        (
            "/metadata/labels",
            json!([{}, { "a": null }, { "a": 1 }, { "a": "v".repeat(63) }, { "a": "v".repeat(64) }, { "a": "-" }, { "A/b": "" }]),
        ),
        (
            "/metadata/labels",
            json!([{ long_key(253, 63): "" }, { long_key(254, 1): "" }, { long_key(1, 64): "" }, { "/a": "" }, { "a/b/c": "" }]),
        ),
        (
            "/metadata/annotations",
            json!([{ "A.B/c": "any thing" }, { "a b": "" }, { "a": "é".repeat(131_071) + "x" }, { "a": "é".repeat(131_072) }]),
        ),
        (
            "/metadata/finalizers",
            json!([
                ["example.com/a"],
                ["plain"],
                ["a b"],
                [""],
                ["orphan", "foregroundDeletion"]
            ]),
        ),
        (
            "/metadata/ownerReferences",
            json!([
                [owner(json!({})), owner(json!({}))],
                [owner(json!({})), owner(json!({ "uid": "v" }))]
            ]),
        ),
        (
            "/metadata/ownerReferences",
            json!(one_owner.map(|changes| [owner(changes)])),
        ),
        ("/metadata/unknown", json!([1])),
    ]
}

fn subdomains() -> Value {
    json!([
        "a.b-c",
        "0",
        "",
        "A",
        "a_b",
        "a..b",
        "a-",
        "a\n",
        "é",
        "a".repeat(253),
        "a".repeat(254)
    ])
}

fn prefixes() -> Value {
    json!([
        "a-",
        "a",
        "-",
        "a.",
        "a.-",
        "aA-",
        "a_b",
        "a".repeat(253),
        "a".repeat(254)
    ])
}

fn pod_set() -> Value {
    json!({ "count": 1, "podTemplateRef": { "name": "t" } })
}

fn selector(key: &str) -> Value {
    json!({ "key": key, "valueFromProvisioningClassDetail": "d" })
}

fn selectors(count: usize) -> Value {
    names(count).iter().map(|name| selector(name)).collect()
}

fn condition(type_: &str) -> Value {
    json!({ "type": type_, "status": "True", "reason": "R", "message": "", "lastTransitionTime": "2026-03-02T08:00:00Z" })
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("n{index}")).collect()
}

fn entries(count: usize) -> Value {
    names(count).into_iter().map(|name| (name, "v")).collect()
}
