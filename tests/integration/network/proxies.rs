//! The plugin beside kubectl, through proxies on loopback.

use std::{fs, process::Command};

use provreq_control_plane::Binaries;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use super::{Server, kubeconfig};
use crate::support::program::{plugin, run};

/// No resolver knows this name. The proxies lead every connection to the test's server.
const BEHIND_THE_PROXY: &str = "cluster.invalid";

async fn tunnel(mut client: TcpStream, upstream: String) {
    let _ = copy_bidirectional(
        &mut client,
        &mut TcpStream::connect(upstream).await.unwrap(),
    )
    .await;
}

async fn socks_proxy(upstream: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            // The greeting, and then the address.
            for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                assert!(client.read(&mut [0; 300]).await.unwrap() > 0);
                client.write_all(reply).await.unwrap();
            }
            tokio::spawn(tunnel(client, upstream.clone()));
        }
    });
    url
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs kube-apiserver"]
async fn the_plugin_takes_the_way_that_kubectl_takes() {
    let direct = kubeconfig()["clusters"][0]["cluster"]["server"]
        .as_str()
        .unwrap()
        .to_owned();
    let upstream = direct.replace("https://", "");
    let socks = socks_proxy(upstream.clone()).await;
    let proxy = Server::start(move |_, mut client| {
        let upstream = upstream.clone();
        async move {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            tunnel(client, upstream).await;
        }
    })
    .await;
    let address = proxy.config.cluster_url.authority().unwrap().to_string();
    let http = format!("http://{address}");
    let with_password = format!("http://user:secret@{address}");
    let hidden = direct.replace("127.0.0.1", BEHIND_THE_PROXY);
    // It leads to this machine too, but does not count as loopback.
    let unspecified = direct.replace("127.0.0.1", "0.0.0.0");

    // The server, the kubeconfig's proxy, HTTPS_PROXY, NO_PROXY, and whether the HTTP proxy is used.
    for (server, named, variable, exempt, is_proxied) in [
        (&hidden, None, &*http, "", true),
        (&hidden, None, &address, "other.invalid,10.0.0.0/8", true),
        (&hidden, None, &with_password, "", true),
        (&hidden, Some(&http), "", "", true),
        (&hidden, Some(&http), "", BEHIND_THE_PROXY, true),
        (&hidden, Some(&socks), &http, "", false),
        (&direct, Some(&http), "", "", true),
        (&direct, None, &http, "", false),
        (&unspecified, None, &http, "", true),
        (&unspecified, None, &http, "0.0.0.0", false),
    ] {
        let mut kubeconfig = kubeconfig();
        let cluster = &mut kubeconfig["clusters"][0]["cluster"];
        cluster["server"] = server.as_str().into();
        cluster["tls-server-name"] = "127.0.0.1".into();
        cluster["proxy-url"] = named.cloned().into();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kubeconfig");
        fs::write(&path, kubeconfig.to_string()).unwrap();

        let mut kubectl = Command::new(Binaries::find().unwrap().dir().join("kubectl"));
        kubectl.args(["get", "--raw", "/version"]);
        for mut command in [kubectl, plugin("get"), plugin("get --context test")] {
            command
                .env_clear()
                .envs([("HTTPS_PROXY", variable), ("NO_PROXY", exempt)]);
            command.env("KUBECONFIG", &path).env("HOME", folder.path());
            let found = tokio::task::block_in_place(|| run(&mut command, ""));
            let heads = proxy.take_heads();
            assert_eq!(
                (found.code, !heads.is_empty()),
                (0, is_proxied),
                "{command:?} {named:?}: {}",
                found.stderr
            );
            assert!(
                heads.iter().all(|head| head.contains("proxy-authorization") == (variable == with_password))
            );
        }
    }
}
