//! Go's regular expressions, translated where the regex crate would read them differently.

use regex::Regex;

pub(super) fn compile(pattern: &str) -> Result<Regex, String> {
    let mut translated = String::new();
    let mut class_start = None;
    let mut chars = pattern.char_indices();
    while let Some((at, c)) = chars.next() {
        let rest = &pattern[at..];
        match (c, class_start) {
            // Go's shorthand classes are ASCII only.
            ('\\', _) => match chars.next().map(|(_, escaped)| escaped) {
                Some('d') => translated.push_str("[0-9]"),
                Some('D') => translated.push_str("[^0-9]"),
                Some('w') => translated.push_str("[0-9A-Za-z_]"),
                Some('W') => translated.push_str("[^0-9A-Za-z_]"),
                Some('s') => translated.push_str(r"[\t\n\f\r ]"),
                Some('S') => translated.push_str(r"[^\t\n\f\r ]"),
                Some('b') => translated.push_str(r"(?-u:\b)"),
                Some('B') => translated.push_str(r"(?-u:\B)"),
                Some(literal @ ('<' | '>')) => translated.push(literal),
                escaped => translated.extend([c].into_iter().chain(escaped)),
            },
            ('[', None) => {
                class_start = Some(at + if rest.starts_with("[^") { 2 } else { 1 });
                translated.push(c);
            }
            ('[', Some(_)) if rest.starts_with("[:") && rest.contains(":]") => {
                translated.push(c);
                translated.extend(
                    chars
                        .by_ref()
                        .map(|(_, c)| c)
                        .take_while(|c| *c != ']')
                        .chain([']']),
                );
            }
            // Inside a class these are operators in Rust, and plain characters in Go.
            ('[' | '&' | '~', Some(_)) => translated.extend(['\\', c]),
            ('-', Some(_)) if rest.starts_with("--") => {
                return Err("'--' in a class means something else here".into());
            }
            (']', Some(start)) if at > start => {
                class_start = None;
                translated.push(c);
            }
            _ => translated.push(c),
        }
    }
    Regex::new(&translated).map_err(|error| error.to_string())
}

/// Compiles a pattern that is written in this crate, in the regex crate's own syntax.
pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns in this crate are valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_means_what_it_does_in_go() {
        // Each pattern, a text that it matches, and one that it does not.
        for (pattern, matching, other) in [
            (r"^\d$", "7", "٧"),
            (r"^\D$", "٧", "7"),
            (r"^\w+$", "a_1", "é"),
            (r"^\W$", "é", "a"),
            (r"^\s$", "\t", "\u{a0}"),
            (r"^\S$", "\u{a0}", " "),
            (r"a\b", "aé", "ab"),
            (r"a\B", "ab", "aé"),
            (r"^[\d.]+$", "1.5", "٧"),
            (r"^\\d$", r"\d", "7"),
            (r"^\<a\>$", "<a>", "a"),
            ("^[a&&b]$", "&", "c"),
            ("^[a~~b]$", "~", "c"),
            ("^[[a]$", "[", "b"),
            ("^[]a]$", "]", "b"),
            ("^[^]&]$", "b", "&"),
            ("^[[:alpha:]&]$", "&", "é"),
        ] {
            let regex = compile(pattern).unwrap();
            assert!(regex.is_match(matching), "{pattern} on {matching:?}");
            assert!(!regex.is_match(other), "{pattern} on {other:?}");
        }
    }

    #[test]
    fn what_cannot_be_translated_is_refused() {
        for (pattern, cause) in [
            ("[+--]", "'--' in a class"),
            (r"\Qa\E", "unrecognized escape"),
            ("a\\", "incomplete escape"),
        ] {
            let error = compile(pattern).unwrap_err();
            assert!(error.contains(cause), "{pattern}: {error}");
        }
    }
}
