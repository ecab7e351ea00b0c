//! What an unquoted scalar means to kubectl, whose YAML is close to version 1.1.

use k8s_openapi::ByteString;
use serde_json::Value;

/// The value of a plain scalar. `None` for infinity and NaN, which JSON cannot hold.
pub(super) fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(
            text.strip_prefix(['+', '-']).unwrap_or(text),
            ".inf" | ".Inf" | ".INF"
        ) =>
        {
            return None;
        }
        _ if may_be_number(text) => {
            let digits = text.replace('_', "");
            integer(&digits)
                .or_else(|| float(&digits))
                .unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    })
}

/// The value of a scalar with one of YAML's own tags, such as `!!str`. `None` if they do not fit.
pub(super) fn resolve_as(tag: &str, text: &str) -> Option<Value> {
    let fits: fn(&Value) -> bool = match tag {
        "null" => Value::is_null,
        "bool" => Value::is_boolean,
        "int" => |value| value.is_i64() || value.is_u64(),
        "float" => Value::is_number,
        "binary" => {
            let ByteString(bytes) =
                serde_json::from_value(text.replace(['\r', '\n'], "").into()).ok()?;
            return Some(String::from_utf8_lossy(&bytes).into());
        }
        _ => return Some(text.into()),
    };
    resolve(text).filter(fits)
}

/// kubectl sends `1e3` as `1000`, which is then a valid integer.
pub(super) fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 2_f64.powi(63) {
        (value as i64).into()
    } else {
        value.into()
    }
}

fn may_be_number(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    if !text.starts_with('.') {
        return text.starts_with(|c| is_digit(c) || c == '+' || c == '-');
    }
    // After a leading point, an underscore counts only between digits.
    text.match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // Rust would take a second sign here.
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(magnitude).map(Into::into)
    } else {
        Some(magnitude.into())
    }
}

fn float(text: &str) -> Option<Value> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .map(number)
}
