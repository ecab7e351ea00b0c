//! The exact value of a resource quantity.
//!
//! The kube_quantity crate parses through `f64`, which makes distinct large values equal.

/// The value in billionths, rounded away from zero as Kubernetes does.
///
/// `None` for text that is no quantity or is beyond 10^29.
///
/// ```
/// use provreq_schema::quantity::nanos;
///
/// assert_eq!(nanos("500m"), Some(500_000_000));
/// assert_eq!(nanos("plenty"), None);
/// ```
pub fn nanos(text: &str) -> Option<i128> {
    let text = text.trim();
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let (number, suffix) = split_suffix(text);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let scale = Scale::of_suffix(suffix)?;
    let digits: u128 = format!("0{whole}{fraction}").parse().ok()?;
    let digits = digits.checked_mul(1 << scale.power_of_two)?;
    if digits == 0 {
        return Some(0);
    }

    // The value in billionths is `digits` times ten to the power of `exponent`.
    let exponent = i64::from(scale.power_of_ten) + 9 - i64::try_from(fraction.len()).ok()?;
    let factor = u32::try_from(exponent.unsigned_abs())
        .ok()
        .and_then(|exponent| 10_u128.checked_pow(exponent));
    let magnitude = if exponent >= 0 {
        digits.checked_mul(factor?)?
    } else {
        // A divisor that overflows is larger than `digits`, so the quotient rounds up to 1.
        factor.map_or(1, |divisor| digits.div_ceil(divisor))
    };
    Some(sign * i128::try_from(magnitude).ok()?)
}

/// Splits an unsigned quantity such as `1.5Gi` into its number and its suffix.
pub(crate) fn split_suffix(text: &str) -> (&str, &str) {
    let suffix_start = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    text.split_at(suffix_start.unwrap_or(text.len()))
}

/// What a suffix multiplies its number by.
struct Scale {
    power_of_two: u32,
    power_of_ten: i32,
}

impl Scale {
    fn of_suffix(suffix: &str) -> Option<Self> {
        let (power_of_two, power_of_ten) = match suffix {
            "Ki" => (10, 0),
            "Mi" => (20, 0),
            "Gi" => (30, 0),
            "Ti" => (40, 0),
            "Pi" => (50, 0),
            "Ei" => (60, 0),
            "n" => (0, -9),
            "u" => (0, -6),
            "m" => (0, -3),
            "" => (0, 0),
            "k" => (0, 3),
            "M" => (0, 6),
            "G" => (0, 9),
            "T" => (0, 12),
            "P" => (0, 15),
            "E" => (0, 18),
            _ => (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
        };
        Some(Self {
            power_of_two,
            power_of_ten,
        })
    }
}
