//! Finding values in JSON that may be incomplete, without parsing it.
//!
//! Whatever is found here goes through serde_json afterwards, so nothing is validated.

use std::ops::Range;

/// Where one object lies in a buffer.
pub(super) struct Extent {
    pub end: usize,
    /// The array or object at the path that was asked for.
    pub found: Option<Range<usize>>,
}

/// The extent of the object that `bytes` starts with, or `None` if it is not all there.
pub(super) fn object(bytes: &[u8], path: &[&str]) -> Option<Extent> {
    // `matched` is how many of the open brackets, after the first, lie along the path.
    let mut depth = 0_usize;
    let mut matched = 0;
    let mut start = 0;
    let mut found = None;
    for Bracket { opens, key, at } in Brackets::new(bytes) {
        if opens {
            if depth == matched + 1 && path.get(matched).is_some_and(|step| step.as_bytes() == key)
            {
                matched += 1;
                start = at;
            }
            depth += 1;
        } else {
            depth = depth.saturating_sub(1);
            if depth == 0 {
                return Some(Extent { end: at + 1, found });
            } else if depth == matched {
                if matched == path.len() {
                    found = Some(start..at + 1);
                }
                matched -= 1;
            }
        }
    }
    None
}

/// The position just inside a list's `"items": [`.
pub(super) fn items_start(bytes: &[u8]) -> Option<usize> {
    let mut depth = 0_usize;
    for Bracket { opens, key, at } in Brackets::new(bytes) {
        if opens {
            depth += 1;
            if depth == 2 && key == b"items" {
                return Some(at + 1);
            }
        } else {
            depth = depth.saturating_sub(1);
        }
    }
    None
}

struct Bracket<'a> {
    opens: bool,
    /// The last string since the previous bracket, which before a member's value is its key.
    key: &'a [u8],
    at: usize,
}

/// The brackets and braces outside strings.
struct Brackets<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Brackets<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }
}

impl<'a> Iterator for Brackets<'a> {
    type Item = Bracket<'a>;

    #[inline]
    fn next(&mut self) -> Option<Bracket<'a>> {
        let bytes = self.bytes;
        let mut at = self.position;
        let mut key = &[][..];
        loop {
            match *bytes.get(at)? {
                bracket @ (b'{' | b'[' | b'}' | b']') => {
                    self.position = at + 1;
                    return Some(Bracket {
                        opens: matches!(bracket, b'{' | b'['),
                        key,
                        at,
                    });
                }
                b'"' => {
                    let start = at + 1;
                    at = closing_quote(bytes, start)?;
                    key = &bytes[start..at];
                }
                _ => {}
            }
            at += 1;
        }
    }
}

/// Finds the closing quote of the string whose text starts at `at`.
#[inline]
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATH: [&str; 2] = ["metadata", "managedFields"];

    #[test]
    fn only_the_value_at_the_whole_path_is_found() {
        for (json, expected) in [
            (
                r#"{"metadata":{"managedFields":[{"a":[]}],"name":"n"}}"#,
                Some(r#"[{"a":[]}]"#),
            ),
            (
                r#"{ "spec" : {}, "metadata" : { "labels" : {}, "managedFields" : [ ] } }"#,
                Some("[ ]"),
            ),
            (
                r#"{"metadata":{"name":"]}\"{[\\","managedFields":["}"]}}"#,
                Some(r#"["}"]"#),
            ),
            (r#"{"metadata":{"managedFields":null}}"#, None),
            (r#"{"managedFields":[]}"#, None),
            (r#"{"spec":{"metadata":{"managedFields":[]}}}"#, None),
            (r#"{"metadata":{"labels":{"managedFields":{}}}}"#, None),
            (r#"{"metadata":{},"spec":{"managedFields":[]}}"#, None),
            (
                r#"{"metadata":{"name":"managedFields","finalizers":[]}}"#,
                None,
            ),
        ] {
            let followed = format!("{json},{{}}");
            let extent = object(followed.as_bytes(), &PATH).unwrap();
            assert_eq!(extent.end, json.len(), "{json}");
            assert_eq!(extent.found.map(|range| &json[range]), expected, "{json}");
        }
    }

    #[test]
    fn an_object_that_is_cut_anywhere_has_no_extent() {
        let json = br#"{"a":"}\\","b":"\"}","metadata":{"managedFields":[{}]}}"#;
        for length in 0..json.len() {
            assert!(object(&json[..length], &PATH).is_none(), "{length}");
        }
    }

    #[test]
    fn only_the_lists_own_items_start_it() {
        for (json, rest) in [
            (r#"{"kind":"List","items":[{}]}"#, Some("{}]}")),
            (r#"{"metadata":{"items":[1]},"items": [2"#, Some("2")),
            (r#"{"kind":"items","metadata":{"items":[1]}}"#, None),
            (r#"{"items":null}"#, None),
            (r#"{"items":"#, None),
        ] {
            assert_eq!(
                items_start(json.as_bytes()).map(|start| &json[start..]),
                rest,
                "{json}"
            );
        }
    }
}
