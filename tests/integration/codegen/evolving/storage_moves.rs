//! What one release's webhook has stored, read by the webhooks of later ones.

use serde_json::{Value, json};

use super::{family::Family, program::PROGRAM};

fn object(family: &Family, version: usize, spec: Value) -> Value {
    json!({ "apiVersion": family.api_version(version), "kind": "Thing", "metadata": { "name": "t" }, "spec": spec })
}

#[test]
#[ignore = "compiles the APIs"]
fn every_value_reads_back_under_every_later_choice_of_storage() {
    let mut carried = 0;
    for family in &PROGRAM.families[1..] {
        let all = 0..family.versions;
        for seed in 0..8 {
            for writer in all.clone() {
                for first in all.clone() {
                    let written = object(family, writer, family.spec(writer, writer, seed));
                    let stored = PROGRAM.convert(family, first, &written, first).unwrap();
                    carried += usize::from(stored["metadata"]["annotations"].is_object());
                    check_later_releases(family, &stored, (writer, seed), 2);
                }
            }
        }
    }
    assert!(carried > 40, "{carried}");
}

/// Under each choice of storage, reads the object in each version, and goes on from a migration or an update.
fn check_later_releases(
    family: &Family,
    stored: &Value,
    (writer, seed): (usize, u64),
    releases: usize,
) {
    for storage in 0..family.versions {
        for reader in 0..family.versions {
            let read = PROGRAM.convert(family, storage, stored, reader).unwrap();
            let expected = family.spec(writer, reader, seed);
            assert_eq!(
                read["spec"],
                expected,
                "v{} of {stored} while v{} is stored",
                reader + 1,
                storage + 1
            );
            // A migration is an update through the stored version.
            if releases > 1 && (reader == storage || seed == 0) {
                let updated = PROGRAM.convert(family, storage, &read, storage).unwrap();
                check_later_releases(family, &updated, (writer, seed), releases - 1);
            }
        }
    }
}

#[test]
#[ignore = "compiles the APIs"]
fn the_annotations_of_earlier_generators_are_read() {
    let backups = &PROGRAM.families[0];
    // The first is as it was stored. The second is as it was served once v2 was stored.
    for path in [".spec.destination.key", ".spec.target.key"] {
        let mut stored = object(backups, 0, json!({ "target": { "bucket": "b" } }));
        stored["metadata"]["annotations"]["backups.example.com/v2-fields"] =
            json!({ path: "K" }).to_string().into();
        let expected = object(
            backups,
            1,
            json!({ "destination": { "bucket": "b", "key": "K" } }),
        );
        assert_eq!(
            PROGRAM.convert(backups, 1, &stored, 1),
            Ok(expected),
            "{path}"
        );
    }
}

#[test]
#[ignore = "compiles the APIs"]
fn an_entry_that_is_not_understood_is_kept() {
    let backups = &PROGRAM.families[0];
    for text in [
        "not JSON",
        r#"{".spec.later":1}"#,
        r#"{".spec.destination.key":7}"#,
        r#"{".spec.destination[":1}"#,
    ] {
        for (storage, key) in [(0, "v1"), (0, "v2"), (1, "v1"), (1, "v2")] {
            let mut older = object(backups, 0, json!({ "target": { "bucket": "b" } }));
            older["metadata"]["annotations"][format!("backups.example.com/{key}-fields")] =
                text.into();
            let newer = PROGRAM.convert(backups, storage, &older, 1).unwrap();
            assert_eq!(newer["metadata"], older["metadata"]);
            assert_eq!(PROGRAM.convert(backups, storage, &newer, 0), Ok(older));
        }
    }
}

#[test]
#[ignore = "compiles the APIs"]
fn a_conversion_that_fails_names_the_object_and_the_field() {
    let backups = &PROGRAM.families[0];
    let mut older = object(backups, 0, json!({ "timeout": "1h" }));
    older["metadata"]["namespace"] = "ml".into();
    assert_eq!(
        PROGRAM.convert(backups, 1, &older, 1).unwrap_err(),
        r#"cannot convert "t" in "ml": .spec.timeout: invalid digit found in string"#
    );
}
