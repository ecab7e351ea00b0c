//! The `format` keyword, with the server's own idea of each format.

pub(super) mod duration;
mod texts;
pub(super) mod url;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use texts::{FORMATS, TextFormat};

use super::pattern::regex;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Int32,
    Date,
    DateTime,
    Duration,
    Base64,
    Other(&'static TextFormat),
}

impl Format {
    /// `None` for a name that the server ignores.
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name.replace('-', "").as_str() {
            "int32" => Self::Int32,
            "date" => Self::Date,
            "datetime" => Self::DateTime,
            "duration" => Self::Duration,
            "byte" => Self::Base64,
            other => Self::Other(FORMATS.iter().find(|format| format.name == other)?),
        })
    }

    /// What the value should have been, if it does not conform.
    pub fn expected(self, value: &Value) -> Option<&'static str> {
        static BASE64: LazyLock<Regex> = LazyLock::new(|| {
            regex("^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})$")
        });
        let (conforms, expected) = match self {
            Self::Int32 => (
                i32::try_from(value.as_i64()?).is_ok(),
                "a 32-bit integer, or no client can read it back",
            ),
            Self::Date => (is_date(value.as_str()?), "a date such as 2026-03-02"),
            Self::DateTime => (
                is_date_time(value.as_str()?),
                "a date-time such as 2026-03-02T08:00:00Z",
            ),
            Self::Base64 => (BASE64.is_match(value.as_str()?), "padded standard base64"),
            Self::Duration => (
                duration::lenient(value.as_str()?).is_some(),
                "a duration such as 1h30m",
            ),
            Self::Other(format) => ((format.admits)(value.as_str()?), format.expected),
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
