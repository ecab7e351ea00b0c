//! Reading and writing manifests.

use std::fs;

use k8s_openapi::api::core::v1::PodTemplate;
use proptest::{collection, prelude::*};
use provreq_api::manifest::{self, Document, ErrorKind};
use serde_json::{Value, json};

use crate::support::{case, seeded, shared};

const HEAD: &str = "apiVersion: test.example.com/v1\nkind: Gadget\nmetadata: {name: g}\n";

/// Scalars that YAML 1.1 and 1.2 read differently, or that a writer has to guard.
const SCALARS: &str = "yes No yEs y N on OFF true True tRue null Null ~ 010 08 0o17 0x1F 0X1f 0b11 -0b11 +12 -0 1_000 1__0 _1 1e3 1E+3 \
    1.5 .5 -.5 +.5 1. ._5 .5_0 1e 1e999 0x 1:30 2026-03-02 2026-03-02T08:00:00Z 9223372036854775807 0.1e-2 1,000 = -a .inf_ inf nan -inf 4Gi 500m";

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    manifest::read("f", bytes.as_ref())
        .unwrap()
        .into_iter()
        .map(Document::into_value)
        .collect()
}

fn kubectl_reads(text: impl AsRef<[u8]>) -> Value {
    let printed = shared()
        .kubectl(
            &[
                "annotate",
                "--local",
                "--overwrite",
                "-o",
                "json",
                "-f",
                "-",
                "a=b",
            ],
            text,
        )
        .unwrap();
    serde_json::from_str::<Value>(&printed).unwrap()["spec"].take()
}

