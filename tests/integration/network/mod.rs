//! What lies between a client and its server: compression, proxies, credentials and throttling.

mod bounds;
mod compression;
mod credentials;
mod identities;
mod kubeconfigs;
mod plugins;
mod proxies;
mod trouble;

use std::sync::{Arc, Mutex};

use kube::config::Kubeconfig;
use provreq_control_plane::User;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::support::shared;

/// The shared server's kubeconfig, to be edited.
fn kubeconfig() -> Value {
    json!(Kubeconfig::read_from(shared().kubeconfig(User::Admin)).unwrap())
}

/// The user of a kubeconfig, whose credential plugin is this shell script.
fn user_with_plugin(script: &str) -> Value {
    let api_version = "client.authentication.k8s.io/v1";
    let print = format!(
        r#"credential() {{ printf '{{"apiVersion":"{api_version}","kind":"ExecCredential","status":%s}}' "$1"; }}"#
    );
    let args = ["-c", &format!("{print}\n{script}")];
    json!({ "exec": { "apiVersion": api_version, "command": "sh", "args": args, "interactiveMode": "Never" } })
}

/// An HTTP server on loopback, which hands each connection over after its first request.
struct Server {
    config: kube::Config,
    /// The head of each of those requests, in lower case.
    heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    async fn start<F: Future<Output = ()> + Send + 'static>(
        answer: impl Fn(String, TcpStream) -> F + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(
            format!("http://{}", listener.local_addr().unwrap())
                .parse()
                .unwrap(),
        );
        let heads = Arc::new(Mutex::new(Vec::new()));
        let log = heads.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let mut socket = BufReader::new(socket);
                let mut head = String::new();
                while !head.ends_with("\r\n\r\n") && socket.read_line(&mut head).await.unwrap() > 0
                {
                }
                let head = head.to_lowercase();
                let length = head
                    .lines()
                    .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                socket
                    .read_exact(&mut vec![0; length.unwrap_or(0)])
                    .await
                    .unwrap();
                log.lock().unwrap().push(head.clone());
                tokio::spawn(answer(head, socket.into_inner()));
            }
        });
        Self { config, heads }
    }

    fn take_heads(&self) -> Vec<String> {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}
