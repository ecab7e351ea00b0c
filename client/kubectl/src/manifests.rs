//! `validate`, `plan` and `convert`, which need only files.

use std::{collections::BTreeSet, io, path::PathBuf};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use provreq_api::crds;
use provreq_workload::lint::{
    Code, Finding, Severity,
    review::{self, PlanOptions, Review},
};
use serde::Serialize;

use crate::{
    input,
    output::{self, Format},
};

/// A finding as `validate` prints it for programs.
#[derive(Serialize)]
struct Located<'a> {
    file: &'a str,
    line: usize,
    severity: Severity,
    code: Code,
    path: &'a str,
    /// The message, followed by the fix.
    message: String,
}

impl<'a> From<&'a Finding> for Located<'a> {
    fn from(finding: &'a Finding) -> Self {
        let separator = if finding.fix.is_empty() { "" } else { "; " };
        Self {
            file: &finding.file,
            line: finding.line,
            severity: finding.severity,
            code: finding.code,
            path: &finding.path,
            message: format!("{}{separator}{}", finding.message, finding.fix),
        }
    }
}

/// With a format, the findings go to standard output as data.
pub fn validate(
    files: &[PathBuf],
    namespace: Option<&str>,
    format: Option<Format>,
    deny_warnings: bool,
) -> Result<()> {
    let review = review::validate(input::read_each(files)?, namespace);
    let printed = match format {
        Some(format) => output::print_objects(
            &Vec::from_iter(review.findings.iter().map(Located::from)),
            format,
        ),
        None => {
            report(&review.findings);
            Ok(())
        }
    };
    // A failed validation decides the exit code, even if the output was closed.
    refuse_errors(&review)?;
    let warnings = review.count(Severity::Warning);
    ensure!(
        warnings == 0 || !deny_warnings,
        "found {warnings} warning(s), and warnings are denied"
    );
    printed
}

pub fn plan(files: &[PathBuf], options: &PlanOptions, format: Format) -> Result<()> {
    print(&review::plan(&input::read(files)?, options), format)
}

pub fn convert(files: &[PathBuf], version: Option<&str>, format: Format) -> Result<()> {
    let documents = input::read(files)?;
    if documents.is_empty() {
        output::note("The input holds no objects.");
    }
    print(&review::convert(documents, version), format)
}

/// The versions that any of our kinds has.
pub fn versions() -> PossibleValuesParser {
    let versions = crds::all().into_iter().flat_map(|crd| crd.spec.versions);
    let names: BTreeSet<_> = versions.map(|version| version.name).collect();
    PossibleValuesParser::new(names.into_iter().map(|name| &*name.leak()))
}

fn print(review: &Review, format: Format) -> Result<()> {
    report(&review.findings);
    refuse_errors(review)?;
    output::print_objects(&review.objects, format)
}

fn refuse_errors(review: &Review) -> Result<()> {
    let errors = review.count(Severity::Error);
    ensure!(errors == 0, "found {errors} error(s)");
    Ok(())
}

pub fn report(findings: &[Finding]) {
    for finding in findings {
        let style = if finding.severity == Severity::Error {
            output::BAD
        } else {
            output::WAITING
        };
        output::note(output::paint(&io::stderr(), style, finding));
    }
}
