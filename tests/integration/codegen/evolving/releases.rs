//! One API through the steps of docs/evolution.md, on a real server.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use provreq_client::{
    Connection,
    crd::{self, CrdError, IfExists, Migration},
};
use provreq_control_plane::User;
use serde_json::{Value, json};
use tokio::{task::spawn_blocking, time::sleep};

use super::{
    family::{Family, Field, Shape},
    program::PROGRAM,
};
use crate::support::{Plane, webhook};

const NAME: &str = "things.backups.example.com";
const V1: usize = 0;
const V2: usize = 1;

/// v2 renames `target` and gives it a `key`, renames `size`, and writes `timeout` as a number.
pub fn backups() -> Family {
    let field = |id, names: [&str; 2], shape| {
        let names = names.map(|name| (!name.is_empty()).then(|| name.into()));
        Field {
            id,
            names: names.into(),
            shape,
        }
    };
    let target = vec![
        field(1, ["bucket", "bucket"], Shape::Text),
        field(2, ["", "key"], Shape::Text),
    ];
    let fields = vec![
        field(3, ["target", "destination"], Shape::Struct(target)),
        field(4, ["size", "replicas"], Shape::Text),
        field(5, ["timeout", "seconds"], Shape::Number(vec![true, false])),
        field(6, ["note", "note"], Shape::Text),
    ];
    Family {
        name: "backups".into(),
        versions: 2,
        fields,
    }
}

struct Operator {
    plane: Plane,
    connection: Connection,
    /// The stored version of the release whose webhook answers. `None` once it is stopped.
    webhook: Arc<Mutex<Option<usize>>>,
    client_config: Value,
    /// What each object has to hold, in v2.
    expected: BTreeMap<&'static str, Value>,
}

impl Operator {
    async fn new() -> Self {
        spawn_blocking(|| PROGRAM.families.len()).await.unwrap();
        let plane = Plane::empty();
        let webhook = Arc::new(Mutex::new(Some(V1)));
        let release = webhook.clone();
        let answer = move |review| {
            let storage = release.lock().unwrap().expect("the webhook was stopped");
            Some(PROGRAM.review(&PROGRAM.families[0], storage, &review))
        };
        Self {
            connection: Connection::new(plane.client(User::Admin)),
            plane,
            webhook,
            client_config: webhook::serve(answer).await,
            expected: BTreeMap::new(),
        }
    }

    /// As it is generated, which is without a `caBundle`.
    fn crd(&self, storage: usize) -> Value {
        let mut crd = json!(PROGRAM.crd(&PROGRAM.families[0], storage));
        crd["spec"]["conversion"]["webhook"]["clientConfig"] =
            json!({ "url": self.client_config["url"] });
        crd
    }

    #[track_caller]
    fn kubectl(&self, line: &str, input: &Value) -> String {
        let arguments: Vec<_> = line.split(' ').collect();
        self.plane.kubectl(&arguments, input.to_string()).unwrap()
    }

