//! CEL rules, against the real server.

use serde_json::{Value, json};

use super::Probe;

/// Rules on strings, each with the values to try, between bars.
const ON_TEXT: [(&str, &str); 31] = [
    ("size(self) <= 3", "ééé|abcd"),
    (r"self.matches('^\\d+$') || matches(self, '^x')", "3|٣|x"),
    (
        "self.find('[0-9]+') == '12' && self.findAll('[0-9]', 1) == ['1']",
        "a12b|a1",
    ),
    (
        "self.indexOf('b') == 1 && self.lastIndexOf('b') == 2 && self.indexOf('b', 2) == 2",
        "ébb|bb",
    ),
    (
        "self.lowerAscii().trim().substring(1) == '-c' && self.split('-').size() == 2",
        "A-C|a",
    ),
    (
        "'%s=%d'.format([self, 1]) == 'a=1' && self.charAt(0) == 'a'",
        "a|b",
    ),
    (
        "duration(self) >= duration('1ms')",
        "1.5h|1d|1µs|2000µs|1s |+1s|1sx|1e3s|0|-1s|.5s",
    ),
    (
        "timestamp(self).getFullYear() == 2026",
        "2026-03-02T08:00:00Z|2026",
    ),
    ("int(self) > 0", "1|-1|a"),
    ("isQuantity(self)", "1Gi|1e3|+1| 1|1G i|1ki|-.5m|"),
    (
        "quantity(self).isInteger()",
        "1Gi|100m|1000m|1e3|1.0|1.5Gi|1.5k|1.5555k|1Ei|9Pi|1e19|123456789012345678|0001",
    ),
    (
        "quantity(self).add(1).sub(quantity('500m')).isGreaterThan(quantity('1')) && sign(quantity(self)) == 1",
        "1|500m",
    ),
    (
        "quantity(self) == quantity('1Gi') && quantity(self).asInteger() == 1073741824",
        "1024Mi|1G",
    ),
    (
        "quantity(self).compareTo(quantity('1')) == -1 && quantity(self).asApproximateFloat() < 0.6",
        "500m|2",
    ),
    (
        "isURL(self)",
        "http://٣|http://a:99999|http://1.2.3.4.5| http://a|/a|a|https://a/b#c",
    ),
    (
        "url(self).getScheme() == 'http' && url(self).getPort() == '80'",
        "HTTP://a:80|http://a|http://[::1]:80/#x",
    ),
    (
        "url(self).getHost() == '[::1]:80' && url(self).getHostname() == '::1'",
        "http://u@[::1]:80|http://a",
    ),
    (
        "url(self).getEscapedPath() == '/a%20b' && url(self).getQuery()['k'] == ['1', 'a b']",
        "http://h/a b?k=1&k=a+b|/a%20b",
    ),
    (
        "isIP(self)",
        "10.0.0.1|010.0.0.1|::ffff:1.2.3.4|::1|fe80::1%a",
    ),
    (
        "ip.isCanonical(self) && string(ip(self)) == self",
        "2001:db8::1|2001:DB8::1|2001:db8:0:0:0:0:0:1",
    ),
    (
        "ip(self).family() == 4 ? ip(self).isGlobalUnicast() : ip(self).isLinkLocalMulticast()",
        "10.0.0.1|127.0.0.1|169.254.0.1|255.255.255.255|ff02::1|::",
    ),
    (
        "ip(self).isLoopback() || ip(self).isUnspecified() || ip(self).isLinkLocalUnicast()",
        "::1|0.0.0.0|fe80::1|1.1.1.1",
    ),
    (
        "isCIDR(self)",
        "10.0.0.1/8|10.0.0.0/08|10.0.0.0/33|::/0|10.0.0.0",
    ),
    (
        "cidr('10.0.0.0/8').containsCIDR(self) && cidr(self).containsIP('10.1.0.1')",
        "10.1.0.0/16|10.0.0.0/7|::/0|10.2.0.0/16",
    ),
    (
        "cidr(self).masked() == cidr(self) && cidr(self).prefixLength() == 8 && cidr(self).ip() == ip('10.0.0.0')",
        "10.0.0.0/8|10.0.0.1/8",
    ),
    (
        "!format.dns1123Label().validate(self).hasValue()",
        "a|A|1|a.b",
    ),
    (
        "!format.named('dns1035LabelPrefix').value().validate(self).hasValue()",
        "a-|1-|1a-|a",
    ),
    (
        "!format.qualifiedName().validate(self).hasValue() || !format.uuid().validate(self).hasValue()",
        "a/b|a b",
    ),
    ("isSemver(self)", "1.2.3|v1.2.3|1.2|1.02.3|1.2.3-a+b"),
    (
        "isSemver(self, true) && semver(self, true).minor() == 2",
        "v1.2|01.02.03|1|1.2-a",
    ),
    (
        "semver(self).isLessThan(semver('1.0.0')) || semver(self) == semver('2.0.0')",
        "1.0.0-rc.1|1.0.0|2.0.0+a",
    ),
];

