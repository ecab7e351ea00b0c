//! `kubectl provreq run` as a process, under the role that the manual gives it.

use std::{
    io::Write,
    process::{Child, Command, Stdio},
};

use provreq_control_plane::User;
use serde_json::Value;

use super::{
    Plane,
    program::{Run, plugin},
};

/// It is killed when it is dropped.
pub struct Running(Option<Child>);

impl Running {
    pub fn start(plane: &Plane, user: User, namespace: &str, flags: &str, input: &[Value]) -> Self {
        let mut child = plugin(&format!("run -f - -n {namespace} {flags}"))
            .env("KUBECONFIG", plane.kubeconfig(user))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let text: String = input
            .iter()
            .map(|object| format!("---\n{object}\n"))
            .collect();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        Self(Some(child))
    }

    pub fn interrupt(&self) {
        let id = self.0.as_ref().unwrap().id();
        let sent = Command::new("sh")
            .args(["-c", &format!("kill -INT {id}")])
            .status();
        assert!(sent.unwrap().success());
    }

    pub async fn end(mut self) -> Run {
        let child = self.0.take().unwrap();
        tokio::task::spawn_blocking(|| Run::of(child))
            .await
            .unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
}

/// Gives the restricted user the manual's role for `run` in the namespace.
pub fn allow_running(plane: &Plane, namespace: &str) {
    let manual = include_str!("../../../docs/rbac.md");
    let role = manual
        .split("```yaml")
        .find(|block| block.contains("name: provreq-run}"))
        .unwrap();
    let role = role.split("```").next().unwrap();
    plane
        .kubectl(&["create", "-n", namespace, "-f", "-"], role)
        .unwrap();
    let binding = [
        "create",
        "rolebinding",
        "run",
        "--role=provreq-run",
        "--user=restricted",
        "-n",
        namespace,
    ];
    plane.kubectl(&binding, "").unwrap();
}
