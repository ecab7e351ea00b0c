//! Processes and folders that cannot outlive their owner.
//!
//! Destructors do not run for statics, on Ctrl-C or on a kill. So each one is supervised by a shell that
//! waits on a pipe from this process, and cleans up when the pipe closes.

use std::{
    fs::{self, File, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

const STARTUP_TIMEOUT: Duration = Duration::from_secs(120);

struct Supervisor(Child);

impl Supervisor {
    fn spawn(script: &str, configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Self> {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script, "sh"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // In a process group of its own, the shell survives the Ctrl-C that ends this process.
        shell.process_group(0);
        let child = configure(&mut shell).spawn().context("cannot run sh")?;
        Ok(Self(child))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // Waiting closes the pipe.
        let _ = self.0.wait();
    }
}

pub(crate) struct Process {
    _supervisor: Supervisor,
    log: PathBuf,
}

impl Process {
    pub fn spawn(binary: &Path, arguments: &[String], dir: &Path) -> Result<Self> {
        Self::spawn_with(binary, arguments, &[], dir)
    }

    pub fn spawn_with(
        binary: &Path,
        arguments: &[String],
        variables: &[(&str, &str)],
        dir: &Path,
    ) -> Result<Self> {
        const SCRIPT: &str = r#"exec 3<&0
            "$@" </dev/null 3<&- & child=$!
            { read -r _ <&3; kill -9 "$child"; } & watcher=$!
            wait "$child"; kill "$watcher"; echo "exited" >&2"#;
        let log = dir
            .join(binary.file_name().unwrap_or_default())
            .with_extension("log");
        let file = File::create(&log)?;
        let supervisor = Supervisor::spawn(SCRIPT, |shell| {
            shell
                .arg(binary)
                .args(arguments)
                .envs(variables.iter().copied())
                .current_dir(dir)
                .stderr(file)
        })?;
        Ok(Self {
            _supervisor: supervisor,
            log,
        })
    }

    pub fn wait_until(&self, is_ready: impl Fn() -> bool) -> Result<()> {
        let started = Instant::now();
        while !is_ready() {
            self.check_running()?;
            ensure!(started.elapsed() < STARTUP_TIMEOUT, self.failure());
            thread::sleep(Duration::from_millis(300));
        }
        Ok(())
    }

    pub fn check_running(&self) -> Result<()> {
        ensure!(!self.log_tail().ends_with("exited"), self.failure());
        Ok(())
    }

    fn failure(&self) -> String {
        let name = self.log.file_stem().unwrap_or_default().display();
        format!(
            "{name} did not become ready; its log ends:\n{}",
            self.log_tail()
        )
    }

    fn log_tail(&self) -> String {
        let log = String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(15)..].join("\n")
    }
}

pub(crate) struct TempDir {
    _supervisor: Supervisor,
    path: PathBuf,
}

impl TempDir {
    pub fn new() -> Result<Self> {
        let path = tempfile::Builder::new()
            .prefix("provreq-")
            // It holds the tokens, and etcd's socket.
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?
            .keep();
        // The servers may still be writing at the first try.
        let script = r#"read -r _; rm -rf "$1" || { sleep 2; rm -rf "$1"; }"#;
        Ok(Self {
            _supervisor: Supervisor::spawn(script, |shell| shell.arg(&path))?,
            path,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
