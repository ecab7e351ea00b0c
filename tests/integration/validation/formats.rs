//! Every format on every sample, and embedded resources, against the real server.

use serde_json::{Value, json};

use super::Probe;

const FORMATS: &str = "bsonobjectid byte cidr creditcard date date-time duration email hexcolor hostname ipv4 ipv6 isbn \
    isbn10 isbn13 mac rgbcolor ssn uri uuid uuid3 uuid4 uuid5";

const SAMPLES: &str = r#"|a|A|a-b|ab-c|a.b|a.bc|-a.bc|a_b.cd|é.example|€|a..bc|x.example.|1.2|*|/a|/a b|/a%zz|//a b|a/b|a:b|1a:b
|http://a|http://a:1x|http://a:99999|http://a b|http://u:p@a/b?c d#e|http://u p@a|http://a#b|http://[::1]:80|http://%41|HTTP://٣
|10.0.0.1|010.0.0.1|0010.0.0.1|10.0.0|10.0.0.256|::1|::ffff:1.2.3.4|::ffff:01.2.3.4|fe80::1%eth0|00001::|1:2:3:4:5:6:7::
|10.0.0.1/8|10.0.0.0/33|010.0.0.0/08|10.0.0.0/+8|::/128|::/129|10.0.0.0/
|00:1a:2B:3c:4d:5e|00-1a-2b-3c-4d-5e-6f-70|001a.2b3c.4d5e|00:1a:2b:3c:4d|00:1a-2b:3c:4d:5e
|507f1f77bcf86cd799439011|507f1f77bcf86cd79943901g
|a987fbc9-4bed-3078-cf07-9141ba07c9f3|A987FBC94BED4078AF079141BA07C9F3|a987fbc9-4bed-5078-8f07-9141ba07c9f3|a987fbc9-4bed-4078-cf07-9141ba07c9f3
|0-306-40615-2|080442957X|0306406153|978 0 306 40615 7|9780306406158
|4111 1111 1111 1111|4111111111111112|378282246310005|x5555-5555-5555-4444|1234567812345670
|123-45-6789|123 45 6789|123456789|#fff|00FF80|#ffff|rgb(0, 255,128)|rgb(0,256,0)|rgb(01,0,0)|rgb(0,0)
|1h30m|-1.5s|0|1|1d|3 days|2 Weeks ago|1 fortnight|.s|1µs|99999999999h|99999999999999999999s|1e3s
|2026-03-02|2026-02-30|2026-03-02T08:00:00Z|aGk=|aGk
|a@b|a.b+c@d.example|a..b@c|a@b@c|@b|a@|"a b"@c|""@c|Al <a@b>|"Al, B" <a@b>|<a@b>|Al a@b|a@b (Al)| a@b |a@b, c@d|é@é|a@[10.0.0.1]|A. B <a@b>"#;

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn formats_agree_with_the_server() {
    let fields = FORMATS
        .split(' ')
        .map(|format| (format, json!({ "type": "string", "format": format })));
    let probe = Probe::with_fields(fields.collect()).await;
    let mut disagreements = Vec::new();
    for format in FORMATS.split(' ') {
        let mut accepted = 0;
        for sample in SAMPLES.replace('\n', "").split('|') {
            match probe.verdict(json!({ format: sample })).await {
                Ok(is_valid) => accepted += usize::from(is_valid),
                Err(disagreement) => disagreements.push(disagreement),
            }
        }
        assert!((1..80).contains(&accepted), "{format} took {accepted}");
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn embedded_resources_and_nulls_agree_with_the_server() {
    let fields = json!({
        "open": { "type": "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true },
        "closed": { "type": "object", "x-kubernetes-embedded-resource": true, "properties": { "size": { "type": "integer" } } },
        "listed": { "type": "string", "nullable": true, "enum": ["a", null] },
        "wrapped": { "type": "string", "nullable": true, "allOf": [{ "enum": ["a"] }] },
    });
    let probe = Probe::with_fields(fields).await;
    let with = |field: &str, value: Value| {
        let mut resource = json!({ "apiVersion": "a/v1", "kind": "A" });
        resource[field] = value;
        resource
    };
    for (resource, is_valid) in [
        (with("size", json!(1)), true),
        (with("metadata", json!({})), true),
        (
            with(
                "metadata",
                json!({ "name": "Any Name", "labels": {}, "creationTimestamp": null }),
            ),
            true,
        ),
        (json!({ "kind": "A" }), false),
        (json!({ "apiVersion": "v1" }), false),
        (with("apiVersion", json!("a/b/c")), false),
        (with("apiVersion", json!("")), false),
        (with("kind", json!("A B")), false),
        (with("kind", json!(1)), false),
        (with("metadata", json!({ "name": "a/b" })), false),
        (with("metadata", json!({ "namespace": "A" })), false),
        (with("metadata", json!({ "labels": { "a b": "" } })), false),
        (with("metadata", json!({ "other": 1 })), false),
        (with("metadata", json!({ "labels": 1 })), false),
    ] {
        for field in ["open", "closed"] {
            assert_eq!(
                probe.verdict(json!({ field: resource })).await,
                Ok(is_valid),
                "{resource}"
            );
        }
    }
    assert_eq!(probe.verdict(json!({ "listed": null })).await, Ok(false));
    assert_eq!(probe.verdict(json!({ "wrapped": null })).await, Ok(true));
}
