//! The line between the crates for any kind and the crates for our kinds.

use std::fs;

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
        let mut paths = vec![root().join(folder)];
        let mut files = 0;
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(
                    fs::read_dir(path)
                        .unwrap()
                        .map(|entry| entry.unwrap().path()),
                );
                continue;
            }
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
            files += 1;
        }
        assert!(files > 5, "{folder}");
    }
}

#[test]
fn a_third_partys_client_links_neither_our_kinds_nor_cel() {
    let tree = run(
        &mut cargo("tree --package vitess-topo --edges normal --prefix none"),
        "",
    );
    assert_eq!(tree.code, 0, "{}", tree.stderr);
    let links = |name: &str| {
        tree.stdout
            .lines()
            .any(|line| line.starts_with(&format!("{name} v")))
    };
    assert!(links("provreq-runtime"));
    for name in ["provreq-api", "provreq-client", "cel"] {
        assert!(!links(name), "{name}");
    }
}
