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
    let (number, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let (twos, tens) = scale(suffix)?;
    let digits = format!("0{whole}{fraction}")
        .parse::<u128>()
        .ok()?
        .checked_mul(1 << twos)?;
    let tens = i64::from(tens) + 9 - i64::try_from(fraction.len()).ok()?;
    let power = u32::try_from(tens.unsigned_abs())
        .ok()
        .and_then(|exponent| 10_u128.checked_pow(exponent));
    let magnitude = match power {
        _ if digits == 0 => 0,
        Some(power) if tens < 0 => digits.div_ceil(power),
        None if tens < 0 => 1,
        power => digits.checked_mul(power?)?,
    };
    Some(sign * i128::try_from(magnitude).ok()?)
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    let binary = BINARY
        .into_iter()
        .zip((10..).step_by(10))
        .map(|(name, twos)| (name, (twos, 0)));
    let decimal = DECIMAL
        .into_iter()
        .zip((-9..).step_by(3))
        .map(|(name, tens)| (name, (0, tens)));
    match binary.chain(decimal).find(|(name, _)| *name == suffix) {
        Some((_, powers)) => Some(powers),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}
