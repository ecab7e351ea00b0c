//! Changes to the CEL rules of one field.

use serde_json::Value;

use super::{BREAKING, Differ, SAFE};
use crate::internal::crd::items;

/// How many characters of a rule a line shows.
const SHOWN: usize = 60;

struct Rule<'a> {
    text: &'a str,
    message: Option<&'a str>,
    runs_without_old_value: bool,
}

impl Differ {
    /// Any change to what is enforced breaks: a dropped rule was a promise to whoever reads the objects.
    pub(super) fn rules(&mut self, schemas: [&Value; 2], path: &str) {
        let are_alike = self.are_alike;
        let [before, after] = schemas.map(Rule::all_of);
        let mut removed: Vec<_> = before
            .iter()
            .filter(|old| !after.iter().any(|new| new.is(old)))
            .collect();
        let mut added: Vec<_> = after
            .iter()
            .filter(|new| !before.iter().any(|old| old.is(new)))
            .collect();
        if removed.is_empty() && added.is_empty() {
            return self.push(SAFE, path, "rule messages or order changed".into());
        }

        for new in added.extract_if(.., |new| are_alike(["true", new.text], schemas)) {
            self.push(
                SAFE,
                path,
                format!("rule {} added, which earlier objects keep", new.excerpt()),
            );
        }
        let is_alike = |old: &Rule, new: &Rule| {
            old.runs_without_old_value == new.runs_without_old_value
                && are_alike([old.text, new.text], schemas)
        };
        for old in take_pairs(&mut removed, &mut added, is_alike) {
            self.push(
                SAFE,
                path,
                format!(
                    "rule {} rewritten, to the same effect on earlier objects",
                    old.excerpt()
                ),
            );
        }
        let has_its_message =
            |old: &Rule, new: &Rule| old.message.is_some() && old.message == new.message;
        let mut rewritten = take_pairs(&mut removed, &mut added, has_its_message);
        rewritten.extend(take_pairs(&mut removed, &mut added, |_, _| true));
        for (rules, what) in [
            (rewritten, "rewritten"),
            (added, "added"),
            (removed, "removed"),
        ] {
            for rule in rules {
                self.push(BREAKING, path, format!("rule {} {what}", rule.excerpt()));
            }
        }
    }
}

/// Takes each old rule that has a match out of its list, with that match. Returns the old ones.
fn take_pairs<'a>(
    removed: &mut Vec<&'a Rule<'a>>,
    added: &mut Vec<&Rule>,
    matches: impl Fn(&Rule, &Rule) -> bool,
) -> Vec<&'a Rule<'a>> {
    let takes_one = |old: &mut &Rule| {
        let position = added.iter().position(|new| matches(old, new));
        position.map(|position| added.remove(position)).is_some()
    };
    removed.extract_if(.., takes_one).collect()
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

    fn is(&self, other: &Self) -> bool {
        self.text == other.text && self.runs_without_old_value == other.runs_without_old_value
    }

    fn excerpt(&self) -> Value {
        let line = self.text.split_whitespace().collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(SHOWN) {
            Some((end, _)) => format!("{}...", &line[..end]).into(),
            None => line.into(),
        }
    }
}
