//! The formats that only restrict a string.

use std::{net::IpAddr, sync::LazyLock};

use regex::Regex;

use super::url::Url;
use crate::validation::pattern::regex;

pub(in crate::validation) struct TextFormat {
    pub name: &'static str,
    pub expected: &'static str,
    pub admits: fn(&str) -> bool,
}

/// Whether the whole text matches.
macro_rules! is_match {
    ($text:expr, $($pattern:tt)*) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^(?:{})$", format_args!($($pattern)*))));
        PATTERN.is_match($text)
    }};
}

const fn format(
    name: &'static str,
    expected: &'static str,
    admits: fn(&str) -> bool,
) -> TextFormat {
    TextFormat {
        name,
        expected,
        admits,
    }
}

pub(super) static FORMATS: [TextFormat; 19] = [
    format("bsonobjectid", "24 hex digits", |text| {
        is_match!(text, "[[:xdigit:]]{{24}}")
    }),
    format("cidr", "a range such as 10.0.0.0/8", is_cidr),
    format("creditcard", "a credit card number", is_card_number),
    format("email", "an email address", is_email),
    format("hexcolor", "a colour such as #00ff80", |text| {
        is_match!(text, "#?([[:xdigit:]]{{3}}){{1,2}}")
    }),
    format("hostname", "a host name", is_host_name),
    format("ipv4", "an IPv4 address", |text| {
        text.contains('.') && sloppy_ip(text).is_some()
    }),
    format("ipv6", "an IPv6 address", |text| {
        text.parse::<std::net::Ipv6Addr>().is_ok()
    }),
    format("isbn", "an ISBN", |text| {
        is_isbn_10(text) || is_isbn_13(text)
    }),
    format("isbn10", "an ISBN of 10 digits", is_isbn_10),
    format("isbn13", "an ISBN of 13 digits", is_isbn_13),
    format("mac", "a MAC address", is_hardware_address),
    format("rgbcolor", "a colour such as rgb(0, 255, 128)", is_rgb),
    format("ssn", "a number such as 123-45-6789", |text| {
        is_match!(text, "[0-9]{{3}}[- ][0-9]{{2}}[- ][0-9]{{4}}")
    }),
    format("uri", "an absolute URL or path", |text| {
        Url::of_request(text).is_some()
    }),
    format("uuid", "a UUID", |text| uuid_digits(text).is_some()),
    format("uuid3", "a UUID of version 3", |text| {
        uuid_digits(text).is_some_and(|digits| digits[12] == b'3')
    }),
    format("uuid4", "a UUID of version 4", |text| {
        is_standard_uuid(text, b'4')
    }),
    format("uuid5", "a UUID of version 5", |text| {
        is_standard_uuid(text, b'5')
    }),
];

fn uuid_digits(text: &str) -> Option<Vec<u8>> {
    is_match!(
        text,
        "[[:xdigit:]]{{8}}(-?[[:xdigit:]]{{4}}){{3}}-?[[:xdigit:]]{{12}}"
    )
    .then(|| text.replace('-', "").to_lowercase().into_bytes())
}

fn is_standard_uuid(text: &str, version: u8) -> bool {
    uuid_digits(text).is_some_and(|digits| digits[12] == version && b"89ab".contains(&digits[16]))
}

/// As Go read addresses before 1.17, with any number of leading zeros.
fn sloppy_ip(text: &str) -> Option<IpAddr> {
    static ZEROS: LazyLock<Regex> = LazyLock::new(|| regex("(^|[.:])0+([[:xdigit:]])"));
    ZEROS.replace_all(text, "$1$2").parse().ok()
}

fn is_cidr(text: &str) -> bool {
    let Some((ip, digits)) = text.split_once('/') else {
        return false;
    };
    let (Some(ip), Ok(length)) = (sloppy_ip(ip), digits.parse::<u32>()) else {
        return false;
    };
    let max_length = if ip.is_ipv4() { 32 } else { 128 };
    // Rust parses a leading `+`, which the server refuses.
    !digits.starts_with('+') && length <= max_length
}

