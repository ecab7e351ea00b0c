//! Deep rules, on a thread with the stack that tests and tokio's workers have.

use std::thread;

use provreq_schema::{
    internal::{check_schema, oldest_server_for, rules_judge_alike},
    validation::{CrdValidator, FaultKind},
};
use serde_json::{Value, json};

use crate::support::{raw, shared};

/// Ways to nest: what comes before and after the core at each level, and what goes around it all.
const SHAPES: [[&str; 4]; 8] = [
    ["(", "self.n > 0", ")", "%"],
    ["true && (false || ", "self.n > 0", ")", "%"],
    ["", "self.n", " + 0", "% > 0"],
    ["int(", "self.n", ")", "% > 0"],
    ["[", "self.n", "][0]", "% > 0"],
    ["false ? false : ", "self.n > 0", "", "%"],
    ["[1].all(x, ", "self.n > 0", ")", "%"],
    ["[1].all(i, x, ", "self.n > 0", ")", "%"],
];

fn schema([before, core, after, around]: [&str; 4], levels: usize) -> Value {
    let rule = around.replace(
        '%',
        &format!("{}{core}{}", before.repeat(levels), after.repeat(levels)),
    );
    let properties = json!({ "n": { "type": "integer" } });
    json!({ "type": "object", "properties": properties, "x-kubernetes-validations": [{ "rule": rule }] })
}

/// Whether the rule is taken. One that is must also judge rightly.
fn is_taken(schema: Value) -> bool {
    let work = move || {
        let rule = schema["x-kubernetes-validations"][0]["rule"]
            .as_str()
            .unwrap();
        let faults = check_schema(&serde_json::from_value(schema.clone()).unwrap());
        let version = json!({ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } });
        let names = json!({ "kind": "Odd", "plural": "odds" });
        let spec =
            json!({ "group": "a.b", "scope": "Cluster", "names": names, "versions": [version] });
        let validator = CrdValidator::new(
            &serde_json::from_value(json!({ "spec": spec })).unwrap(),
            "v1",
        )
        .unwrap();
        let kinds = [1, 0].map(|n| {
            let odd = json!({ "apiVersion": "a.b/v1", "kind": "Odd", "metadata": { "name": "o" }, "n": n });
            validator.create(odd).err().map(|faults| faults[0].kind)
        });
        assert!(oldest_server_for(rule) >= 25);
        assert_eq!(
            rules_judge_alike([rule; 2], [&schema; 2]),
            faults.is_empty()
        );
        match faults.first() {
            None => assert_eq!(kinds, [None, Some(FaultKind::Invalid)]),
            Some(fault) => {
                assert!(fault.message.contains("more than"), "{fault}");
                assert_eq!(kinds, [Some(FaultKind::Unsupported); 2]);
            }
        }
        faults.is_empty()
    };
    thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap()
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn the_deepest_rule_that_the_servers_parser_takes_runs_here() {
    let client = shared().cluster().await.client;
    for shape in SHAPES {
        let (mut parsed, mut refused) = (1, 300);
        while refused - parsed > 1 {
            let levels = (parsed + refused) / 2;
            let answer = raw::try_schema(&client, &schema(shape, levels))
                .await
                .body
                .to_string();
            *(if answer.contains("recursion") {
                &mut refused
            } else {
                &mut parsed
            }) = levels;
        }
        assert!((80..260).contains(&parsed), "{shape:?} {parsed}");
        assert!(is_taken(schema(shape, parsed)), "{shape:?} {parsed}");
    }
}

#[test]
fn a_deeper_or_longer_rule_gets_an_error() {
    for shape in SHAPES {
        assert!(
            !is_taken(schema(shape, 300)) && !is_taken(schema(shape, 200_000)),
            "{shape:?}"
        );
    }
    assert!(!is_taken(schema(["", "self.n", "+0", "% > 0"], 49_000)));
}