#[test]
fn every_way_of_saving_a_file_reads_the_same() {
    let clean = fs::read_to_string(case("manifests/clean.yaml")).unwrap();
    let expected = values(&clean);
    let [template, request] = &expected[..] else {
        panic!()
    };
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", clean.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(unit)
            .collect::<Vec<_>>()
    };
    let mut untyped = request.clone();
    untyped
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "apiVersion" && key != "kind");
    let typed_list = json!({ "apiVersion": request["apiVersion"], "kind": "ProvisioningRequestList", "items": [untyped] });
    let texts = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("---\n# nothing\n---\n\n{}\n...\n---\n", clean.trim_end()),
        format!("{template}{request}"),
        clean.replace("---\n", "--- # joined\n\u{feff}"),
        format!("\u{feff}\n{template:#}\n{typed_list:#}\n").replace("  ", "\t"),
        format!("{template}\n---\n{request}"),
        json!({ "apiVersion": "v1", "kind": "List", "items": [template, typed_list, { "apiVersion": "v1", "kind": "List", "items": null }] }).to_string(),
        manifest::to_yaml(&expected).unwrap(),
    ];
    for bytes in texts
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
    {
        assert_eq!(
            values(&bytes),
            expected,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
    let template: PodTemplate = manifest::read("f", clean.as_bytes()).unwrap()[0]
        .decode()
        .unwrap();
    assert_eq!(
        json!(template)["template"]["spec"]["containers"][0]["resources"]["limits"],
        json!({ "cpu": "0.5", "nvidia.com/gpu": "4" })
    );
    assert!(values("").is_empty() && values("# only a comment\n---\n").is_empty());
}

#[test]
fn errors_give_the_file_line_and_field() {
    let request =
        "apiVersion: autoscaling.x-k8s.io/v1\nkind: ProvisioningRequest\nmetadata: {name: r}\n";
    for (text, kind, start) in [
        (
            format!("{HEAD}---\n{}", request.replace("/v1", "/v2")),
            ErrorKind::UnknownVersion,
            "f:5: apiVersion: ",
        ),
        (
            format!("{request}spec:\n  podSets:\n  - count: many\n"),
            ErrorKind::Decode,
            "f:6: spec.podSets[0].count: ",
        ),
        (
            format!("{HEAD}spec:\n  a:\n  - .inf\n"),
            ErrorKind::Syntax,
            "f:6: spec.a[0]: ",
        ),
        (
            format!("{HEAD}spec:\n  a: b: c\n"),
            ErrorKind::Syntax,
            "f:5: ",
        ),
        (format!("{HEAD}spec: &a [*a]\n"), ErrorKind::Syntax, "f:4: "),
        (format!("{HEAD}spec: 1\0"), ErrorKind::Encoding, "f:4: "),
        (
            "{\n\"kind\": \"A\",\n\"spec\": [1, 2\n".into(),
            ErrorKind::Syntax,
            "f:4: invalid JSON",
        ),
        (
            "\n\nkind: A".into(),
            ErrorKind::NotAnObject,
            "f:3: apiVersion: ",
        ),
        (
            format!("{HEAD}...\n{HEAD}"),
            ErrorKind::Syntax,
            "f:5: kubectl would ignore",
        ),
        (
            format!("{HEAD}--- {{}}"),
            ErrorKind::Syntax,
            "f:4: only a comment",
        ),
        (
            request.replace("ProvisioningRequest", "provisioningrequests"),
            ErrorKind::UnknownKind,
            "f:2: kind: ",
        ),
        ("- a list".into(), ErrorKind::NotAnObject, "f:1: "),
    ] {
        let error = manifest::read("f", text.as_bytes())
            .and_then(|documents| documents[0].request())
            .unwrap_err();
        assert!(
            error.kind == kind && error.to_string().starts_with(start),
            "{error:?}"
        );
    }
    let blank =
        format!("{request}spec: {{provisioningClassName: c, podSets: [], parameters: {{a: }}}}");
    assert_eq!(
        manifest::read("f", blank.as_bytes()).unwrap()[0]
            .request()
            .unwrap()
            .unwrap()
            .parameter("a"),
        None
    );
    let unrelated = manifest::read(
        "f",
        request
            .replace("autoscaling.x-k8s.io/v1", "other.example.com/v9")
            .as_bytes(),
    )
    .unwrap();
    assert_eq!(unrelated[0].request(), Ok(None));
    let json = manifest::read(
        "f",
        b"{\"apiVersion\": \"v1\", \"kind\": \"A\",\n\"a\": [\n1,\n{\"b.c\":\n2}]}",
    )
    .unwrap();
    assert_eq!(
        ["", "a[0]", "a[1].b.c", "a[1].absent"].map(|path| json[0].line_of(path)),
        [1, 3, 4, 4]
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs: String = (1..40)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1))
        .collect();
    let chain: String = (1..200)
        .map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1))
        .collect();
    let indented: String = (0..500)
        .map(|depth| format!("{}a:\n", " ".repeat(depth)))
        .collect();
    let texts = [
        format!("a0: &a0 x\n{laughs}"),
        format!("a0: &a0 x\n{chain}"),
        indented,
        "[".repeat(1 << 20),
        "{\"a\":".repeat(1 << 20),
        "- ".repeat(1 << 20),
    ];
    for bytes in texts
        .map(String::into_bytes)
        .into_iter()
        .chain([vec![0; manifest::MAX_BYTES + 1]])
    {
        let error = manifest::read("f", &bytes).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Limit, "{error}");
    }
    let deepest = format!(
        "{HEAD}spec: {}{}",
        "[".repeat(manifest::MAX_DEPTH - 1),
        "]".repeat(manifest::MAX_DEPTH - 1)
    );
    assert_eq!(values(deepest).len(), 1);
    assert_eq!(values(format!("{HEAD}---\n").repeat(5000)).len(), 5000);
}

