//! The quantity type of CEL rules.

use crate::quantity;

const NANOS: i128 = 1_000_000_000;

#[derive(Clone, Copy, Debug, Eq)]
pub(super) struct Quantity {
    pub nanos: i128,
    /// Whether the server calls it an integer. That depends on the spelling: `1000m`, `1.0` and `1.5Gi` are not.
    pub is_written_whole: bool,
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        if text.trim() != text {
            return None;
        }
        Some(Self {
            nanos: quantity::nanos(text)?,
            is_written_whole: is_written_whole(text),
        })
    }

    pub fn from_integer(integer: i64) -> Self {
        Self {
            nanos: i128::from(integer) * NANOS,
            is_written_whole: true,
        }
    }

    pub fn as_integer(self) -> Option<i64> {
        if !self.is_written_whole {
            return None;
        }
        (self.nanos / NANOS).try_into().ok()
    }
}

fn is_written_whole(text: &str) -> bool {
    const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let (number, suffix) = quantity::split_suffix(text.trim_start_matches(['+', '-']));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = whole.trim_start_matches('0').len().max(1) + fraction.len();
    if let Some(power) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return fraction.is_empty() && digits + 3 * (power + 1) <= 14;
    }
    // The value of a 1 in the last decimal place, which is `0.01k` for `1.25k`.
    let last_place = if fraction.is_empty() {
        format!("1{suffix}")
    } else {
        format!("0.{:0>width$}{suffix}", 1, width = fraction.len())
    };
    digits <= 18 && quantity::nanos(&last_place).is_some_and(|unit| unit >= NANOS)
}
