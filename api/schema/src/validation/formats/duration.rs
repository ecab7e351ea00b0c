//! Durations as the server reads them, in nanoseconds.

use std::sync::LazyLock;

use regex::Regex;

use crate::validation::pattern::regex;

const SECOND: i64 = 1_000_000_000;
/// The names of each unit. A word that starts with the last name counts too.
const UNITS: [(&[&str], i64); 8] = [
    (&["ns", "nano"], 1),
    (&["us", "µs", "micro"], 1000),
    (&["ms", "milli"], 1_000_000),
    (&["s", "sec"], SECOND),
    (&["m", "min"], 60 * SECOND),
    (&["h", "hr", "hour"], 3600 * SECOND),
    (&["d", "day"], 24 * 3600 * SECOND),
    (&["w", "wk", "week"], 7 * 24 * 3600 * SECOND),
];

/// Go's own form, such as `-1h2.5m`, which CEL's `duration` takes.
pub(in crate::validation) fn strict(text: &str) -> Option<i64> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^([0-9]*)(?:\.([0-9]*))?(ns|us|µs|μs|ms|s|m|h)"));
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0_i128;
    loop {
        let part = PART.captures(rest)?;
        let [whole, fraction] =
            [1, 2].map(|index| part.get(index).map_or("", |digits| digits.as_str()));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let unit = unit(&part[3].replace('μ', "u"))?;
        total += i128::from(format!("0{whole}").parse::<u64>().ok()?) * i128::from(unit);
        total += (format!("0.{fraction}0").parse::<f64>().ok()? * unit as f64) as i128;
        rest = &rest[part[0].len()..];
        if rest.is_empty() {
            return (if text.starts_with('-') { -total } else { total })
                .try_into()
                .ok();
        }
    }
}

/// The format `duration`, which also takes any text that holds something like `3 days`.
pub(in crate::validation) fn lenient(text: &str) -> Option<i64> {
    static PART: LazyLock<Regex> = LazyLock::new(|| regex(r"([0-9]+)[\t\n\f\r ]*([A-Za-zµ]+)"));
    if let Some(nanos) = strict(text) {
        return Some(nanos);
    }
    let mut total = None;
    for part in PART.captures_iter(text) {
        let count: i64 = part[1].parse().ok()?;
        if let Some(unit) = unit(&part[2].to_lowercase()) {
            total = Some(count.wrapping_mul(unit).wrapping_add(total.unwrap_or(0)));
        }
    }
    total
}

fn unit(word: &str) -> Option<i64> {
    let is_named = |names: &[&str]| {
        names.contains(&word) || names.last().is_some_and(|last| word.starts_with(last))
    };
    UNITS
        .into_iter()
        .find(|(names, _)| is_named(names))
        .map(|(_, nanos)| nanos)
}
