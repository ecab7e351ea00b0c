//! gzip.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::WatchEvent};
use provreq_client::Connection;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Notify,
};

use super::{Server, kubeconfig};
use crate::support::{PATIENCE, next, shared};

#[tokio::test]
async fn a_compressed_watch_gives_each_event_before_the_next_is_sent() {
    let seen = Arc::new(Notify::new());
    let go_on = seen.clone();
    let server = Server::start(move |_, mut socket| {
        let go_on = go_on.clone();
        async move {
            socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\n").await.unwrap();
            let mut encoder = GzEncoder::new(Vec::new(), Default::default());
            for size in [0, 100_000, 1] {
                let object =
                    json!({ "metadata": { "name": size.to_string() }, "data": { "a": "x".repeat(size) } });
                writeln!(encoder, "{}", json!({ "type": "ADDED", "object": object })).unwrap();
                encoder.flush().unwrap();
                socket.write_all(&std::mem::take(encoder.get_mut())).await.unwrap();
                go_on.notified().await;
            }
        }
    })
    .await;
    let maps = Connection::from_config(server.config.clone())
        .unwrap()
        .all_namespaces::<ConfigMap>();
    let mut events = maps.watch(&Default::default(), "0").await.unwrap();
    for name in ["0", "100000", "1"] {
        assert!(
            matches!(next(&mut events).await, Ok(WatchEvent::Added(map)) if map.name_any() == name)
        );
        seen.notify_one();
    }
}

/// A port that leads to `upstream`, and a count of the bytes that have come from there.
async fn counting_relay(upstream: String) -> (u16, Arc<AtomicU64>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let count = Arc::new(AtomicU64::new(0));
    let counter = count.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut from_client, mut to_client) = client.into_split();
            let (mut from_server, mut to_server) =
                TcpStream::connect(&upstream).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
            let counter = counter.clone();
            tokio::spawn(async move {
                let mut buffer = [0; 4096];
                while let Ok(length @ 1..) = from_server.read(&mut buffer).await {
                    counter.fetch_add(length as u64, Ordering::Relaxed);
                    let _ = to_client.write_all(&buffer[..length]).await;
                }
            });
        }
    });
    (port, count)
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn a_list_comes_compressed_unless_the_kubeconfig_says_otherwise() {
    const SIZE: u64 = 500_000;
    let cluster = shared().cluster().await;
    let large =
        json!({ "metadata": { "name": "large" }, "data": { "a": "x".repeat(SIZE as usize) } });
    let maps = cluster
        .clients
        .connection()
        .namespaced::<ConfigMap>(&cluster.namespace);
    maps.create(&Default::default(), &serde_json::from_value(large).unwrap())
        .await
        .unwrap();

    for is_disabled in [false, true] {
        let mut kubeconfig = kubeconfig();
        let entry = &mut kubeconfig["clusters"][0]["cluster"];
        let (port, received) =
            counting_relay(entry["server"].as_str().unwrap().replace("https://", "")).await;
        entry["server"] = format!("https://127.0.0.1:{port}").into();
        entry["disable-compression"] = is_disabled.into();
        let kubeconfig = serde_json::from_value(kubeconfig).unwrap();
        let connection = Connection::from_kubeconfig(kubeconfig, &Default::default())
            .await
            .unwrap();

        let config = provreq_client::informer::InformerConfig::default().consistent_first_list();
        let informer = connection
            .namespaced::<ConfigMap>(&cluster.namespace)
            .informer_with(config);
        informer.wait_for_sync(PATIENCE).await.unwrap();
        assert!(informer.lister().get(&cluster.namespace, "large").is_some());
        assert_eq!(received.load(Ordering::Relaxed) > SIZE, is_disabled);
    }
}
