//! Lists such as `[kubectl, apply, -f, -]`, which kubectl reads and YAML 1.2 forbids.

use std::{borrow::Cow, collections::HashSet};

/// The text with each dash that could be such an item replaced, and the character that stands for it.
///
/// It cannot be told here whether a dash is inside a string, so every scalar needs the character put back.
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
    let Some(stand_in) = lone.peek().and_then(|_| unused_character(text)) else {
        return (text.into(), None);
    };
    let mut hidden = String::new();
    let mut start = 0;
    for at in lone {
        hidden.push_str(&text[start..at]);
        hidden.push(stand_in);
        start = at + 1;
    }
    hidden.push_str(&text[start..]);
    (hidden.into(), Some(stand_in))
}

/// One for private use that the text has neither as it is nor as an escape.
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
