//! Runs the generator on each case, and writes what it says to `said/`. The test writes `cases.rs`.

use std::fs;

use kube::CustomResourceExt;
use provreq_codegen::{Generator, Kind, Mode, Refinement, Version, crd};

macro_rules! cases {
    ($($case:ident $registration:ident,)*) => {
        $(mod $case;)*

        fn main() {
            $(generate(stringify!($case), $registration!($case));)*
            $(adopt::<$case::v1::Thing>(stringify!($case));)*
        }
    };
}

macro_rules! two_versions {
    ($case:ident) => {
        |generator: Generator| {
            let v1 = Version::of::<$case::v1::Thing>(concat!(stringify!($case), "::v1"));
            let v1beta1 = Version::of::<$case::v1beta1::Thing>(concat!(stringify!($case), "::v1beta1"));
            generator.kind(Kind::new().version(v1).version(v1beta1))
        }
    };
}

macro_rules! its_own {
    ($case:ident) => {
        $case::generator::configure
    };
}

include!("cases.rs");

fn generate(case: &str, register: fn(Generator) -> Generator) {
    let generated = format!("src/{case}_generated");
    let generator = Generator::new(".", "generate").crd_dir(format!("crds/{case}")).types_dir(&generated);
    let generator = generator.client_dir(&generated, "crate");
    let mut said = String::new();
    if case == "first_run" {
        said = format!("with no choice: {}
", register(generator.clone()).run(Mode::Write).unwrap_err());
    }
    match register(generator.refinements(Refinement::ALL)).run(Mode::Write) {
        Ok(report) => said.extend(report.warnings().iter().map(|warning| format!("warning: {warning}
"))),
        Err(error) => said += &format!("error: {error}
"),
    }
    fs::write(format!("said/{case}"), said).unwrap();
}

/// With no refinements, nothing may break on the way from a CRD of kube's that a server would have taken.
fn adopt<K: CustomResourceExt>(case: &str) {
    let kind = Kind::new().version(Version::of::<K>(&format!("{case}::v1")));
    let Ok(ours) = Generator::new(".", "generate").refinements(&[]).kind(kind).crds() else { return };
    let kubes = K::crd();
    let schema = kubes.spec.versions[0].schema.as_ref().and_then(|it| it.open_api_v3_schema.as_ref());
    if schema.is_some_and(|schema| crd::check_structural(schema).is_empty()) {
        let breaking: Vec<_> = crd::diff(&[kubes], &ours).into_iter().filter(|change| change.is_breaking).collect();
        assert!(breaking.is_empty(), "{case}: {breaking:#?}");
    }
}
