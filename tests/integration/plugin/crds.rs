//! `crds`.

use provreq_codegen::crd;

use crate::support::{
    program::{plugin, run},
    root,
};

#[test]
fn the_printed_crds_are_those_of_the_repository() {
    for (flags, folder) in [("", "api/crds"), ("--capacity", "api/crds/capacity")] {
        for format in ["yaml", "json"] {
            let printed = run(&mut plugin(&format!("crds {flags} -o {format}")), "");
            assert_eq!((printed.code, &*printed.stderr), (0, ""));
            assert_eq!(
                crd::from_yaml(printed.stdout.as_bytes()).unwrap(),
                crd::read(&root().join(folder)).unwrap()
            );
        }
    }
}

#[test]
fn an_older_server_gets_the_reduced_form_and_the_user_is_told_what_is_lost() {
    let mut reduced = Vec::new();
    for full in crd::read(&root().join("api/crds")).unwrap() {
        reduced.push(crd::for_kubernetes(&full, 21).unwrap().crd);
    }
    for version in ["1.21", "v1.21.3-gke.100"] {
        let printed = run(&mut plugin(&format!("crds --kubernetes {version}")), "");
        assert_eq!(crd::from_yaml(printed.stdout.as_bytes()).unwrap(), reduced);
        assert!(printed.stderr.starts_with("lost: provisioningrequests."));
    }
}

#[test]
fn a_version_that_cannot_be_served_is_bad_usage() {
    for (version, cause) in [("1.15", "1.16"), ("21", "such as"), ("2.21", "such as")] {
        let printed = run(&mut plugin(&format!("crds --kubernetes {version}")), "");
        assert_eq!((printed.code, &*printed.stdout), (2, ""));
        assert!(printed.stderr.contains(cause), "{}", printed.stderr);
    }
}
