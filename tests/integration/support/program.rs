//! Running cargo and the examples.

use std::{
    env,
    io::Write,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use provreq_api::manifest;
use serde_json::Value;

use super::root;

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Run {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The program may exit without reading.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
    Run::of(child)
}

pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split(' ')).current_dir(root());
    // Left in, these would make build scripts run again.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command
}

/// The folder of the running build, such as `target/debug`.
pub fn profile_dir() -> PathBuf {
    env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .into()
}

/// The folder that has the plugin, and the examples below it.
pub fn programs_dir() -> PathBuf {
    static BUILT: LazyLock<Run> =
        LazyLock::new(|| run(&mut cargo("build --workspace --examples --bins"), ""));
    assert_eq!(BUILT.code, 0, "{}", BUILT.stderr);
    profile_dir().with_file_name("debug")
}

/// An example and its arguments, with no kubeconfig within reach.
pub fn example(line: &str) -> Command {
    program(&format!("examples/{line}"))
}

/// The plugin with these arguments, and no kubeconfig within reach.
pub fn plugin(arguments: &str) -> Command {
    program(&format!("kubectl-provreq {arguments}"))
}

fn program(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(programs_dir().join(words.next().unwrap()));
    command
        .args(words)
        .current_dir(root())
        .env("KUBECONFIG", "/nonexistent")
        .env_remove("KUBERNETES_SERVICE_HOST")
        .env_remove("CLICOLOR_FORCE");
    command
}

impl Run {
    /// Waits for the program to end.
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code().unwrap(),
            stdout,
            stderr,
        }
    }

    /// Checks the exit code, and that the standard error has these words.
    #[track_caller]
    pub fn assert(&self, code: i32, words: &str) {
        assert!(
            self.code == code && self.stderr.contains(words),
            "{}: {}",
            self.code,
            self.stderr
        );
    }

    /// What was printed as YAML or JSON, by a program that succeeded.
    pub fn objects(&self) -> Vec<Value> {
        assert_eq!(self.code, 0, "{}", self.stderr);
        let documents = manifest::read("stdout", self.stdout.as_bytes()).unwrap();
        documents
            .into_iter()
            .map(manifest::Document::into_value)
            .collect()
    }

    /// What was printed as one JSON value a line.
    pub fn lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}
