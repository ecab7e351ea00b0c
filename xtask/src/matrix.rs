//! The CRDs and clients on each Kubernetes version.

use std::fs;

use anyhow::{Context, Result, ensure};
use provreq_codegen::crd;
use provreq_control_plane::{Binaries, ControlPlane, User, VERSIONS};

use crate::{cargo, root};

const CRD_DIRS: [&str; 2] = ["api/crds", "examples/vitess-topo/crds"];
/// The first version that takes the published files as they are.
const UNCHANGED_FROM: u32 = 25;
/// The files that are installed apart, each with the first version of the matrix that takes it as it is.
const CAPACITY: [(&str, u32); 2] = [
    (
        "api/crds/capacity/autoscaling.x-k8s.io_capacitybuffers.yaml",
        25,
    ),
    (
        "api/crds/capacity/autoscaling.x-k8s.io_capacityquotas.yaml",
        29,
    ),
];
/// The tests in the integration binary's `matrix` module, each a column.
const CHECKS: [(&str, &str); 7] = [
    ("Create", "creates_typed_objects"),
    ("Cross-version read", "reads_across_versions"),
    ("Watch", "watches"),
    ("Informer", "syncs_informers"),
    ("Invalid refused", "refuses_invalid_objects"),
    ("Buffer, quota", "serves_buffers_and_quotas"),
    (
        "Rules left out",
        "takes_exactly_the_rules_that_are_kept_for_it",
    ),
];

#[derive(clap::Args)]
pub struct Args {
    /// Versions such as 1.17; all of them if none is given
    #[arg(value_parser = release)]
    versions: Vec<&'static str>,
}

pub fn run(args: &Args) -> Result<bool> {
    crate::must_succeed(&mut cargo("test --workspace --test integration --no-run"))?;
    let mut table = format!(
        "| Server | Request, config | Buffer | Quota | Established, structural | {} |\n",
        CHECKS.map(|(title, _)| title).join(" | ")
    );
    table += &format!("|{}\n", "---|".repeat(CHECKS.len() + 5));
    let mut all_passed = true;
    for &version in if args.versions.is_empty() {
        &VERSIONS[..]
    } else {
        &args.versions
    } {
        eprintln!("Kubernetes {version}");
        let minor = minor_version(version)?;
        let plane = ControlPlane::start(&Binaries::install(version)?)?;
        let mut results = vec![install(&plane, minor)];
        results.extend(CHECKS.map(|(_, test)| check(&plane, test)));
        table += &format!("| {version} |");
        for first in [UNCHANGED_FROM, CAPACITY[0].1, CAPACITY[1].1] {
            table += if minor < first {
                " reduced |"
            } else {
                " published |"
            };
        }
        for result in results {
            let passed = result
                .inspect_err(|error| eprintln!("{version}: {error:#}"))
                .is_ok();
            table += if passed { " ok |" } else { " FAILED |" };
            all_passed &= passed;
        }
        table += "\n";
    }
    print!("{table}");
    Ok(all_passed)
}

fn install(plane: &ControlPlane, minor: u32) -> Result<()> {
    let mut expected = 0;
    for (path, unchanged_from) in CRD_DIRS
        .map(|dir| (dir, UNCHANGED_FROM))
        .into_iter()
        .chain(CAPACITY)
    {
        let path = root().join(path);
        let crds = crd::read(&path)?;
        expected += crds.len();
        if minor >= unchanged_from {
            plane.apply_crds(&path)?;
            continue;
        }
        if unchanged_from > UNCHANGED_FROM && minor >= UNCHANGED_FROM {
            ensure!(
                plane.apply_crds(&path).is_err(),
                "this version takes {} after all",
                path.display()
            );
        }
        let file = tempfile::Builder::new().suffix(".yaml").tempfile()?;
        let mut documents = Vec::new();
        for full in &crds {
            documents.push(crd::to_yaml(&crd::for_kubernetes(full, minor)?.crd)?);
        }
        fs::write(&file, documents.join("---\n"))?;
        plane.apply_crds(file.path())?;
    }
    let true_conditions = r#"jsonpath={.items[*].status.conditions[?(@.status=="True")].type}"#;
    let conditions = plane.kubectl(&["get", "crd", "-o", true_conditions], "")?;
    ensure!(
        conditions.matches("Established").count() == expected,
        "not all CRDs are established: {conditions}"
    );
    ensure!(
        !conditions.contains("NonStructuralSchema"),
        "a schema is not structural"
    );
    Ok(())
}

fn check(plane: &ControlPlane, test: &str) -> Result<()> {
    let output = cargo(&format!(
        "test --workspace --test integration -- --ignored --exact matrix::{test}"
    ))
    .env("PROVREQ_MATRIX_KUBECONFIG", plane.kubeconfig(User::Admin))
    .output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.success() && printed.contains(" 1 passed"),
        "{printed}"
    );
    Ok(())
}

fn release(text: &str) -> Result<&'static str> {
    let minor = minor_version(text)?;
    let found = VERSIONS
        .into_iter()
        .find(|version| minor_version(version).is_ok_and(|other| other == minor));
    found.with_context(|| format!("the matrix has {}", VERSIONS.join(", ")))
}

fn minor_version(text: &str) -> Result<u32> {
    let minor = text
        .trim_start_matches('v')
        .strip_prefix("1.")
        .and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.context("expected a version such as 1.21")
}