const ON_NUMBERS: [&str; 9] = [
    "self.all(i, v, v >= i)",
    "self.exists(i, v, v == i) && !self.existsOne(i, v, v > 5)",
    "self.transformList(i, v, v > 0, v * i) == [1]",
    "self.isSorted() && self.sum() == 1",
    "self.min() == 0 && self.max() == 1",
    "self.indexOf(1) == 1 && self.lastIndexOf(7) == -1",
    "sets.contains(self, [1]) && sets.intersects(self, [0, 9]) && sets.equivalent(self, [1, 0, 0])",
    "self[?0].orValue(9) == 1 && self.filter(x, x > 0).map(x, x * 2) == [2]",
    "!self.all(x, 1 / x == 0)",
];

/// Each schema, its rule, and the values to try.
fn others() -> Vec<(Value, Value, Value)> {
    let text = json!({ "type": "string", "maxLength": 20 });
    let object = json!({ "type": "object", "properties": { "namespace": text, "a_b-c": text, "n": { "type": "integer", "nullable": true } } });
    let objects = json!([{}, { "namespace": "x" }, { "a_b-c": "y" }, { "n": null }, { "n": 2 }]);
    let formatted = |format| json!({ "type": "string", "format": format, "maxLength": 40 });
    let mut cases = Vec::new();
    for rule in [
        "!has(self.namespace)",
        "self.__namespace__ == 'x'",
        "has(self.a_b__dash__c)",
        "has(self.n)",
        "self.?n.orValue(1) == 1",
        "self.n == 2 || has(self.namespace)",
    ] {
        cases.push((object.clone(), json!({ "rule": rule }), objects.clone()));
    }
    let map = json!({ "type": "object", "maxProperties": 5, "additionalProperties": text });
    let optional_old =
        json!({ "rule": "oldSelf.hasValue() || self == 'new'", "optionalOldSelf": true });
    cases.extend([
        (
            map,
            json!({ "rule": "self.all(k, v, k == v) && 'a-b' in self" }),
            json!([{ "a-b": "a-b" }, { "a-b": "c" }]),
        ),
        (
            json!({ "type": "number" }),
            json!({ "rule": "self * 2.0 <= 4.0" }),
            json!([1, 1.5, 5]),
        ),
        (
            json!({ "x-kubernetes-int-or-string": true }),
            json!({ "rule": "type(self) == int" }),
            json!([1, "a"]),
        ),
        (
            formatted("duration"),
            json!({ "rule": "self > duration('1h')" }),
            json!(["1d", "1m"]),
        ),
        (
            formatted("date"),
            json!({ "rule": "self > timestamp('2026-01-01T00:00:00Z')" }),
            json!(["2026-03-02", "2025-03-02"]),
        ),
        (
            formatted("byte"),
            json!({ "rule": "size(self) == 2" }),
            json!(["aGk=", "aGkh"]),
        ),
        (text, optional_old, json!(["new", "old"])),
    ]);
    cases
}

#[tokio::test]
#[ignore = "needs kube-apiserver"]
async fn rules_agree_with_the_server() {
    let mut cases = others();
    let text = json!({ "type": "string", "maxLength": 40 });
    cases.extend(ON_TEXT.map(|(rule, values)| {
        (
            text.clone(),
            json!({ "rule": rule }),
            values.split('|').collect(),
        )
    }));
    let numbers = json!({ "type": "array", "maxItems": 5, "items": { "type": "integer" } });
    let lists = json!([[], [0, 1], [1, 0], [0, 2], [3], [7, 1, 1]]);
    cases.extend(ON_NUMBERS.map(|rule| (numbers.clone(), json!({ "rule": rule }), lists.clone())));

    let mut fields = json!({});
    for (index, (schema, rule, _)) in cases.iter().enumerate() {
        fields[format!("f{index}")] = schema.clone();
        fields[format!("f{index}")]["x-kubernetes-validations"] = json!([rule]);
    }
    let probe = Probe::with_fields(fields).await;
    let mut problems = Vec::new();
    for (index, (_, rule, values)) in cases.iter().enumerate() {
        let mut verdicts = Vec::new();
        for value in values.as_array().unwrap() {
            verdicts.push(probe.verdict(json!({ format!("f{index}"): value })).await);
        }
        if verdicts.iter().any(Result::is_err)
            || !verdicts.contains(&Ok(true))
            || !verdicts.contains(&Ok(false))
        {
            problems.push(format!("{rule}: {verdicts:?}"));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
