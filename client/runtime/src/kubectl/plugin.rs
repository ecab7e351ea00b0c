//! Running a credential plugin. kube runs it three times for each client, and does not expose its output.

use std::{
    io::{self, IsTerminal, Read},
    process::{Child, Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::{
    client::AuthError,
    config::{ExecConfig, ExecInteractiveMode},
};
use serde::Deserialize;
use serde_json::json;

/// A login in a browser takes minutes. After this the plugin is killed, so that a later call can run it again.
pub(super) const TIME_LIMIT: Duration = Duration::from_mins(5);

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
pub(super) struct ExecCredentialStatus {
    #[serde(flatten)]
    pub secret: Secret,
    pub expiration_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Option<ExecCredentialStatus>,
}

/// Builds the command that runs the plugin, with its `KUBERNETES_EXEC_INFO`.
fn command(plugin: &ExecConfig, program: &str) -> Result<Command, AuthError> {
    let allows_interaction = plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    let is_interactive = allows_interaction && io::stdin().is_terminal();
    let mut spec = json!({ "interactive": is_interactive });
    if plugin.provide_cluster_info {
        let cluster = plugin
            .cluster
            .as_ref()
            .ok_or(AuthError::ExecMissingClusterInfo)?;
        spec["cluster"] = json!(cluster);
    }
    let exec_info =
        json!({ "apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec });

    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten());
    for variable in plugin.env.iter().flatten() {
        if let (Some(name), Some(value)) = (variable.get("name"), variable.get("value")) {
            command.env(name, value);
        }
    }
    command.env("KUBERNETES_EXEC_INFO", exec_info.to_string());
    for name in plugin.drop_env.iter().flatten() {
        command.env_remove(name);
    }
    command.stdin(if is_interactive {
        Stdio::inherit()
    } else {
        Stdio::null()
    });
    // A device login prints its prompt to stderr, whether or not it may read an answer.
    command.stderr(Stdio::inherit()).stdout(Stdio::piped());
    Ok(command)
}

fn start_error(plugin: &ExecConfig, program: &str, error: &io::Error) -> AuthError {
    let mut message = format!("{program}: {error}");
    if error.kind() == io::ErrorKind::NotFound
        && let Some(hint) = &plugin.install_hint
    {
        message += &format!("; {hint}");
    }
    AuthError::AuthExecStart(io::Error::new(error.kind(), message))
}

pub(super) fn run(plugin: &ExecConfig, limit: Duration) -> Result<ExecCredentialStatus, AuthError> {
    let program = plugin.command.as_ref().ok_or(AuthError::MissingCommand)?;
    let mut output = command(plugin, program)?
        .spawn()
        .and_then(|child| output_within(child, limit))
        .map_err(|error| start_error(plugin, program, &error))?;
    // Errors never quote the plugin's output, which may hold a secret.
    if !output.status.success() {
        output.stdout.clear();
        return Err(AuthError::AuthExecRun {
            cmd: program.clone(),
            out: output.into(),
        });
    }
    let unreadable = |_| AuthError::AuthExec(format!("{program} did not print an ExecCredential"));
    let answer: ExecCredential = serde_saphyr::from_slice(&output.stdout).map_err(unreadable)?;
    let issued = answer.status.ok_or(AuthError::ExecPluginFailed)?;
    match issued.secret.problem() {
        Some(problem) => Err(AuthError::AuthExec(format!("{program} gave {problem}"))),
        None => Ok(issued),
    }
}

impl Secret {
    /// What is missing, if a call with these credentials would be anonymous.
    fn problem(&self) -> Option<&'static str> {
        let parts = [
            &self.token,
            &self.client_certificate_data,
            &self.client_key_data,
        ];
        match parts.map(|part| part.as_ref().is_some_and(|text| !text.is_empty())) {
            [_, true, false] => Some("a certificate without its key"),
            [_, false, true] => Some("a key without its certificate"),
            [false, false, false] => Some("neither a token nor a certificate"),
            _ => None,
        }
    }
}

fn output_within(mut child: Child, limit: Duration) -> io::Result<Output> {
    let deadline = Instant::now() + limit;
    let pipe = child.stdout.take();
    let reader = thread::Builder::new().spawn(move || {
        let mut stdout = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut stdout)?;
        }
        io::Result::Ok(stdout)
    })?;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()?
            && reader.is_finished()
        {
            let stdout = reader.join().unwrap_or_else(|_| Ok(Vec::new()))?;
            return Ok(Output {
                status,
                stdout,
                stderr: Vec::new(),
            });
        }
        thread::sleep(Duration::from_millis(5));
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::new(
        io::ErrorKind::TimedOut,
        format!("no answer within {limit:?}"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_that_hangs_is_ended() {
        let plugin =
            serde_json::from_value(json!({ "command": "sleep", "args": ["600"] })).unwrap();
        let error = run(&plugin, Duration::from_millis(50)).err().unwrap();
        assert!(
            error.to_string().ends_with("sleep: no answer within 50ms"),
            "{error}"
        );
    }
}
