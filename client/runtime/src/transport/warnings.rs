//! The server's `Warning` headers.

use std::{collections::HashSet, str::Chars};

use http::{HeaderMap, header::WARNING};
use parking_lot::Mutex;

/// Warnings can hold object names, so the record of those already given has to be bounded.
const MAX_REMEMBERED: usize = 4096;

pub(crate) struct Warnings {
    handler: Box<dyn Fn(&str) + Send + Sync>,
    seen: Mutex<HashSet<String>>,
}

impl Warnings {
    pub fn new(handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            handler: Box::new(handler),
            seen: Mutex::default(),
        }
    }

    pub fn report(&self, headers: &HeaderMap) {
        for header in headers.get_all(WARNING) {
            for text in texts(&String::from_utf8_lossy(header.as_bytes())) {
                if self.remember(&text) {
                    (self.handler)(&text);
                }
            }
        }
    }

    /// Records a warning, and returns whether it is new.
    fn remember(&self, text: &str) -> bool {
        let mut seen = self.seen.lock();
        if seen.len() >= MAX_REMEMBERED {
            seen.clear();
        }
        seen.insert(text.to_owned())
    }
}

/// A header is `299 - "text"`, and a proxy may join several with commas or add a quoted date to each.
fn texts(header: &str) -> Vec<String> {
    let mut texts = Vec::new();
    let mut expects_text = true;
    let mut chars = header.chars();
    while let Some(character) = chars.next() {
        match character {
            ',' => expects_text = true,
            '"' => {
                let quoted = read_quoted(&mut chars);
                // A second quoted string before the next comma is the date.
                if expects_text {
                    texts.push(quoted);
                }
                expects_text = false;
            }
            _ => {}
        }
    }
    texts
}

/// Reads up to the closing quote, and removes backslash escapes.
fn read_quoted(chars: &mut Chars) -> String {
    let mut text = String::new();
    while let Some(character) = chars.next() {
        match character {
            '"' => break,
            '\\' => text.extend(chars.next()),
            _ => text.push(character),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_header_gives_the_text_of_each_warning() {
        let cases: [(&str, &[&str]); 7] = [
            (r#"299 - "old""#, &["old"]),
            (
                r#"299 - "unknown field \"a\\b\"""#,
                &[r#"unknown field "a\b""#],
            ),
            (
                r#"299 - "one, two", 299 proxy:80 "three""#,
                &["one, two", "three"],
            ),
            (
                r#"299 - "one" "Sat, 25 Aug 2012 23:34:45 GMT", 299 - "two""#,
                &["one", "two"],
            ),
            (r#"299 - "cut short\"#, &["cut short"]),
            ("299 - unquoted", &[]),
            ("", &[]),
        ];
        for (header, expected) in cases {
            assert_eq!(texts(header), expected, "{header}");
        }
    }

    #[test]
    fn a_warning_is_given_once_until_the_record_is_full() {
        let (sender, given) = mpsc::channel();
        let warnings = Warnings::new(move |text| sender.send(text.to_owned()).unwrap());
        let report = |number: usize| {
            warnings.report(&HeaderMap::from_iter([(
                WARNING,
                format!("299 - \"{number}\"").parse().unwrap(),
            )]));
        };
        for number in [0, 1, 0] {
            report(number);
        }
        assert_eq!(given.try_iter().collect::<Vec<_>>(), ["0", "1"]);

        for number in 0..2 * MAX_REMEMBERED {
            report(number);
        }
        assert!(warnings.seen.lock().len() <= MAX_REMEMBERED);
    }
}
