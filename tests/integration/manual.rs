//! What the manual promises, beyond its samples, which are doctests.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use regex::Regex;

use crate::{
    codegen::linking,
    support::{Plane, only_v1beta1, program::run, root, shared, tutorial},
};

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

fn captured(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
#[ignore = "needs kube-apiserver, and compiles the tutorial"]
fn the_tutorials_tests_pass_and_both_fail_for_a_missing_verb() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    tutorial::write(tutorial::PAGE, dir).unwrap();
    let library = "--extern=gpu_gate=libgpu_gate.rlib";
    for arguments in [
        &["src/lib.rs", "--crate-name=gpu_gate", "--crate-type=lib"][..],
        &["src/main.rs", library, "--emit=metadata"],
        &["tests/resume.rs", library, "--test"],
    ] {
        let built = run(linking("rustc").args(arguments).current_dir(dir), "");
        assert_eq!(built.code, 0, "{}", built.stderr);
    }
    let test = || run(Command::new(dir.join("resume")).current_dir(dir), "").stdout;
    let printed = test();
    assert!(printed.contains("2 passed; 0 failed"), "{printed}");
    let manifest = fs::read(dir.join("deploy.yaml")).unwrap();
    shared()
        .kubectl(
            &["apply", "--dry-run=server", "--validate=strict", "-f", "-"],
            manifest,
        )
        .unwrap();

    tutorial::write(
        &tutorial::PAGE.replace("[get, list, watch, patch]", "[get, list, watch]"),
        dir,
    )
    .unwrap();
    let printed = test();
    let reports: Vec<_> = printed.split(" stdout ----").skip(1).collect();
    assert!(printed.contains("0 passed; 2 failed"), "{printed}");
    assert!(
        reports.len() == 2
            && reports
                .iter()
                .all(|report| report.contains("forbidden to patch")),
        "{printed}"
    );
}

#[test]
fn every_code_has_a_meaning_and_a_cure_and_no_other_is_listed() {
    let variants = |file: &str, name: &str| -> BTreeSet<String> {
        let body = captured(&format!(r"(?s)pub enum {name} \{{(.*?)\n\}}"), &read(file)).remove(0);
        let names = captured(r"(?m)^    (\w+),$", &body).into_iter();
        names
            .map(|variant| heck::AsKebabCase(variant).to_string())
            .collect()
    };
    let codes = variants("api/workload/src/finding/code.rs", "Code");
    assert!(codes.is_superset(&variants("api/schema/src/validation/fault.rs", "FaultKind")));
    assert!(codes.is_superset(&variants("api/schema/src/manifest/error.rs", "ErrorKind")));
    let listed = captured(
        r"(?m)^\| `([a-z-]+)` \| [^|]+ \| [^|]+ \|$",
        &read("docs/codes.md"),
    )
    .into_iter()
    .collect();
    let amiss: Vec<_> = codes.symmetric_difference(&listed).collect();
    assert!(amiss.is_empty(), "{amiss:?}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_and_every_page_is_linked() {
    let (mut broken, readme) = (Vec::new(), read("README.md"));
    for page in files_in("docs").chain(["README.md", "CHANGELOG.md"].map(|name| root().join(name)))
    {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("{name})")),
            "{name}"
        );
        for link in captured(r"\]\(([^:) ]+)\)", &fs::read_to_string(&page).unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = page.with_file_name(if file.is_empty() { name } else { file });
            let slug = |heading: &String| {
                heading
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace([',', '\'', '`', '.'], "")
            };
            let headings = captured(
                r"(?m)^#+ (.*)$",
                &fs::read_to_string(&target).unwrap_or_default(),
            );
            if !target.exists()
                || !(anchor.is_empty() || headings.iter().any(|heading| slug(heading) == anchor))
            {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_readme_installs_the_missing_crds_and_leaves_those_of_others() {
    let plane = Plane::empty();
    let theirs = serde_json::json!(only_v1beta1()).to_string();
    plane
        .kubectl(
            &["apply", "--server-side", "--field-manager=gke", "-f", "-"],
            theirs,
        )
        .unwrap();
    let spec_of = |name| plane.kubectl(&["get", "crd", name, "-o=jsonpath={.spec}"], "");
    let before = spec_of("provisioningrequests.autoscaling.x-k8s.io").unwrap();

    let line = captured(r"(?m)^kubectl (.*) api/crds/ ", &read("README.md")).remove(0);
    let folder = root().join("api/crds").display().to_string();
    let arguments: Vec<_> = line.split(' ').chain([folder.as_str()]).collect();
    let error = plane.kubectl(&arguments, "").unwrap_err().to_string();
    assert!(error.contains("already exists"), "{error}");
    assert_eq!(
        spec_of("provisioningrequests.autoscaling.x-k8s.io").unwrap(),
        before
    );
    spec_of("provisioningrequestconfigs.kueue.x-k8s.io").unwrap();
}
