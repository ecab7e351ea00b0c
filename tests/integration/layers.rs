//! The line between the crates for any kind and the crates for our kinds.

use std::{collections::BTreeSet, fs, path::PathBuf};

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use crate::support::{
    program::{cargo, run},
    root,
};

#[test]
fn the_generic_crates_name_no_kind_of_ours() {
    const OURS: [&str; 9] = [
        "provisioning",
        "kueue",
        "autoscal",
        "vitess",
        "podsets",
        "gke",
        "api/crds",
        "provreq_api",
        "provreq-api",
    ];
    for folder in ["api/schema", "client/envtest", "client/runtime", "codegen"] {
        let files = files_below(folder);
        assert!(files.len() > 5, "{folder}");
        for path in files {
            // It lists Kubernetes' own types, its pod autoscalers among them.
            if path.ends_with("builtin/table.txt") {
                continue;
            }
            let text = fs::read_to_string(&path).unwrap().to_lowercase();
            assert_eq!(
                OURS.iter().find(|name| text.contains(**name)),
                None,
                "{path:?}"
            );
        }
    }
}

/// The crates that a package links with these arguments to `cargo tree`.
fn linked(arguments: &str) -> BTreeSet<String> {
    let tree = run(
        &mut cargo(&format!(
            "tree --edges normal --prefix none --package {arguments}"
        )),
        "",
    );
    assert_eq!(tree.code, 0, "{}", tree.stderr);
    let names = tree
        .stdout
        .lines()
        .filter_map(|line| line.split(' ').next());
    names.map(Into::into).collect()
}

#[test]
fn each_user_links_only_what_they_asked_for() {
    for (arguments, needed, unneeded) in [
        (
            "vitess-topo",
            "provreq-runtime",
            &["provreq-api", "provreq-client", "cel"][..],
        ),
        (
            "provreq-api",
            "provreq-schema",
            &["provreq-workload", "tokio", "cel"],
        ),
        ("provreq-client", "provreq-workload", &["cel"]),
        (
            "provreq-client --no-default-features",
            "provreq-api",
            &["provreq-workload", "cel"],
        ),
    ] {
        let linked = linked(arguments);
        assert!(linked.contains(needed), "{arguments}: {needed}");
        for name in unneeded {
            assert!(!linked.contains(*name), "{arguments}: {name}");
        }
    }
}

#[test]
fn each_module_of_the_workload_crate_uses_only_those_before_it() {
    const ORDER: [&str; 6] = ["kinds", "plan", "diagnose", "finding", "lint", "explain"];
    let import = Regex::new(r"(?m)^[^/\n]*\bcrate::(\{[^;]*|\w+)").unwrap();
    for (position, module) in ORDER.into_iter().enumerate() {
        let files = files_below(&format!("api/workload/src/{module}"));
        assert!(!files.is_empty(), "{module}");
        for path in files {
            let text = fs::read_to_string(&path).unwrap();
            for found in import.captures_iter(&text) {
                let used = first_segments(&found[1]);
                let later = ORDER[position + 1..]
                    .iter()
                    .find(|later| used.contains(later));
                assert_eq!(later, None, "{path:?}");
            }
        }
    }
}

/// Gives `a` and `c` for `{a::b, c::{d, e}}`.
fn first_segments(tree: &str) -> Vec<&str> {
    let mut depth = 0;
    let items = tree.trim_start_matches('{').split(|character| {
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    });
    items
        .filter_map(|item| item.trim().split([':', '}']).next())
        .collect()
}

fn files_below(folder: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(root().join(folder))
        .into_iter()
        .map(Result::unwrap);
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(DirEntry::into_path)
        .collect()
}
