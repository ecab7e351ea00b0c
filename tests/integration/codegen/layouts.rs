//! The recipe for types that cannot be included by path, on the two crates in `tests/cases/layout`.

use std::{fs, process::Command};

use super::fixtures::{copy, linking};
use crate::support::{
    case,
    program::{Run, run},
};

const WITH_GENERATED: &[&str] = &["--cfg", "feature=\"generated\""];

#[test]
#[ignore = "compiles the cases"]
fn a_generator_that_links_the_operator_builds_whatever_state_the_generated_code_is_in() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    copy(&case("layout"), dir, &str::to_owned);
    let build = |name: &str, flags: &[&str]| -> Run {
        let mut rustc = linking("rustc");
        rustc
            .args([
                "--crate-type=lib",
                "-L.",
                "--crate-name",
                name,
                &format!("{name}/src/lib.rs"),
            ])
            .args(flags);
        run(
            rustc
                .args((name == "operator").then_some("--extern=shared"))
                .current_dir(dir),
            "",
        )
    };
    let build_both = |flags| {
        ["shared", "operator"]
            .map(|name| build(name, flags).stderr)
            .concat()
    };
    let build_generator = || {
        assert_eq!(build_both(&[]), "");
        let mut rustc = linking("rustc");
        rustc.args([
            "-L.",
            "--extern=shared",
            "--extern=operator",
            "generator.rs",
        ]);
        assert_eq!(run(rustc.current_dir(dir), "").stderr, "");
    };
    let generator = |arguments: &str, code: i32, words: &str| {
        let ran = run(
            Command::new(dir.join("generator"))
                .args(arguments.split_whitespace())
                .current_dir(dir),
            "",
        );
        let said = ran.stdout + &ran.stderr;
        assert!(
            ran.code == code && said.contains(words),
            "{arguments}: {} {said}",
            ran.code
        );
    };

    build_generator();
    generator("--check", 1, "missing: crds/ovens.example.com_ovens.yaml");
    generator("diff published.yaml", 0, "0 breaking");
    generator("diff absent.yaml", 1, "cannot access absent.yaml");
    generator("--chekc", 2, "--check");
    generator("", 0, "wrote: crds/shelves.example.com_shelves.yaml");
    generator("--check", 0, "");
    assert_eq!(build_both(WITH_GENERATED), "");

    let types = dir.join("operator/src/controller.rs");
    let text = fs::read_to_string(&types).unwrap();
    fs::write(
        &types,
        text.replace("pub place: Option<shared::Place>", "pub fan: Option<Fan>")
            + "type Fan = bool;",
    )
    .unwrap();
    let shared = dir.join("shared/src/lib.rs");
    fs::write(
        &shared,
        fs::read_to_string(&shared)
            .unwrap()
            .replace("Place", "Spot"),
    )
    .unwrap();
    assert!(build_both(WITH_GENERATED).contains("Place"));
    build_generator();
    generator("diff published.yaml", 1, ".spec.place: field removed");
    generator("", 1, ".spec.place: field removed");
    generator(
        "--accept-breaking",
        0,
        "wrote: src/generated/apply/ovens_v1.rs",
    );
    assert_eq!(build_both(WITH_GENERATED), "");
}
