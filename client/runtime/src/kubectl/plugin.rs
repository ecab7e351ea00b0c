//! Running a credential plugin. kube runs it three times for each client, and keeps its answer to itself.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use jiff::Timestamp;
use kube::{
    client::AuthError,
    config::{ExecConfig, ExecInteractiveMode},
};
use serde::Deserialize;
use serde_json::json;

/// A token, a certificate with its key, or both.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Secret {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issued {
    #[serde(flatten)]
    pub secret: Secret,
    pub expiration_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Answer {
    status: Option<Issued>,
}

pub(super) fn run(plugin: &ExecConfig) -> Result<Issued, AuthError> {
    let program = plugin.command.as_ref().ok_or(AuthError::MissingCommand)?;
    let may_talk = plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    let is_interactive = may_talk && io::stdin().is_terminal();
    let mut spec = json!({ "interactive": is_interactive });
    if plugin.provide_cluster_info {
        spec["cluster"] = json!(
            plugin
                .cluster
                .as_ref()
                .ok_or(AuthError::ExecMissingClusterInfo)?
        );
    }
    let question =
        json!({ "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec });

    let variables = plugin
        .env
        .iter()
        .flatten()
        .filter_map(|pair| pair.get("name").zip(pair.get("value")));
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", question.to_string());
    for name in plugin.drop_env.iter().flatten() {
        command.env_remove(name);
    }
    command.stdin(if is_interactive {
        Stdio::inherit()
    } else {
        Stdio::null()
    });
    command.stderr(if may_talk {
        Stdio::inherit()
    } else {
        Stdio::piped()
    });

    let mut output = command.output().map_err(|error| {
        let hint = plugin
            .install_hint
            .as_ref()
            .map(|hint| format!("; {hint}"))
            .unwrap_or_default();
        AuthError::AuthExecStart(io::Error::new(
            error.kind(),
            format!("{program}: {error}{hint}"),
        ))
    })?;
    // No error quotes what it printed, which may hold a secret.
    if !output.status.success() {
        output.stdout.clear();
        return Err(AuthError::AuthExecRun {
            cmd: program.clone(),
            out: output.into(),
        });
    }
    let unreadable = |_| AuthError::AuthExec(format!("{program} did not print an ExecCredential"));
    let answer: Answer = serde_saphyr::from_slice(&output.stdout).map_err(unreadable)?;
    answer.status.ok_or(AuthError::ExecPluginFailed)
}
