//! `kubectl provreq`, run as a program.

mod cluster;
mod crds;
mod field;
mod habits;
mod large;
mod plan;
mod run;
mod wait;

use serde_json::Value;

/// The causes of a report that was printed as JSON.
fn causes(report: &Value) -> String {
    let findings = report["findings"].as_array().unwrap();
    findings
        .iter()
        .map(|finding| finding["cause"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

/// The codes of the errors and warnings that were printed as text.
fn codes(stderr: &str) -> String {
    let starts = stderr
        .lines()
        .filter_map(|line| line.split_once("warning[").or(line.split_once("error[")));
    starts
        .map(|(_, rest)| rest.split(']').next().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}
