//! Shortening the input that a message quotes, so that an invalid object cannot make the message huge.

/// The longest valid label key: a prefix of 253 characters, a slash, and a name of 63.
pub(super) const MAX_LABEL_KEY: usize = 317;
/// The longest valid label value.
pub(super) const MAX_LABEL_VALUE: usize = 63;

/// The first `max` characters of the text.
pub(super) fn truncate(text: &str, max: usize) -> &str {
    match text.char_indices().nth(max) {
        Some((end, _)) => &text[..end],
        None => text,
    }
}
