//! The `format` keyword, with the server's own idea of each format.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Int32,
    Date,
    DateTime,
    Base64,
}

/// The server checks these too, by rules that are not reproduced here. It ignores any other name.
const UNSUPPORTED: &str = "bsonobjectid cidr creditcard duration email hexcolor hostname ipv4 ipv6 isbn isbn10 \
    isbn13 k8slongname k8sshortname mac rgbcolor ssn uri uuid uuid3 uuid4 uuid5";

impl Format {
    pub fn parse(name: &str) -> Result<Option<Self>, String> {
        Ok(match name.replace('-', "").as_str() {
            "int32" => Some(Self::Int32),
            "date" => Some(Self::Date),
            "datetime" => Some(Self::DateTime),
            "byte" => Some(Self::Base64),
            other if UNSUPPORTED.split(' ').any(|known| known == other) => {
                return Err(format!("{name} is not supported"));
            }
            _ => None,
        })
    }

    /// What the value should have been, if it does not conform.
    pub fn expected(self, value: &Value) -> Option<&'static str> {
        static BASE64: LazyLock<Regex> = LazyLock::new(|| {
            regex("^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})$")
        });
        let (conforms, expected) = match self {
            Self::Int32 => {
                (i32::try_from(value.as_i64()?).is_ok(), "a 32-bit integer, or no client can read it back")
            }
            Self::Date => (is_date(value.as_str()?), "a date such as 2026-03-02"),
            Self::DateTime => (is_date_time(value.as_str()?), "a date-time such as 2026-03-02T08:00:00Z"),
            Self::Base64 => (BASE64.is_match(value.as_str()?), "padded standard base64"),
        };
        (!conforms).then_some(expected)
    }
}

fn is_date(text: &str) -> bool {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| regex("^[0-9]{4}-[0-9]{2}-[0-9]{2}$"));
    SHAPE.is_match(text) && text.parse::<jiff::civil::Date>().is_ok()
}

/// Looser than RFC 3339, as the server is: any character may start the fraction, the offset has no range,
/// and whatever follows a second `T` is not looked at.
pub(super) fn is_date_time(text: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        regex("^([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](.[0-9]+)?([zZ]|[+-][0-9]{2}:[0-9]{2})$")
    });
    let mut parts = text.split(['T', 't']);
    parts.next().is_some_and(is_date) && parts.next().is_some_and(|time| TIME.is_match(time))
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns in this file are valid")
}
