//! Measuring work in a process of its own, whose CPU time and peak memory are that work's alone.

use std::{
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader, Lines},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// The most address space that a measured process gets, so that a blow-up ends it and not the machine.
const MEMORY_CAP_KIB: usize = 2 << 20;

/// What a measured process has used so far.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    /// How much work it did: objects, events or bytes.
    pub count: usize,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// Linux keeps each thread's time on the CPU in nanoseconds.
pub fn print_usage(count: usize) -> Result<()> {
    let mut nanoseconds = 0.0;
    for thread in fs::read_dir("/proc/self/task").context("the benchmarks need Linux")? {
        let stat = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += stat.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .context("no VmHWM")?;
    let peak_mib = peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0;
    println!(
        "{}",
        serde_json::to_string(&Usage {
            count,
            cpu_seconds: nanoseconds / 1e9,
            peak_mib
        })?
    );
    Ok(())
}

/// A process that prints its usage. It is ended when dropped.
pub struct Measured {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Measured {
    /// Runs this program with other arguments.
    pub fn start(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Self> {
        Self::start_program(&std::env::current_exe()?, arguments)
    }

    pub fn start_program(
        program: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Self> {
        let mut child = Command::new("sh")
            .args([
                "-c",
                &format!(r#"ulimit -v {MEMORY_CAP_KIB} && exec "$0" "$@""#),
            ])
            .arg(program)
            .args(arguments)
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().context("no pipe")?).lines();
        Ok(Self { child, output })
    }

    /// Waits for it to print its usage.
    pub fn usage(&mut self) -> Result<Usage> {
        Ok(serde_json::from_str(
            &self
                .output
                .next()
                .context("a measured process ended early")??,
        )?)
    }
}

impl Drop for Measured {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// How a value is spelled on the command line.
pub fn argument(value: &impl clap::ValueEnum) -> String {
    value
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .unwrap_or_default()
}
