//! The quantity type of CEL rules.

use crate::quantity;

const NANOS: i128 = 1_000_000_000;

#[derive(Clone, Copy, Debug, Eq)]
pub(super) struct Quantity {
    pub nanos: i128,
    /// The server goes by how it was written: `1000m`, `1.0` and `1.5Gi` are not integers to it.
    pub is_written_whole: bool,
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        let nanos = quantity::nanos(text).filter(|_| text.trim() == text)?;
        let unsigned = text.trim_start_matches(['+', '-']);
        let (number, suffix) = unsigned.split_at(
            unsigned
                .find(|c: char| !c.is_ascii_digit() && c != '.')
                .unwrap_or(unsigned.len()),
        );
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = whole.trim_start_matches('0').len().max(1) + fraction.len();
        let is_written_whole = if let Some(power) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
            .iter()
            .position(|it| *it == suffix)
        {
            fraction.is_empty() && digits + 3 * (power + 1) <= 14
        } else {
            let last_place = format!("0.{:0>width$}{suffix}", 1, width = fraction.len());
            let last_place = if fraction.is_empty() {
                format!("1{suffix}")
            } else {
                last_place
            };
            digits <= 18 && quantity::nanos(&last_place).is_some_and(|unit| unit >= NANOS)
        };
        Some(Self {
            nanos,
            is_written_whole,
        })
    }

    pub fn from_integer(integer: i64) -> Self {
        Self {
            nanos: i128::from(integer) * NANOS,
            is_written_whole: true,
        }
    }

    pub fn as_integer(self) -> Option<i64> {
        (self.nanos / NANOS)
            .try_into()
            .ok()
            .filter(|_| self.is_written_whole)
    }
}
