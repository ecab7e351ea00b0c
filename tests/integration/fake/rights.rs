//! Clients that are held to roles, on the fake and on the real server.

use std::collections::BTreeMap;

use fastrand::Rng;
use k8s_openapi::api::{
    apps::v1::Deployment,
    coordination::v1::Lease,
    core::v1::{ConfigMap, Namespace},
};
use provreq_api::{crds, manifest};
use provreq_client::fake::FakeCluster;
use provreq_envtest::TestCluster;
use provreq_examples::sample;
use serde_json::{Value, json};

use crate::support::{pick, raw, request, seed_or};

const ROUNDS: u64 = 30;
const CALLS: usize = 60;
const RBAC: &str = "rbac.authorization.k8s.io";

struct Call {
    method: &'static str,
    url: String,
    content_type: &'static str,
    body: Value,
}

impl Call {
    /// The body is not read, since a watch has no end.
    async fn code(&self, client: &kube::Client) -> u16 {
        let body = if self.body.is_null() {
            Vec::new()
        } else {
            self.body.to_string().into()
        };
        let request = http::Request::builder().method(self.method).uri(&self.url);
        let request = request
            .header("content-type", self.content_type)
            .body(body.into());
        client
            .send(request.unwrap())
            .await
            .unwrap()
            .status()
            .as_u16()
    }
}

fn fake(namespaces: [&str; 2]) -> FakeCluster {
    let fake = FakeCluster::new();
    fake.add_builtin::<ConfigMap>();
    fake.add_builtin::<Deployment>();
    fake.add_builtin::<Lease>();
    // Some of the calls read them.
    fake.add_builtin::<Namespace>();
    for name in namespaces {
        let mut namespace = Namespace::default();
        namespace.metadata.name = Some(name.into());
        fake.seed(&namespace).unwrap();
    }
    fake
}

fn some_of(rng: &mut Rng, words: &str) -> Vec<String> {
    let chosen: Vec<_> = words
        .split(' ')
        .filter(|_| rng.u8(..5) < 3)
        .map(Into::into)
        .collect();
    if chosen.is_empty() || rng.u8(..8) == 0 {
        vec!["*".into()]
    } else {
        chosen
    }
}

fn role(rng: &mut Rng, kind: &str) -> Value {
    let rule = |rng: &mut Rng| {
        json!({
            "apiGroups": some_of(rng, " apps coordination.k8s.io autoscaling.x-k8s.io"),
            "resources": some_of(
                rng,
                "configmaps leases namespaces deployments deployments/status */scale provisioningrequests provisioningrequests/*",
            ),
            "verbs": some_of(rng, "get list watch create update patch delete deletecollection"),
            "resourceNames": pick(rng, &[&[][..], &[], &["a"], &["*"]]),
        })
    };
    let rules: Vec<_> = (0..rng.u8(1..4)).map(|_| rule(rng)).collect();
    json!({ "apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": { "name": "it" }, "rules": rules })
}

fn binding(kind: &str, role_kind: &str) -> Value {
    let role = json!({ "apiGroup": RBAC, "kind": role_kind, "name": "it" });
    json!({ "apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": { "name": "it" }, "roleRef": role })
}

