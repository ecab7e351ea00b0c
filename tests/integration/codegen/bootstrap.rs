//! `cargo xtask codegen` on a copy of the workspace whose generated code is gone or broken.

use std::{fs, path::Path};

use crate::support::{
    program::{Run, cargo, profile_dir, run},
    root,
};

/// Copies the sources, and collects the paths of the generated files instead of copying them.
fn copy_sources(path: &Path, to: &Path, generated: &mut Vec<std::path::PathBuf>) {
    let source = root().join(path);
    if source.is_file()
        && path
            .iter()
            .any(|part| part == "generated" || part == "crds")
    {
        generated.push(path.into());
    } else if source.is_file() {
        fs::create_dir_all(to.join(path).parent().unwrap()).unwrap();
        fs::write(to.join(path), fs::read(source).unwrap()).unwrap();
    } else if !path.ends_with("target") && !path.ends_with(".git") {
        for entry in fs::read_dir(source).unwrap() {
            copy_sources(&path.join(entry.unwrap().file_name()), to, generated);
        }
    }
}

#[test]
#[ignore = "builds xtask twice"]
fn codegen_works_with_generated_files_deleted_or_no_longer_compiling() {
    let scratch = tempfile::tempdir().unwrap();
    let mut generated = Vec::new();
    let copy = scratch.path();
    copy_sources(Path::new(""), copy, &mut generated);
    let edit = |path: &str, from: &str, to: &str| {
        let text = fs::read_to_string(copy.join(path)).unwrap();
        assert!(text.contains(from), "{path} has no {from}");
        fs::write(copy.join(path), text.replace(from, to)).unwrap();
    };
    // The copy reuses this build's dependencies. A version of its own keeps its crates apart from ours.
    let version = env!("CARGO_PKG_VERSION");
    for start in ["version = \"", "version = \"="] {
        edit(
            "Cargo.toml",
            &format!("{start}{version}\""),
            &format!("{start}{version}-copy\""),
        );
    }
    let in_copy = |arguments: &str| -> Run {
        let mut command = cargo(arguments);
        command
            .env("CARGO_BUILD_BUILD_DIR", profile_dir().parent().unwrap())
            .env("CARGO_TARGET_DIR", copy.join("target"));
        run(command.current_dir(copy), "")
    };
    let succeeds = |arguments: &str| {
        let run = in_copy(arguments);
        assert_eq!(run.code, 0, "{arguments}: {}", run.stderr);
    };

    let check = in_copy("xtask codegen --check");
    assert_eq!(
        (check.code, check.stdout.matches("missing: ").count()),
        (1, generated.len()),
        "{}",
        check.stderr
    );
    succeeds("xtask codegen");
    for path in &generated {
        assert_eq!(
            fs::read_to_string(copy.join(path)).unwrap(),
            fs::read_to_string(root().join(path)).unwrap(),
            "{path:?}"
        );
    }

    for version in ["v1", "v1beta1"] {
        let start = "pub struct ProvisioningRequestStatus {";
        edit(
            &format!("api/src/types/{version}.rs"),
            start,
            &format!("{start}\n/// New.\npub nodes: Option<i32>,"),
        );
    }
    let build = "build --lib --package provreq-api --package xtask";
    assert!(in_copy(build).stderr.contains("nodes"));
    succeeds("xtask codegen");
    succeeds(build);
    let diff = in_copy(&format!(
        "xtask crd-diff api/crds {}",
        root().join("api/crds").display()
    ));
    assert_eq!(
        (
            diff.code,
            diff.stdout.matches(".status.nodes: field removed").count()
        ),
        (1, 2)
    );
    assert!(
        fs::read_to_string(copy.join("client/src/generated/apply/autoscaling_v1.rs"))
            .unwrap()
            .contains("with_nodes")
    );
}
