//! From bytes to text.

use encoding_rs::{DecoderResult, UTF_8};

use super::{
    error::{ErrorKind, Problem},
    limits::MAX_BYTES,
};

/// UTF-8, unless a BOM says UTF-16.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_BYTES {
        let message = format!(
            "the input is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        );
        return Err(Problem::new(ErrorKind::Limit, 1, message));
    }
    let mut decoder = UTF_8.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.expect("input within the limit cannot overflow"));
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    if result != DecoderResult::InputEmpty {
        return Err(refuse(
            &text,
            &format!("is not valid {}", decoder.encoding().name()),
        ));
    }
    // A YAML parser may take a NUL for the end of the input, and lose the rest.
    if let Some(at) = text.find('\0') {
        return Err(refuse(
            &text[..at],
            "has a NUL character, as UTF-16 without a BOM does",
        ));
    }
    Ok(text)
}

fn refuse(before: &str, problem: &str) -> Problem {
    let line = 1 + before.matches('\n').count();
    Problem::new(
        ErrorKind::Encoding,
        line,
        format!("the text {problem}; save it as UTF-8"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_text_is_refused_with_its_line() {
        let cases: [(&[u8], usize); 5] = [
            (b"a\nb\xff\nc", 2),
            (b"\xef\xbf\xbd is a character\n\n\xe9", 3),
            (b"\xff\xfea\0\n\0\0\xd8b\0", 2),
            (b"\xfe\xff\0a\0\n\0", 2),
            (b"a\0\n\0", 1),
        ];
        for (bytes, line) in cases {
            let Err(problem) = decode(bytes) else {
                panic!("{bytes:?} was read")
            };
            assert_eq!(
                (problem.kind, problem.line),
                (ErrorKind::Encoding, line),
                "{bytes:?}"
            );
        }
    }
}