fn draw(rng: &mut Rng, namespaces: [&str; 2]) -> Call {
    let name = pick(rng, &["a", "b"]);
    let mut template = json!(sample::pod_template());
    template["spec"]["restartPolicy"].take();
    template["metadata"] = json!({ "labels": { "app": "a" } });
    let deployment = json!({ "selector": { "matchLabels": { "app": "a" } }, "template": template });
    let kinds = [
        (
            json!({ "apiVersion": "v1", "kind": "ConfigMap" }),
            &[""][..],
        ),
        (
            json!({ "apiVersion": "coordination.k8s.io/v1", "kind": "Lease" }),
            &[""],
        ),
        (
            json!({ "apiVersion": "apps/v1", "kind": "Deployment", "spec": deployment }),
            &["/status", "/scale"],
        ),
        (json!(request(name).build()), &["/status"]),
    ];
    let (mut object, parts) = pick(rng, &kinds);
    object["metadata"] = json!({ "name": name });
    let namespace = namespaces[rng.usize(..4) / 3];
    let all = raw::collection(&object, namespace);
    let (one, part) = (format!("{all}/{name}"), pick(rng, parts));
    let selector = pick(
        rng,
        &[
            "",
            "fieldSelector=metadata.name%3Da",
            "fieldSelector=metadata.name!%3Da",
        ],
    );
    let (method, url, content_type, body) = match rng.u8(..15) {
        0 => ("GET", one, raw::JSON, Value::Null),
        1 => ("GET", one + part, raw::JSON, Value::Null),
        2 => ("GET", format!("{all}?{selector}"), raw::JSON, Value::Null),
        3 => (
            "GET",
            format!("{all}?watch=true&{selector}"),
            raw::JSON,
            Value::Null,
        ),
        4 => (
            "GET",
            all.replace(&format!("namespaces/{namespace}/"), ""),
            raw::JSON,
            Value::Null,
        ),
        5 => (
            "GET",
            format!("/api/v1/namespaces/{namespace}"),
            raw::JSON,
            Value::Null,
        ),
        6 | 7 => ("POST", all, raw::JSON, object),
        8 => ("PUT", one, raw::JSON, object),
        9 | 10 => (
            "PATCH",
            one + "?fieldManager=m&force=true",
            raw::APPLY,
            object,
        ),
        11 => ("PATCH", one, raw::MERGE, json!({})),
        12 => ("PATCH", one + part, raw::MERGE, json!({})),
        13 => ("DELETE", one, raw::JSON, Value::Null),
        _ => (
            "DELETE",
            format!("{all}?{selector}"),
            raw::JSON,
            Value::Null,
        ),
    };
    Call {
        method,
        url,
        content_type,
        body,
    }
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn random_roles_allow_the_calls_that_they_allow_on_the_server() {
    let mut codes = BTreeMap::<_, usize>::new();
    for seed in (0..ROUNDS).map(|round| seed_or(0) + round) {
        let rng = &mut Rng::with_seed(seed);
        let real = TestCluster::new(&[crds::provisioning_requests()])
            .await
            .unwrap();
        let other = TestCluster::new(&[]).await.unwrap();
        let namespaces = [real.namespace(), other.namespace()];
        let bindings = [
            vec![],
            vec![binding("RoleBinding", "ClusterRole")],
            vec![
                binding("RoleBinding", "Role"),
                binding("ClusterRoleBinding", "ClusterRole"),
            ],
        ];
        let objects = [
            vec![role(rng, "Role"), role(rng, "ClusterRole")],
            pick(rng, &bindings),
        ]
        .concat();
        let roles = manifest::to_yaml(objects).unwrap();
        let on_real = real.client_with_roles(&roles).await.unwrap();
        let on_fake = fake(namespaces)
            .client_with_roles(real.namespace(), &roles)
            .unwrap();
        for _ in 0..CALLS {
            let call = draw(rng, namespaces);
            let code = call.code(&on_real).await;
            assert_eq!(
                call.code(&on_fake).await,
                code,
                "seed {seed}: {} {} under\n{roles}",
                call.method,
                call.url
            );
            *codes.entry(code).or_default() += 1;
        }
    }
    assert!(
        [200, 201, 403, 404].iter().all(|code| codes[code] >= 50),
        "{codes:?}"
    );
}

#[tokio::test]
async fn the_smallest_roles_allow_the_calls_and_have_no_verb_to_spare() {
    const NAMESPACES: [&str; 2] = ["ml", "ml"];
    let rng = &mut Rng::with_seed(seed_or(0));
    let calls: Vec<_> = (0..25).map(|_| draw(rng, NAMESPACES)).collect();
    let cluster = || {
        let fake = fake(["ml", "other"]);
        (fake.client(), fake)
    };
    let codes = async |client| {
        let mut codes = Vec::new();
        for call in &calls {
            codes.push(call.code(&client).await);
        }
        codes
    };
    let under = async |roles: &[Value]| {
        codes(
            cluster()
                .1
                .client_with_roles("ml", manifest::to_yaml(roles).unwrap())
                .unwrap(),
        )
        .await
    };

    let (admin, recorder) = cluster();
    let expected = codes(admin).await;
    let documents = manifest::read("roles", recorder.smallest_roles("it").as_bytes()).unwrap();
    let roles: Vec<_> = documents
        .into_iter()
        .map(manifest::Document::into_value)
        .collect();
    assert_eq!(under(&roles).await, expected);
    for (at, role) in roles.iter().enumerate() {
        for (place, rule) in role["rules"].as_array().unwrap().iter().enumerate() {
            for (index, verb) in rule["verbs"].as_array().unwrap().iter().enumerate() {
                let mut fewer = roles.clone();
                fewer[at]["rules"][place]["verbs"]
                    .as_array_mut()
                    .unwrap()
                    .remove(index);
                assert!(
                    under(&fewer).await.contains(&403),
                    "{verb} is not needed in {rule}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_manifest_that_does_not_tell_the_rights_is_refused() {
    let mut aggregated = role(&mut Rng::with_seed(0), "ClusterRole");
    aggregated["aggregationRule"] = json!({});
    let mut mistyped = role(&mut Rng::with_seed(0), "Role");
    mistyped["rules"][0]["verbs"] = "get".into();
    for (text, cause) in [
        (String::new(), "no Role"),
        ("a: [".into(), "manifest:1"),
        (
            binding("RoleBinding", "Role").to_string(),
            "the \"Role\" \"it\" is not in the manifest",
        ),
        (aggregated.to_string(), "aggregated"),
        (mistyped.to_string(), "expected a sequence"),
    ] {
        let error = FakeCluster::new()
            .client_with_roles("ml", &text)
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}
