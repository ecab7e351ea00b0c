//! Which name somebody probably meant.

use super::truncate::MAX_LABEL_KEY;

/// Bounds the work for each name.
const MAX_CANDIDATES: usize = 256;

/// The candidate that differs from `name` by a typo or two. `None` if `name` is one of them.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let max_typos = if name.len() < 8 { 1 } else { 2 };
    let mut best = None;
    for candidate in candidates.into_iter().take(MAX_CANDIDATES) {
        if candidate == name {
            return None;
        }
        // A different number is no typo: it names another thing, such as another size of a device.
        if name.len().max(candidate.len()) > MAX_LABEL_KEY || !digits(name).eq(digits(candidate)) {
            continue;
        }
        let distance = strsim::osa_distance(&name.to_lowercase(), &candidate.to_lowercase());
        if distance <= max_typos && best.is_none_or(|(least, _)| distance < least) {
            best = Some((distance, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}

fn digits(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(char::is_ascii_digit)
}
