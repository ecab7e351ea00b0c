//! Reading and linting manifests of awkward shapes, which must cost in line with their size.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use provreq_api::manifest;
use provreq_workload::lint;
use serde_json::json;

use crate::{
    process::{Measured, argument, print_usage},
    report::{Report, Target, median},
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shape {
    /// One key of half the size, above pods that each get a warning.
    LongKey,
    /// A large map within 97 anchored merges.
    NestedMerges,
    /// Lists like `[a, -]`.
    DashLists,
}

impl Shape {
    fn text(self, bytes: usize) -> String {
        const HEAD: &str = "apiVersion: example.com/v1\nkind: Odd\nspec:";
        match self {
            Self::LongKey => {
                let metadata = json!({ "annotations": { "cluster-autoscaler.kubernetes.io/provisioning-class-name": "r" } });
                let pod = json!({ "metadata": metadata, "spec": { "containers": [] } }).to_string();
                let pods = vec![pod.as_str(); bytes / 2 / pod.len()].join(",");
                format!(
                    r#"{{"apiVersion":"example.com/v1","kind":"Odd","{}":[{pods}]}}"#,
                    "k".repeat(bytes / 2)
                )
            }
            Self::NestedMerges => {
                let entries: String = (0..bytes / 13)
                    .map(|index| format!("k{index:07}: 1, "))
                    .collect();
                let merges: String = (0..97).map(|level| format!("{{<<: &a{level} ")).collect();
                format!("{HEAD} {merges}{{{entries}}}{}\n", "}".repeat(97))
            }
            Self::DashLists => format!("{HEAD}\n{}", "- [a, -]\n".repeat(bytes / 9)),
        }
    }
}

/// What the measured process does.
pub fn read(shape: Shape, megabytes: usize) -> Result<ExitCode> {
    let text = shape.text(megabytes * 1_000_000);
    print_usage(0)?;
    let documents = manifest::read("input", text.as_bytes())?;
    let warnings = lint::objects(documents.iter().map(|document| document.value()));
    ensure!(matches!(shape, Shape::LongKey) != warnings[0].is_empty());
    print_usage(text.len())?;
    Ok(ExitCode::SUCCESS)
}

pub fn run(report: &mut Report) -> Result<()> {
    println!("\n| Shape | Size | CPU | Peak memory |\n|---|---|---|---|");
    for shape in [Shape::LongKey, Shape::NestedMerges, Shape::DashLists] {
        let name = argument(&shape);
        let [small_cpu, small_memory] = cost_per_megabyte(&name, 1)?;
        let [large_cpu, large_memory] = cost_per_megabyte(&name, 10)?;
        for (what, ratio) in [
            ("CPU", large_cpu / small_cpu),
            ("memory", large_memory / small_memory),
        ] {
            report.add(
                &format!("Manifest {name}, {what} per byte at 10 MB / at 1 MB"),
                ratio,
                Target::AtMost {
                    goal: 1.5,
                    limit: 1.5,
                },
            );
        }
    }
    Ok(())
}

fn cost_per_megabyte(shape: &str, megabytes: usize) -> Result<[f64; 2]> {
    let mut cpu = Vec::new();
    let mut memory = Vec::new();
    for _ in 0..5 {
        let mut reader = Measured::start(["read", shape, &megabytes.to_string()])?;
        let before = reader.usage()?;
        let after = reader.usage()?;
        cpu.push(after.cpu_seconds - before.cpu_seconds);
        memory.push(after.peak_mib);
    }
    let [cpu, memory] = [cpu, memory].map(median);
    println!("| {shape} | {megabytes} MB | {cpu:.2} s | {memory:.0} MiB |");
    Ok([cpu, memory].map(|cost| cost / megabytes as f64))
}