fn is_hardware_address(text: &str) -> bool {
    for (separator, width) in [(':', 2), ('-', 2), ('.', 4)] {
        let groups: Vec<_> = text.split(separator).collect();
        let is_hex = groups.iter().all(|group| {
            group.len() == width && group.bytes().all(|byte| byte.is_ascii_hexdigit())
        });
        if is_hex && [12, 16, 40].contains(&(groups.len() * width)) {
            return true;
        }
    }
    false
}

/// A name with no dot may have a dash only as its second character.
fn is_host_name(text: &str) -> bool {
    const SIGN: &str = r"[0-9\p{S}\p{L}]";
    let is_shaped = is_match!(
        text,
        r"{SIGN}-?{SIGN}*|({SIGN}(({SIGN}|-)*{SIGN})?\.)+\p{{L}}{{2,}}"
    );
    is_shaped && text.len() <= 255 && text.split('.').all(|label| label.len() <= 63)
}

/// One mailbox of RFC 5322, with or without a name.
fn is_email(text: &str) -> bool {
    const ATOM: &str = r"[[:alnum:]!#$%&'*+/=?^_`{|}~\-[^[:ascii:]]]+";
    const QUOTED: &str = r#""([^"\\\x00-\x08\x0a-\x1f\x7f]|\\.)+""#;
    const COMMENT: &str = r"[ \t]*(\([^()]*\)[ \t]*)*";
    static ADDRESS: LazyLock<String> = LazyLock::new(|| {
        format!(r"({ATOM}(\.{ATOM})*|{QUOTED})@({ATOM}(\.{ATOM})*|\[[[:xdigit:].:]{{2,}}\])")
    });
    is_match!(
        text,
        r"[ \t]*({0}|(({ATOM}|\.|{QUOTED}){COMMENT})*<{0}>){COMMENT}",
        *ADDRESS
    )
}

fn is_rgb(text: &str) -> bool {
    let is_level = |level: &str| {
        let level = level.trim_ascii();
        level
            .parse::<u8>()
            .is_ok_and(|number| number.to_string() == level)
    };
    let levels = text
        .strip_prefix("rgb(")
        .and_then(|rest| rest.strip_suffix(')'));
    levels.is_some_and(|levels| levels.split(',').count() == 3 && levels.split(',').all(is_level))
}

fn is_card_number(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let starts_with = |prefixes: &str| prefixes.split(' ').any(|prefix| digits.starts_with(prefix));
    let is_issued = match digits.len() {
        13 => starts_with("4"),
        14 => starts_with("300 301 302 303 304 305 36 38"),
        15 => starts_with("1800 2131 34 37"),
        16 => starts_with("35 4 51 52 53 54 55 6011 65"),
        _ => false,
    };
    // The Luhn checksum: every second digit from the right is doubled, and all digits are added.
    let mut checksum = 0;
    for (index, digit) in digits.bytes().rev().enumerate() {
        let weight = if index % 2 == 0 { 1 } else { 2 };
        let product = u32::from(digit - b'0') * weight;
        checksum += product / 10 + product % 10;
    }
    is_issued && checksum % 10 == 0
}

fn is_isbn_10(text: &str) -> bool {
    let digits = isbn_digits(text);
    is_match!(&digits, "[0-9]{{9}}[0-9X]") && weighted_sum(&digits, 1..) % 11 == 0
}

fn is_isbn_13(text: &str) -> bool {
    let digits = isbn_digits(text);
    is_match!(&digits, "[0-9]{{13}}") && weighted_sum(&digits, [1, 3].into_iter().cycle()) % 10 == 0
}

fn isbn_digits(text: &str) -> String {
    text.replace(|c: char| c == '-' || c.is_ascii_whitespace(), "")
}

/// `X` is ten.
fn weighted_sum(digits: &str, weights: impl Iterator<Item = u32>) -> u32 {
    digits
        .chars()
        .zip(weights)
        .map(|(digit, weight)| digit.to_digit(10).unwrap_or(10) * weight)
        .sum()
}
