//! Changes to the CEL rules of one field.

use serde_json::Value;

use super::change::{BREAKING, Change, SAFE};
use crate::internal::crd::json::items;

/// Whether an old and a new CEL rule, with their fields' schemas, judge all earlier objects alike. False if that cannot be told.
pub type RuleJudge = fn([&str; 2], [&Value; 2]) -> bool;

/// How many characters of a rule a line shows.
const EXCERPT_CHARS: usize = 60;

struct Rule<'a> {
    text: &'a str,
    message: Option<&'a str>,
    runs_without_old_value: bool,
}

/// Any change to what is enforced breaks: a dropped rule was a promise to whoever reads the objects.
pub(super) fn diff(schemas: [&Value; 2], path: &str, are_alike: RuleJudge) -> Vec<Change> {
    let [before, after] = schemas.map(Rule::all_of);
    let mut removed: Vec<_> = before
        .iter()
        .filter(|old| !after.iter().any(|new| new.is_same_as(old)))
        .collect();
    let mut added: Vec<_> = after
        .iter()
        .filter(|new| !before.iter().any(|old| old.is_same_as(new)))
        .collect();
    if removed.is_empty() && added.is_empty() {
        return vec![Change::new(
            SAFE,
            path,
            "rule messages or order changed".into(),
        )];
    }

    let mut changes = Vec::new();
    // A rule that is the same as `true` for all earlier objects breaks none of them.
    for new in added.extract_if(.., |new| are_alike(["true", new.text], schemas)) {
        changes.push(Change::new(
            SAFE,
            path,
            format!(
                "rule {} added, which existing objects satisfy",
                new.excerpt()
            ),
        ));
    }
    let is_alike = |old: &Rule, new: &Rule| {
        old.runs_without_old_value == new.runs_without_old_value
            && are_alike([old.text, new.text], schemas)
    };
    for old in take_pairs(&mut removed, &mut added, is_alike) {
        changes.push(Change::new(
            SAFE,
            path,
            format!(
                "rule {} rewritten, to the same effect on earlier objects",
                old.excerpt()
            ),
        ));
    }
    let has_same_message =
        |old: &Rule, new: &Rule| old.message.is_some() && old.message == new.message;
    let mut rewritten = take_pairs(&mut removed, &mut added, has_same_message);
    rewritten.extend(take_pairs(&mut removed, &mut added, |_, _| true));
    for (rules, what) in [
        (rewritten, "rewritten"),
        (added, "added"),
        (removed, "removed"),
    ] {
        for rule in rules {
            changes.push(Change::new(
                BREAKING,
                path,
                format!("rule {} {what}", rule.excerpt()),
            ));
        }
    }
    changes
}

/// Removes each old rule that matches a new one from `removed`, and its match from `added`. Returns those old rules.
fn take_pairs<'a>(
    removed: &mut Vec<&'a Rule<'a>>,
    added: &mut Vec<&Rule>,
    matches: impl Fn(&Rule, &Rule) -> bool,
) -> Vec<&'a Rule<'a>> {
    let mut paired = Vec::new();
    for old in std::mem::take(removed) {
        match added.iter().position(|new| matches(old, new)) {
            Some(position) => {
                added.remove(position);
                paired.push(old);
            }
            None => removed.push(old),
        }
    }
    paired
}

impl<'a> Rule<'a> {
    fn all_of(schema: &'a Value) -> Vec<Self> {
        let rule = |rule: &'a Value| Self {
            text: rule["rule"].as_str().unwrap_or_default(),
            message: rule["message"].as_str(),
            runs_without_old_value: rule["optionalOldSelf"] == true,
        };
        items(&schema["x-kubernetes-validations"])
            .iter()
            .map(rule)
            .collect()
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.text == other.text && self.runs_without_old_value == other.runs_without_old_value
    }

    fn excerpt(&self) -> Value {
        let line = self.text.split_whitespace().collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(EXCERPT_CHARS) {
            Some((end, _)) => format!("{}...", &line[..end]).into(),
            None => line.into(),
        }
    }
}
