//! Credential plugins that give too little, talk, or hang.

use std::{fs, sync::mpsc, thread};

use k8s_openapi::api::core::v1::ConfigMap;
use provreq_client::Connection;
use serde_json::json;

use super::{kubeconfig, user_with_plugin};
use crate::support::{
    PATIENCE,
    program::{plugin, run},
};

#[test]
fn what_a_plugin_says_is_shown_and_what_it_lacks_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    for (status, cause) in [
        (
            json!({ "token": "" }),
            "sh gave neither a token nor a certificate",
        ),
        (
            json!({ "clientCertificateData": "c" }),
            "sh gave a certificate without its key",
        ),
        (
            json!({ "token": "t", "clientKeyData": "k" }),
            "sh gave a key without its certificate",
        ),
    ] {
        let user = user_with_plugin(&format!(
            "echo enter the code 1234 >&2; credential '{status}'"
        ));
        fs::write(
            &file,
            json!({ "users": [{ "name": "u", "user": user }] }).to_string(),
        )
        .unwrap();
        let said = run(
            plugin("get --user u -s https://127.0.0.1:1").env("KUBECONFIG", &file),
            "",
        )
        .stderr;
        assert!(
            said.starts_with("enter the code 1234\n") && said.contains(cause),
            "{said}"
        );
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn a_plugin_that_hangs_at_renewal_holds_up_neither_calls_nor_the_runtimes_end() {
    let folder = tempfile::tempdir().unwrap();
    let ran = folder.path().join("ran");
    let mut config = kubeconfig();
    let status = json!({ "token": config["users"][0]["user"]["token"], "expirationTimestamp": "2020-01-01T00:00:00Z" });
    // From its second run on, it hangs until the test's folder is gone.
    let script = format!(
        "while [ -e {ran:?} ]; do sleep 1; done; touch {ran:?} 2>&-; credential '{status}'"
    );
    config["users"][0]["user"] = user_with_plugin(&script);

    let (sender, ended) = mpsc::channel();
    thread::spawn(move || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(async {
            let config = serde_json::from_value(config).unwrap();
            let connection = Connection::from_kubeconfig(config, &Default::default())
                .await
                .unwrap();
            for _ in 0..3 {
                connection
                    .namespaced::<ConfigMap>("default")
                    .get_opt("absent")
                    .await
                    .unwrap();
            }
        });
        drop(runtime);
        sender.send(()).unwrap();
    });
    ended.recv_timeout(PATIENCE).unwrap();
}
