//! From bytes to text.

use std::borrow::Cow;

use super::{ErrorKind, MAX_BYTES, Problem};

pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::new(
            ErrorKind::Limit,
            1,
            format!("the input is larger than the limit of {} MiB", MAX_BYTES >> 20),
        ));
    }
    let text: Cow<str> = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes)?.into(),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes)?.into(),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => {
            let invalid =
                |error: std::str::Utf8Error| refuse(&rest[..error.valid_up_to()], "is not valid UTF-8");
            str::from_utf8(rest).map_err(invalid)?.into()
        }
    };
    // A YAML parser may take a NUL for the end of the input, and lose the rest.
    match text.find('\0') {
        Some(at) => Err(refuse(text[..at].as_bytes(), "has a NUL character, as UTF-16 without a BOM does")),
        None => Ok(text),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Problem> {
    let (units, leftover) = bytes.as_chunks();
    let mut text = String::with_capacity(units.len());
    for c in char::decode_utf16(units.iter().copied().map(unit)) {
        text.push(c.map_err(|_| refuse(text.as_bytes(), "is not valid UTF-16"))?);
    }
    if leftover.is_empty() {
        Ok(text)
    } else {
        Err(refuse(text.as_bytes(), "ends within a UTF-16 character"))
    }
}

fn refuse(before: &[u8], problem: &str) -> Problem {
    let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
    Problem::new(ErrorKind::Encoding, line, format!("the text {problem}; save it as UTF-8"))
}
