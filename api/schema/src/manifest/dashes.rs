//! Lists such as `[kubectl, apply, -f, -]`, which kubectl reads and YAML 1.2 forbids.

use std::{borrow::Cow, collections::HashSet};

/// The text with each dash that could be such an item replaced, and the character that stands for it.
///
/// This cannot know whether a dash is inside a string, so every scalar needs the character put back.
pub(super) fn hide(text: &str) -> (Cow<'_, str>, Option<char>) {
    let is_lone = |at: &usize| {
        text[..*at].ends_with([' ', '\t', '\n', '\r', ',', '[', '{'])
            && text[at + 1..].starts_with([',', '[', ']', '{', '}'])
    };
    let mut lone = text
        .match_indices('-')
        .map(|(at, _)| at)
        .filter(is_lone)
        .peekable();
    if lone.peek().is_none() {
        return (text.into(), None);
    }
    let Some(placeholder) = unused_character(text) else {
        return (text.into(), None);
    };
    let mut hidden = String::new();
    let mut start = 0;
    for at in lone {
        hidden.push_str(&text[start..at]);
        hidden.push(placeholder);
        start = at + 1;
    }
    hidden.push_str(&text[start..]);
    (hidden.into(), Some(placeholder))
}

/// A private-use character that the text does not contain, either literally or as an escape.
fn unused_character(text: &str) -> Option<char> {
    let mut private = '\u{f0000}'..='\u{ffffd}';
    let escaped = text
        .split("\\U")
        .filter_map(|rest| char::from_u32(u32::from_str_radix(rest.get(..8)?, 16).ok()?));
    let used: HashSet<_> = text
        .chars()
        .chain(escaped)
        .filter(|found| private.contains(found))
        .collect();
    private.find(|candidate| !used.contains(candidate))
}