    #[track_caller]
    fn check_fails_on_unparsed(&self, line: &str) {
        let arguments: Vec<_> = line.split(' ').collect();
        let error = self.plane.kubectl(&arguments, String::new()).unwrap_err();
        assert!(
            error.to_string().contains(r#"cannot convert "unparsed""#),
            "{error}"
        );
    }

    /// A change to the CRD empties the server's watch cache. In a cluster that is in use it is soon full again.
    fn fill_watch_cache(&self) {
        // Without a version, the watch would wait for revisions of etcd that are other kinds'.
        let query = "watch=1&resourceVersion=0&timeoutSeconds=1";
        let watch = format!("get --raw /apis/backups.example.com/v1/things?{query}");
        let events = self.kubectl(&watch, &json!({}));
        assert!(events.contains(r#""name":"unparsed""#), "{events}");
    }

    fn inject_ca_bundle(&self) {
        let config = json!({ "caBundle": self.client_config["caBundle"] });
        let patch = json!({ "spec": { "conversion": { "webhook": { "clientConfig": config } } } });
        self.kubectl(
            &format!("patch crd {NAME} --field-manager=injector --type=merge -p {patch}"),
            &json!({}),
        );
    }

    async fn apply_crd(&self, crd: &Value) {
        self.kubectl("apply --server-side --force-conflicts -f -", crd);
        sleep(Duration::from_secs(2)).await;
    }

    fn apply(&self, flags: &str, name: &str, version: usize, spec: Value) {
        let api_version = PROGRAM.families[0].api_version(version);
        let thing = json!({ "apiVersion": api_version, "kind": "Thing", "metadata": { "name": name }, "spec": spec });
        self.kubectl(&format!("apply {flags} -f -"), &thing);
    }

    fn get(&self, version: &str, name: &str) -> Value {
        let path = format!("/apis/backups.example.com/{version}/namespaces/default/things/{name}");
        serde_json::from_str(&self.kubectl(&format!("get --raw {path}"), &json!({}))).unwrap()
    }

    #[track_caller]
    fn check_values(&self) {
        for (name, expected) in &self.expected {
            assert_eq!(self.get("v2", name)["spec"], *expected, "{name}");
        }
    }

    fn migrate(&self) -> crd::Migrate<'_> {
        let handler = |review| {
            let answer = PROGRAM.review(&PROGRAM.families[0], V2, &json!(review));
            serde_json::from_value(answer).unwrap()
        };
        crd::migrate_storage(&self.connection, NAME, |_| {}).with_handler(handler)
    }

    fn stored_versions(&self) -> String {
        self.kubectl(
            &format!("get crd {NAME} -o jsonpath={{.status.storedVersions}}"),
            &json!({}),
        )
    }
}

const CLIENT_SIDE: &str = "--server-side=false";
const FIRST: &str = "--server-side --field-manager=first";
const SECOND: &str = "--server-side --field-manager=second";

/// The rest of the manual's line that starts so.
fn from_manual(start: &str) -> &'static str {
    let manual = include_str!("../../../../docs/evolution.md");
    let rest = manual.lines().find_map(|line| line.strip_prefix(start));
    rest.unwrap_or_else(|| panic!("the manual has no line `{start}`"))
}

fn set_timeout(name: &str, seconds: u32) -> String {
    let patch = json!({ "spec": { "timeout": seconds.to_string() } });
    format!("patch things.v1.backups.example.com {name} --type=merge -p {patch}")
}

fn left_by(result: Result<Migration, CrdError>) -> Vec<String> {
    match result {
        Err(CrdError::Incomplete { left, .. }) => left.iter().map(ToString::to_string).collect(),
        other => panic!("{other:?}"),
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs kube-apiserver"]
async fn every_stored_value_survives_each_step_of_the_manual() {
    let mut operator = Operator::new().await;
    let mut only_v1 = operator.crd(V1);
    only_v1["spec"]["conversion"].take();
    only_v1["spec"]["versions"]
        .as_array_mut()
        .unwrap()
        .truncate(1);
    operator.apply_crd(&only_v1).await;
    let older = json!({ "target": { "bucket": "b" }, "size": "3", "timeout": "60" });
    let newer = json!({ "destination": { "bucket": "b" }, "replicas": "3", "seconds": 60 });
    for (flags, name) in [
        (CLIENT_SIDE, "early"),
        (CLIENT_SIDE, "late"),
        (FIRST, "shared"),
    ] {
        operator.apply(flags, name, V1, older.clone());
        operator.expected.insert(name, newer.clone());
    }
    operator.apply(SECOND, "shared", V1, json!({ "note": "<n>" }));
    operator.expected.get_mut("shared").unwrap()["note"] = "<n>".into();

    // v2 is added. A field of its own is carried, below a renamed one.
    operator.apply_crd(&operator.crd(V1)).await;
    operator.inject_ca_bundle();
    sleep(Duration::from_secs(2)).await;
    for name in ["early", "shared"] {
        operator.apply(
            "--server-side --field-manager=third",
            name,
            V2,
            json!({ "destination": { "key": "K" } }),
        );
        operator.expected.get_mut(name).unwrap()["destination"]["key"] = "K".into();
    }
    operator.check_values();
    // One cannot be converted, and one would come back as "7".
    operator.apply(CLIENT_SIDE, "unparsed", V1, json!({ "timeout": "1h" }));
    operator.apply(CLIENT_SIDE, "padded", V1, json!({ "timeout": "007" }));
    let flags = from_manual("kubectl get PLURAL.v2.GROUP ");
    let list_in_v2 = format!("get things.v2.backups.example.com {flags}");
    operator.check_fails_on_unparsed(&list_in_v2);

    // 1. v2 is stored all the same. The installer keeps the injected bundle.
    *operator.webhook.lock().unwrap() = Some(V2);
    let mut crd = operator.crd(V2);
    let typed = |crd: &Value| serde_json::from_value::<Crd>(crd.clone()).unwrap();
    crd::install(&operator.connection, &typed(&crd), IfExists::Replace)
        .await
        .unwrap();
    sleep(Duration::from_secs(2)).await;
    operator.check_values();
    let without_replicas = json!({ "destination": { "bucket": "b" }, "seconds": 60 });
    let drop_replicas = |operator: &mut Operator, flags, name| {
        operator.apply(flags, name, V2, without_replicas.clone());
        operator
            .expected
            .get_mut(name)
            .unwrap()
            .as_object_mut()
            .unwrap()
            .remove("replicas");
        operator.check_values();
    };
    drop_replicas(&mut operator, CLIENT_SIDE, "early");

    // 2. A migration leaves what would not survive.
    let plain = crd::migrate_storage(&operator.connection, NAME, |_| {}).await;
    assert!(
        matches!(plain, Err(CrdError::HandlerNeeded(_))),
        "{plain:?}"
    );
    let untouched = operator.get("v1", "late");
    let foreseen = left_by(operator.migrate().dry_run().await);
    assert_eq!(operator.get("v1", "late"), untouched);
    assert_eq!(left_by(operator.migrate().await), foreseen);
    assert_eq!(
        foreseen[0],
        "default/padded: .spec.timeout of v1 would not come back as it is stored"
    );
    assert_eq!(foreseen.len(), 2, "{foreseen:?}");
    for part in [
        ".spec.timeout: invalid digit",
        "move the storage version back",
    ] {
        assert!(foreseen[1].contains(part), "{foreseen:?}");
    }
    for (name, timeout) in [("unparsed", "1h"), ("padded", "007")] {
        assert_eq!(operator.get("v1", name)["spec"]["timeout"], timeout);
    }
    assert_eq!(operator.stored_versions(), r#"["v1","v2"]"#);
    operator.check_values();

    crd["spec"]["versions"][V1]["served"] = false.into();
    let refused = crd::install(&operator.connection, &typed(&crd), IfExists::Replace).await;
    assert!(
        matches!(refused, Err(CrdError::Breaking { .. })),
        "{refused:?}"
    );
    operator.apply_crd(&crd).await;
    let blind = operator.migrate().await;
    assert!(
        matches!(blind, Err(CrdError::StoredVersionNotServed { .. })),
        "{blind:?}"
    );
    operator.apply_crd(&operator.crd(V2)).await;

    // Before a write, the server converts the object in its cache to the storage version.
    operator.fill_watch_cache();
    operator.kubectl(&set_timeout("padded", 7), &json!({}));
    operator.check_fails_on_unparsed(&set_timeout("unparsed", 3600));
    operator.check_fails_on_unparsed("delete things.v1.backups.example.com unparsed");
    operator.apply_crd(&operator.crd(V1)).await;
    operator.fill_watch_cache();
    operator.kubectl(&set_timeout("unparsed", 3600), &json!({}));
    operator.kubectl(&list_in_v2, &json!({}));
    operator.apply_crd(&operator.crd(V2)).await;
    for (name, seconds) in [("unparsed", 3600), ("padded", 7)] {
        let spec = json!({ "seconds": seconds });
        operator.expected.insert(name, spec);
    }
    assert_eq!(operator.migrate().await.unwrap().rewritten, 5);
    assert_eq!(operator.stored_versions(), r#"["v2"]"#);
    operator.check_values();

    // 3. v1 is no longer served. A client has used it since the migration.
    operator.apply(SECOND, "shared", V1, json!({ "note": "m" }));
    operator.expected.get_mut("shared").unwrap()["note"] = "m".into();
    operator.apply_crd(&crd).await;
    operator.migrate().await.unwrap();
    operator.check_values();

    // 4. v1 is removed.
    crd["spec"]["versions"].as_array_mut().unwrap().remove(V1);
    operator.apply_crd(&crd).await;
    *operator.webhook.lock().unwrap() = None;
    operator.check_values();

    // 5. The webhook is taken off, although another manager owns its bundle.
    let flags = from_manual("kubectl patch crd NAME ").replace('\'', "");
    operator.kubectl(&format!("patch crd {NAME} {flags}"), &json!({}));
    crd["spec"].as_object_mut().unwrap().remove("conversion");
    operator.apply_crd(&crd).await;
    drop_replicas(&mut operator, CLIENT_SIDE, "late");
    drop_replicas(&mut operator, FIRST, "shared");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs kube-apiserver"]
async fn the_installer_keeps_what_others_own_and_takes_a_webhook_off() {
    let operator = Operator::new().await;
    let install = async |crd: &Value| {
        let crd = serde_json::from_value(crd.clone()).unwrap();
        crd::install(&operator.connection, &crd, IfExists::Replace).await?;
        let live = operator
            .connection
            .cluster_scoped::<Crd>()
            .get(NAME)
            .await?;
        Ok::<_, CrdError>(json!(live.spec))
    };
    let mut crd = operator.crd(V1);
    let conversion = crd["spec"]["conversion"].take();
    install(&crd).await.unwrap();
    let theirs = json!({ "spec": { "conversion": conversion, "names": { "shortNames": ["bk"] } } });
    operator.kubectl(
        &format!("patch crd {NAME} --field-manager=other --type=merge -p {theirs}"),
        &json!({}),
    );
    operator.inject_ca_bundle();
    let live = install(&crd).await.unwrap();
    assert_eq!(
        live["conversion"]["webhook"]["clientConfig"],
        operator.client_config
    );
    assert_eq!(live["names"]["shortNames"], json!(["bk"]));

    // With no object, a breaking change harms nobody.
    crd["spec"]["versions"].as_array_mut().unwrap().truncate(1);
    assert_eq!(
        install(&crd).await.unwrap()["conversion"],
        json!({ "strategy": "None" })
    );

    operator.apply(CLIENT_SIDE, "one", V1, json!({ "note": "n" }));
    let spec = &mut crd["spec"]["versions"][V1]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    spec["properties"].as_object_mut().unwrap().remove("note");
    let error = install(&crd).await.unwrap_err().to_string();
    assert!(error.ends_with("v1 .spec.note: field removed"), "{error}");
    assert_eq!(operator.get("v1", "one")["spec"]["note"], "n");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs kube-apiserver"]
async fn without_a_webhook_an_object_that_would_be_pruned_is_left() {
    let operator = Operator::new().await;
    for storage in [V1, V2] {
        let mut crd = operator.crd(storage);
        crd["spec"]["conversion"].take();
        operator.apply_crd(&crd).await;
        if storage == V1 {
            operator.apply(FIRST, "fits", V1, json!({ "note": "n" }));
            operator.apply(FIRST, "sized", V1, json!({ "size": "3" }));
        }
    }
    let left = left_by(crd::migrate_storage(&operator.connection, NAME, |_| {}).await);
    assert_eq!(
        left,
        ["default/sized: .spec.size of v1 would not come back as it is stored"]
    );
    assert_eq!(operator.get("v1", "sized")["spec"]["size"], "3");
}
