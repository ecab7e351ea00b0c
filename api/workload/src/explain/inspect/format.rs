//! Helpers that format parts of messages.

use jiff::SignedDuration;

/// How many names a line lists.
const MAX_LISTED_NAMES: usize = 3;

/// The first few names, and how many more there are.
pub(super) fn short_list(names: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = names.len().saturating_sub(MAX_LISTED_NAMES);
    let first: Vec<_> = names
        .take(MAX_LISTED_NAMES)
        .map(|name| name.to_string())
        .collect();
    match more {
        0 => first.join(", "),
        _ => format!("{} and {more} more", first.join(", ")),
    }
}

/// A condition's reason with its message, if it has one.
pub(super) fn reason_and_message(reason: &str, message: &str) -> String {
    if message.is_empty() {
        reason.into()
    } else {
        format!("{reason}: {message}")
    }
}

pub(super) fn short_duration(duration: SignedDuration) -> String {
    let seconds = duration.as_secs();
    match seconds {
        ..120 => format!("{}s", seconds.max(0)),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}