#[test]
#[ignore = "needs kubectl"]
fn we_read_what_kubectl_reads() {
    let mut text = format!("{HEAD}spec:\n");
    for (index, scalar) in SCALARS.split(' ').enumerate() {
        text += &format!("  value{index}: {scalar}\n");
        if !["null", "Null", "~", "9223372036854775807"].contains(&scalar) {
            text += &format!("  key{index}:\n    {scalar}: 1\n");
        }
    }
    text += "  base: &base {a: 1, b: 1}
  other: &other {b: 2, c: 2}
  merged: {a: 0, <<: [*base, *other], c: 3}
  quoted: {'<<': *base}
  twice: {a: 1, a: 2}
  tagged: [!!str 010, !!int '010', !!float 1, !!binary aGk=, !custom yes]
  literal: |
    one
     two
  folded: >-
    one
    two
  escapes: \"\\x41\\u00e9\\N\\_\\e\"
  dashes: [é, -f, -, {a: -}, -]
  flow: [a,
  b]
";
    let ours = values(&text).remove(0);
    let theirs = kubectl_reads(&text);
    for (key, expected) in theirs.as_object().unwrap() {
        assert_eq!(&ours["spec"][key], expected, "{key}");
    }
    assert_eq!(ours["spec"], theirs);
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_reads_back_what_we_write() {
    let odd = [
        "",
        " ",
        "a: b",
        "a #b",
        "a:",
        "- a",
        "<<",
        "---",
        "a\n---\nb\n",
        "\t\r",
        "\u{85}\u{2028}\u{feff}\u{7f}\0",
        "é😀",
        "'\"\\",
        "*a",
        "{}",
        &"k".repeat(2000),
    ];
    let mut spec: Value = SCALARS
        .split(' ')
        .chain(odd)
        .map(|text| (text, json!([text, { text: text }])))
        .collect();
    spec["nested"] =
        json!([[], {}, [[1, null], [true]], [{ "a": [{ "b": {} }], "c": -1.5 }], 1e300, 1e-7]);
    let object = json!({ "apiVersion": "test.example.com/v1", "kind": "Gadget", "metadata": { "name": "g" }, "spec": spec });
    let yaml = manifest::to_yaml([&object]).unwrap();
    assert_eq!(kubectl_reads(&yaml), spec);
    assert_eq!(values(yaml), [object]);
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn arbitrary_bytes_never_panic(
        noise in collection::vec(any::<u8>(), 0..40),
        syntax in "[-?:,\\[\\]{}#&*!|>'\"%@` \n\t\r<.a0é\u{feff}\\\\]{0,60}",
        at in any::<prop::sample::Index>(),
    ) {
        let mut spliced = fs::read(case("manifests/queued-dump.yaml")).unwrap();
        let at = at.index(spliced.len());
        spliced.splice(at..at, syntax.bytes().take(6));
        for bytes in [[&[0xFF, 0xFE], &noise[..]].concat(), noise, syntax.into_bytes(), spliced] {
            for result in manifest::read_each("f", &bytes) {
                let line = result.and_then(|document| document.request().map(|_| document.line_of("spec"))).unwrap_or_else(|error| error.line);
                prop_assert!((1..=bytes.len() + 2).contains(&line));
            }
        }
    }

    #[test]
    fn any_text_survives_writing_and_reading(key in any::<String>(), text in "\\PC*|[-+.0-9a-fxo_:\n ]{0,6}") {
        let object = json!({ "apiVersion": "v1", "kind": "A", "data": { &key: text, &text: [key] } });
        prop_assert_eq!(values(manifest::to_yaml([&object]).unwrap()), [object]);
    }
}

#[test]
fn any_number_of_lists_may_end_in_a_dash() {
    let lists = "- [a, -]\n- [-, 'b, -]', -] # -]\n- x-]\n".repeat(500);
    let read = values(format!("{HEAD}spec:\n{lists}")).remove(0);
    let expected = [json!(["a", "-"]), json!(["-", "b, -]", "-"]), json!("x-]")];
    assert_eq!(
        read["spec"],
        expected
            .iter()
            .cycle()
            .take(1500)
            .cloned()
            .collect::<Value>()
    );
}

#[test]
fn nested_merges_keep_the_outermost_value() {
    let mut nested = "{inner: 0, shared: 0}".to_owned();
    for level in 1..=90 {
        nested = format!("{{<<: &a{level} {nested}, shared: {level}}}");
    }
    let read = values(format!("{HEAD}spec: {nested}\nstatus: *a3\n")).remove(0);
    assert_eq!(
        [&read["spec"], &read["status"]],
        [
            &json!({ "inner": 0, "shared": 90 }),
            &json!({ "inner": 0, "shared": 2 })
        ]
    );
}
