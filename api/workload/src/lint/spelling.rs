//! Which name somebody probably meant.

/// Bounds the work for each name.
const MOST_CANDIDATES: usize = 256;
const LONGEST_NAME: usize = 317;

/// The candidate that differs from `name` by a slip or two. `None` if `name` is one of them.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let slips = if name.len() < 8 { 1 } else { 2 };
    let mut best = None;
    for candidate in candidates.into_iter().take(MOST_CANDIDATES) {
        if candidate == name {
            return None;
        }
        // Names that differ in a number, as do sizes of a device, are different things.
        if name.len().max(candidate.len()) > LONGEST_NAME || !digits(name).eq(digits(candidate)) {
            continue;
        }
        let distance = strsim::osa_distance(&name.to_lowercase(), &candidate.to_lowercase());
        if distance <= slips && best.is_none_or(|(least, _)| distance < least) {
            best = Some((distance, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}

fn digits(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(char::is_ascii_digit)
}
