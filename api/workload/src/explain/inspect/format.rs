//! Small pieces of sentences.

use jiff::SignedDuration;

/// How many names a line lists.
const NAMED: usize = 3;

/// The first few names, and how many more there are.
pub(super) fn listed(names: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = names.len().saturating_sub(NAMED);
    let first: Vec<_> = names.take(NAMED).map(|name| name.to_string()).collect();
    match more {
        0 => first.join(", "),
        _ => format!("{} and {more} more", first.join(", ")),
    }
}

/// A condition's reason with its message, if it has one.
pub(super) fn reason_and(reason: &str, message: &str) -> String {
    if message.is_empty() {
        reason.into()
    } else {
        format!("{reason}: {message}")
    }
}

pub(super) fn rounded(duration: SignedDuration) -> String {
    let seconds = duration.as_secs();
    match seconds {
        ..120 => format!("{}s", seconds.max(0)),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}
