//! The plugin beside kubectl, with the same kubeconfigs and flags.

use std::{fs, path::Path, process::Command};

use provreq_control_plane::Binaries;
use serde_json::{Value, json};

use super::{kubeconfig, user_with_plugin};
use crate::support::{
    program::{Run, plugin, run},
    request, shared,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sees {
    TheRequest,
    /// It is let in, to another namespace.
    Nothing,
    AnError,
}

fn sight(found: &Run) -> Sees {
    match (found.code, found.stdout.trim()) {
        (0, "provisioningrequest.autoscaling.x-k8s.io/here") => Sees::TheRequest,
        (0, "") => Sees::Nothing,
        (1, "") => Sees::AnError,
        _ => panic!("{} {} {}", found.code, found.stdout, found.stderr),
    }
}

/// What kubectl and the plugin see, with the files in the folder.
fn both(folder: &Path, files: &str, flags: &str) -> [Run; 2] {
    let mut kubectl = Command::new(Binaries::find().unwrap().dir().join("kubectl"));
    kubectl
        .args(["get", "provreq"])
        .env_remove("KUBERNETES_SERVICE_HOST");
    [kubectl, plugin("get provreq")].map(|mut command| {
        command.args(["-o", "name"]).args(flags.split_whitespace());
        run(
            command
                .current_dir(folder)
                .env("HOME", folder)
                .env("KUBECONFIG", files),
            "",
        )
    })
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_plugin_reaches_the_cluster_that_kubectl_reaches_as_the_same_user() {
    use Sees::*;
    let cluster = shared().cluster().await;
    cluster.create(request("here")).await;
    let namespace = &cluster.namespace;
    let mut good = kubeconfig();
    good["contexts"][0]["context"]["namespace"] = json!(namespace);
    let [token, server, authority] = [
        "/users/0/user/token",
        "/clusters/0/cluster/server",
        "/clusters/0/cluster/certificate-authority",
    ]
    .map(|path| good.pointer(path).unwrap().as_str().unwrap().to_owned());
    let spare = |list: &str, name: &str, mut entry: Value| {
        entry["name"] = json!(name);
        json!({ list: [entry] }).to_string()
    };

    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(".kube")).unwrap();
    for (name, text) in [
        ("good", good.to_string()),
        (".kube/config", good.to_string()),
        ("windows", "\u{feff}current-context: test\r\n".to_owned()),
        ("empty", String::new()),
        ("unset", "current-context: \"\"\n".into()),
        ("elsewhere", "current-context: absent\n".into()),
        ("broken", "clusters: [\n".into()),
        ("token", format!("{token}\n")),
        ("token-crlf", format!("{token}\r\n")),
        ("stale", "stale\n".into()),
        (
            "other-user",
            spare("users", "other", good["users"][0].clone()),
        ),
        (
            "other-cluster",
            spare("clusters", "other", good["clusters"][0].clone()),
        ),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }

    let prints = |token: &str| user_with_plugin(&format!(r#"credential '{{"token":"{token}"}}'"#));
    let with_token = |mut user: Value| {
        user["token"] = json!(token);
        user
    };
    let (user, context, url) = (
        "/users/0/user",
        "/contexts/0/context/namespace",
        "/clusters/0/cluster/server",
    );
    let none = || ("/current-context", json!("test"));
    let wrong_user = || (user, json!({ "token": "stale" }));
    let wrong_server = || (url, json!("https://127.0.0.1:1"));
    let by_flags = format!("--server {server} --token {token} -n {namespace}");
    // KUBECONFIG, the change that the file `edited` has, and the flags.
    let rows = [
        ("good", none(), String::new(), TheRequest),
        ("", none(), String::new(), TheRequest),
        ("absent:good:good:", none(), String::new(), TheRequest),
        ("unset:empty:good", none(), String::new(), TheRequest),
        ("windows:good", none(), String::new(), TheRequest),
        ("elsewhere:good", none(), String::new(), AnError),
        (
            "elsewhere:good",
            none(),
            "--context absent --context test".into(),
            TheRequest,
        ),
        ("broken:good", none(), String::new(), AnError),
        ("broken", none(), "--kubeconfig good".into(), TheRequest),
        (
            "good",
            none(),
            "--context= --namespace= --user= --cluster= --server= --token= --kubeconfig=".into(),
            TheRequest,
        ),
        (
            "good",
            none(),
            format!("-n default -n {namespace} --request-timeout 0 -v=6"),
            TheRequest,
        ),
        (
            "good",
            none(),
            "--request-timeout=20 --v 2".into(),
            TheRequest,
        ),
        ("edited", (context, json!("")), String::new(), Nothing),
        (
            "edited",
            (user, json!({ "tokenFile": "token" })),
            String::new(),
            TheRequest,
        ),
        (
            "edited",
            (user, json!({ "tokenFile": "token-crlf" })),
            String::new(),
            TheRequest,
        ),
        (
            "edited",
            (user, json!({ "tokenFile": "token", "token": "stale" })),
            String::new(),
            TheRequest,
        ),
        (
            "edited",
            (user, with_token(json!({ "tokenFile": "stale" }))),
            String::new(),
            AnError,
        ),
        (
            "edited",
            (user, with_token(json!({ "tokenFile": "absent" }))),
            String::new(),
            TheRequest,
        ),
        (
            "edited",
            (user, json!({ "tokenFile": "absent" })),
            String::new(),
            AnError,
        ),
        (
            "edited",
            (user, json!({ "token": "a\nb" })),
            String::new(),
            AnError,
        ),
        (
            "./edited",
            (
                user,
                with_token(
                    json!({ "tokenFile": "", "client-key": "", "client-certificate-data": "", "as": "" }),
                ),
            ),
            String::new(),
            TheRequest,
        ),
        ("edited", (user, prints(&token)), String::new(), TheRequest),
        ("edited", (user, prints("stale")), String::new(), AnError),
        (
            "edited",
            (user, with_token(user_with_plugin("exit 1"))),
            String::new(),
            TheRequest,
        ),
        (
            "edited",
            (user, user_with_plugin("exit 1")),
            format!("--token {token}"),
            TheRequest,
        ),
        (
            "edited",
            (user, user_with_plugin("echo [")),
            String::new(),
            AnError,
        ),
        (
            "edited",
            (url, json!(server.replace("https://", ""))),
            String::new(),
            AnError,
        ),
        (
            "edited",
            (url, json!(format!("{server}/"))),
            String::new(),
            TheRequest,
        ),
        ("edited", (url, json!("/path")), String::new(), AnError),
        (
            "edited:other-user",
            wrong_user(),
            "--user other".into(),
            TheRequest,
        ),
        ("good", none(), "--user absent".into(), AnError),
        (
            "edited:other-cluster",
            wrong_server(),
            "--cluster other".into(),
            TheRequest,
        ),
        ("good", none(), "--cluster absent".into(), AnError),
        ("edited", wrong_server(), format!("-s {server}"), TheRequest),
        (
            "empty",
            none(),
            format!("{by_flags} --certificate-authority {authority}"),
            TheRequest,
        ),
        (
            "empty",
            none(),
            format!("{by_flags} --insecure-skip-tls-verify"),
            TheRequest,
        ),
        ("empty", none(), by_flags.clone(), AnError),
        ("good", none(), "--as nobody".into(), AnError),
        (
            "good",
            none(),
            "--as nobody --as-group a --as-group system:masters".into(),
            TheRequest,
        ),
        ("good", none(), "--as-group system:masters".into(), AnError),
    ];
    let mut differences = Vec::new();
    for (files, (path, value), flags, expected) in rows {
        let mut edited = good.clone();
        *edited.pointer_mut(path).unwrap() = value.clone();
        fs::write(folder.path().join("edited"), edited.to_string()).unwrap();
        let found = both(folder.path(), files, &flags);
        if found.each_ref().map(sight) != [expected; 2] {
            let [kubectl, ours] = found.map(|found| (sight(&found), found.stderr));
            differences.push(format!(
                "{files} {value} {flags}: kubectl {kubectl:?}, ours {ours:?}"
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    let [_, verbose] = both(folder.path(), "good", "-v 6");
    assert!(verbose.stderr.contains("/provisioningrequests?") && !verbose.stderr.contains(&token));
}

#[test]
fn no_error_shows_a_secret() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    let failing =
        json!({ "users": [{ "name": "u", "user": user_with_plugin("echo hush; exit 3") }] });
    let broken = "users:\n- name: u\n  user:\n    token: hush\n   as: [\n";
    for (text, cause) in [
        (failing.to_string(), "exit status: 3"),
        (broken.into(), "line 5"),
    ] {
        fs::write(&file, text).unwrap();
        let said = run(
            plugin("get --user u -s https://127.0.0.1:1").env("KUBECONFIG", &file),
            "",
        )
        .stderr;
        assert!(said.contains(cause) && !said.contains("hush"), "{said}");
    }
}

#[test]
fn in_a_pod_only_a_kubeconfig_that_chooses_nothing_leads_to_the_service_account() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    for (text, cause) in [
        ("clusters: [", "failed to parse kubeconfig"),
        ("current-context: absent", "context: absent"),
        // A pod's port is a number.
        ("current-context: ''", "failed to parse cluster port"),
    ] {
        fs::write(&file, text).unwrap();
        let mut command = plugin("get");
        command
            .env("KUBECONFIG", &file)
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        let said = run(command.env("KUBERNETES_SERVICE_PORT", "none"), "").stderr;
        assert!(
            said.contains(cause) && said.contains("port") == cause.contains("port"),
            "{said}"
        );
    }
}
