//! The code generator.

mod apis;
mod bootstrap;
mod crds;
mod definitions;
mod diff;
mod evolving;
mod fixtures;
mod layouts;
mod rule_changes;

use std::{fs, path::Path};

pub use fixtures::linking;
use provreq_codegen::{Drift, Error, Generator, Kind, Mode, Refinement, Version};

use crate::support::root;

fn generator(out: &Path, kind: Kind) -> Generator {
    Generator::new(out, "make")
        .source_dir(root().join("tests/integration/codegen/apis"))
        .client_dir("src/generated", "crate")
        .kind(kind)
}

fn thing(older: impl FnOnce(Version) -> Version) -> Kind {
    Kind::new()
        .version(older(Version::of::<apis::v1::Thing>("v1")))
        .version(Version::of::<apis::v2::Thing>("v2"))
}

fn declared(version: Version) -> Version {
    version
        .renamed("ThingSpec", "old_name", "new_name")
        .converted("ThingSpec", "size", "crate::up", "crate::down")
        .by_hand("Shade")
}

fn refusal(kind: Kind) -> String {
    let out = tempfile::tempdir().unwrap();
    let error = generator(out.path(), kind).run(Mode::Write).unwrap_err();
    assert_eq!(
        fs::read_dir(out.path()).unwrap().count(),
        0,
        "it wrote despite {error}"
    );
    error.to_string()
}

#[test]
fn every_unaccounted_difference_is_named_with_what_to_write() {
    assert_eq!(
        refusal(thing(|version| version.only_here("ThingSpec", "typo"))),
        r#"Thing v1 cannot be converted to and from v2:
  `ThingSpec::old_name` has no counterpart `old_name` in v2: write `.renamed("ThingSpec", "old_name", "new_name")`, or `.carried_to_storage("ThingSpec", "old_name")`
  `ThingSpec::size` is `i32` in v1 and `Option<i64>` in v2: write two functions and `.converted("ThingSpec", "size", "crate::to_storage", "crate::from_storage")`, or `.try_converted` if one can fail
  `ThingSpec::new_name` is only in v2: add it to v1, or write `.carried_from_storage("ThingSpec", "new_name")`
  `Shade` has the variant `Dark` only in v2: write `.by_hand("Shade")` and both `From` impls
  the declaration for `ThingSpec` "typo" matches no difference; correct or remove it"#
    );
}

#[test]
fn other_mistakes_stop_the_generator_with_their_cause() {
    let stored = |module| Version::of::<apis::v2::Thing>(module);
    for (kind, cause) in [
        (
            thing(declared),
            "Thing v1 differs in shape from v2 at .spec.old_name, so the server would lose data",
        ),
        (
            thing(|version| declared(version.converted("ThingSpec", "size", "f(); evil", "g"))),
            "is not a Rust path",
        ),
        (
            Kind::new().version(Version::of::<apis::recursive::Tree>("recursive")),
            ".spec.anything: a type is required",
        ),
        (
            Kind::new().version(Version::of::<apis::recursive::Tree>("recursive")),
            "[*]: $ref is not allowed",
        ),
        (
            Kind::new().version(Version::of::<apis::v1::Thing>("v1")),
            "0 versions are stored",
        ),
        (
            Kind::new().version(stored("v2")).version(stored("v2")),
            "registered twice",
        ),
        (
            Kind::new().version(stored("recursive")),
            "found neither `struct Thing`",
        ),
        (Kind::new().version(stored("absent")), "absent.rs"),
        (Kind::new(), "no versions"),
    ] {
        let error = refusal(kind);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn checking_lists_all_drift_and_writing_touches_only_that() {
    let out = tempfile::tempdir().unwrap();
    let generator = generator(out.path(), thing(declared).webhook(Default::default()))
        .refinements(Refinement::ALL);
    let drift = |mode| {
        generator
            .run(mode)
            .unwrap()
            .files()
            .map(|(path, drift)| (path.to_str().unwrap().to_owned(), drift))
            .collect::<Vec<_>>()
    };
    let path = |name: &str| out.path().join(name);
    assert!(drift(Mode::Write).len() > 5 && drift(Mode::Check).is_empty());

    fs::rename(
        path("src/generated/crds.rs"),
        path("src/generated/apply/old.rs"),
    )
    .unwrap();
    fs::write(path("crds/test.example.com_things.yaml"), "edited").unwrap();
    let untouched = || {
        fs::metadata(path("src/generated/clientset.rs"))
            .unwrap()
            .modified()
            .unwrap()
    };
    let before = untouched();
    let expected = [
        ("crds/test.example.com_things.yaml", Drift::Stale),
        ("src/generated/apply/old.rs", Drift::Orphaned),
        ("src/generated/crds.rs", Drift::Missing),
    ];
    assert!(matches!(
        generator.run(Mode::Write),
        Err(Error::Breaking(_))
    ));
    for mode in [Mode::Check, Mode::Check, Mode::AcceptBreaking] {
        assert_eq!(
            drift(mode),
            expected.map(|(path, drift)| (path.to_owned(), drift))
        );
    }
    assert_eq!((drift(Mode::Check), untouched()), (Vec::new(), before));

    fs::write(path("crds/notes.txt"), "mine").unwrap();
    assert!(!generator.run(Mode::Check).unwrap().is_up_to_date());
    assert!(
        matches!(generator.run(Mode::Write), Err(Error::ForeignFiles(_)))
            && path("crds/notes.txt").exists()
    );
}

#[test]
fn a_crd_gets_stricter_only_when_its_author_says_so() {
    use Refinement::*;
    let out = tempfile::tempdir().unwrap();
    let generator = generator(
        out.path(),
        Kind::new().version(Version::of::<apis::watched::Probe>("watched")),
    );
    let first = generator.run(Mode::Write).unwrap_err().to_string();
    assert!(
        first.ends_with("for one that has shipped:  .refinements(&[])"),
        "{first}"
    );
    assert_eq!(fs::read_dir(out.path()).unwrap().count(), 0);

    let mut wanted = Vec::new();
    let _ = generator
        .clone()
        .refinements(&wanted)
        .run(Mode::Write)
        .unwrap();
    for (next, change) in [
        (ListKeys, ".spec.conditions: x-kubernetes-list-type"),
        (IntegerBounds, ".spec.tries: maximum"),
        (NoNulls, ".spec.tries: nullable true removed"),
        (BuiltinLimits, ".spec.conditions[*].message: maxLength"),
    ] {
        let before = generator.clone().refinements(&wanted);
        wanted.push(next);
        let after = generator.clone().refinements(&wanted);
        let error = after.run(Mode::Write).unwrap_err().to_string();
        assert!(
            error.contains(change) && error.contains("--accept-breaking"),
            "{error}"
        );
        assert!(before.run(Mode::Check).unwrap().is_up_to_date());
        assert!(after.run(Mode::AcceptBreaking).unwrap().files().count() > 0);
    }
    // A generator that makes no choice goes on with the CRD that it has.
    assert_eq!(generator.run(Mode::Write).unwrap().files().count(), 0);
}
