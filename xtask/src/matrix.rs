//! The CRDs and clients on each Kubernetes version.

use std::fs;

use anyhow::{Context, Result, ensure};
use provreq_control_plane::{Binaries, ControlPlane, User, VERSIONS};

use crate::{cargo, crd, root};

const CRD_DIRS: [&str; 2] = ["api/crds", "examples/vitess-topo/crds"];
/// The first version that takes the published files as they are.
const UNCHANGED_FROM: u32 = 25;
/// The tests in the integration binary's `matrix` module, each a column.
const CHECKS: [(&str, &str); 5] = [
    ("Create", "creates_typed_objects"),
    ("Cross-version read", "reads_across_versions"),
    ("Watch", "watches"),
    ("Informer", "syncs_informers"),
    ("Invalid refused", "refuses_invalid_objects"),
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
        "| Server | CRDs | Established, structural | {} |\n",
        CHECKS.map(|(title, _)| title).join(" | ")
    );
    table += &format!("|{}\n", "---|".repeat(CHECKS.len() + 3));
    let mut all_passed = true;
    for &version in if args.versions.is_empty() { &VERSIONS[..] } else { &args.versions } {
        eprintln!("Kubernetes {version}");
        let minor = crd::minor_version(version)?;
        let plane = ControlPlane::start(&Binaries::install(version)?)?;
        let mut results = vec![install(&plane, minor)];
        results.extend(CHECKS.map(|(_, test)| check(&plane, test)));
        let crds =
            if minor < UNCHANGED_FROM { format!("`crd --kubernetes 1.{minor}`") } else { "published".into() };
        table += &format!("| {version} | {crds} |");
        for result in results {
            let passed = result.inspect_err(|error| eprintln!("{version}: {error:#}")).is_ok();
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
    for dir in CRD_DIRS.map(|dir| root().join(dir)) {
        let crds = provreq_codegen::crd::read(&dir)?;
        expected += crds.len();
        if minor >= UNCHANGED_FROM {
            plane.apply_crds(&dir)?;
        } else {
            let file = tempfile::Builder::new().suffix(".yaml").tempfile()?;
            fs::write(&file, crd::render(&crds, minor)?.0)?;
            plane.apply_crds(file.path())?;
        }
    }
    let true_conditions = r#"jsonpath={.items[*].status.conditions[?(@.status=="True")].type}"#;
    let conditions = plane.kubectl(&["get", "crd", "-o", true_conditions], "")?;
    ensure!(
        conditions.matches("Established").count() == expected,
        "not all CRDs are established: {conditions}"
    );
    ensure!(!conditions.contains("NonStructuralSchema"), "a schema is not structural");
    Ok(())
}

fn check(plane: &ControlPlane, test: &str) -> Result<()> {
    let output = cargo(&format!("test --workspace --test integration -- --ignored --exact matrix::{test}"))
        .env("PROVREQ_MATRIX_KUBECONFIG", plane.kubeconfig(User::Admin))
        .output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.success() && printed.contains(" 1 passed"), "{printed}");
    Ok(())
}

fn release(text: &str) -> Result<&'static str> {
    let minor = crd::minor_version(text)?;
    let found =
        VERSIONS.into_iter().find(|version| crd::minor_version(version).is_ok_and(|other| other == minor));
    found.with_context(|| format!("the matrix has {}", VERSIONS.join(", ")))
}
