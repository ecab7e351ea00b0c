//! Building a sample against the libraries of the workspace's test build.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::samples::{Form, Sample};
use crate::{cargo, tutorial};

/// The crates that a sample may use, beside ours.
const THIRD_PARTY: [&str; 10] = [
    "anyhow",
    "futures",
    "jiff",
    "k8s_openapi",
    "kube",
    "schemars",
    "serde",
    "serde_json",
    "thiserror",
    "tokio",
];

pub enum Verdict {
    Works,
    /// With what was printed.
    Fails(String),
}

pub struct Compiler {
    /// The file of each library, by name.
    libraries: BTreeMap<String, PathBuf>,
}

impl Compiler {
    pub fn new() -> Result<Self> {
        let mut build = cargo("test --workspace --no-run --message-format=json-render-diagnostics");
        let built = build.stderr(Stdio::inherit()).output()?;
        ensure!(built.status.success(), "the workspace does not build");
        let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter();
        let mut artifacts: Vec<Value> = messages.collect::<Result<_, _>>()?;
        // serde is built for kube's macros too, with fewer features. The later one is kept.
        artifacts.sort_by_key(|artifact| artifact["features"].as_array().map(Vec::len));

        let mut libraries = BTreeMap::new();
        for artifact in &artifacts {
            let name = artifact["target"]["name"].as_str().unwrap_or_default();
            let file = artifact["filenames"][0].as_str().unwrap_or_default();
            let is_ours = artifact["package_id"]
                .as_str()
                .is_some_and(|id| id.starts_with("path+"));
            if file.ends_with(".rlib") && (is_ours || THIRD_PARTY.contains(&name)) {
                libraries.insert(name.into(), file.into());
            }
        }
        Ok(Self { libraries })
    }

    /// Tries `text` in the sample's place. A doctest runs unless it is marked `no_run`.
    pub fn try_sample(&self, sample: &Sample, text: &str) -> Result<Verdict> {
        let scratch = tempfile::tempdir()?;
        let dir = scratch.path();
        match sample.form {
            Form::Doctest => {
                fs::write(dir.join("sample.md"), text)?;
                self.run("rustdoc", "--test sample.md", dir)
            }
            Form::Tutorial => {
                tutorial::write(text, dir)?;
                for arguments in [
                    "src/lib.rs --crate-name=gpu_gate --crate-type=lib --emit=metadata",
                    "src/main.rs --extern=gpu_gate=libgpu_gate.rmeta --emit=metadata",
                    "tests/resume.rs --extern=gpu_gate=libgpu_gate.rmeta --test --emit=metadata",
                ] {
                    if let failure @ Verdict::Fails(_) = self.run("rustc", arguments, dir)? {
                        return Ok(failure);
                    }
                }
                Ok(Verdict::Works)
            }
        }
    }

    fn run(&self, program: &str, arguments: &str, dir: &Path) -> Result<Verdict> {
        let all_libraries = self.libraries.get("kube").and_then(|file| file.parent());
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(dir);
        command
            .args(["--edition=2024", "-L"])
            .arg(all_libraries.context("kube was not built")?);
        for (name, file) in &self.libraries {
            command.arg(format!("--extern={name}={}", file.display()));
        }
        let output = command
            .output()
            .with_context(|| format!("cannot run {program}"))?;
        if output.status.success() {
            return Ok(Verdict::Works);
        }
        let printed = [output.stdout, output.stderr].concat();
        Ok(Verdict::Fails(String::from_utf8_lossy(&printed).into()))
    }
}
