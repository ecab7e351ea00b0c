//! Kubernetes' functions on quantities, versions and named formats.

use std::sync::Arc;

use cel::{
    Value::{self, Bool, Int, String as Text},
    objects::{Opaque, OptionalValue},
};
use semver::Version;

use super::{address::Address, quantity::Quantity};
use crate::{
    names,
    validation::formats::{Format, url::Url},
};

/// A value of one of Kubernetes' own types.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Object {
    Quantity(Quantity),
    Version(Version),
    /// A named format.
    Format(String),
    Url(Url),
    Address(Address),
}

impl Opaque for Object {
    fn runtime_type_name(&self) -> &str {
        "kubernetes"
    }
}

impl Object {
    pub fn of(value: &Value) -> Option<&Self> {
        let Value::Opaque(opaque) = value else {
            return None;
        };
        opaque.downcast_ref()
    }

    pub fn into_value(self) -> Value {
        Value::Opaque(Arc::new(self))
    }
}

pub(super) fn optional(value: Option<Value>) -> Value {
    Value::Opaque(Arc::new(
        value.map_or_else(OptionalValue::none, OptionalValue::of),
    ))
}

pub(super) fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    if let Some(format) = name.strip_prefix("format.")
        && format != "named"
    {
        return Some(Object::Format(format.into()).into_value());
    }
    Some(match (name, arguments) {
        ("quantity", [Text(text)]) => Object::Quantity(Quantity::parse(text)?).into_value(),
        ("isQuantity", [Text(text)]) => Quantity::parse(text).is_some().into(),
        ("semver", [Text(text), options @ ..]) => {
            Object::Version(version(text, options)?).into_value()
        }
        ("isSemver", [Text(text), options @ ..]) => version(text, options).is_some().into(),
        ("format.named", [Text(format)]) => {
            optional(conforms(format, "").map(|_| Object::Format(format.to_string()).into_value()))
        }
        (_, [target, others @ ..]) => method(name, Object::of(target)?, others)?,
        _ => return None,
    })
}

fn method(name: &str, target: &Object, arguments: &[Value]) -> Option<Value> {
    Some(match (name, target, arguments) {
        ("compareTo" | "isGreaterThan" | "isLessThan", _, [other]) => {
            let order = match (target, Object::of(other)?) {
                (Object::Quantity(a), Object::Quantity(b)) => a.nanos.cmp(&b.nanos),
                (Object::Version(a), Object::Version(b)) => a.cmp(b),
                _ => return None,
            };
            match name {
                "isGreaterThan" => order.is_gt().into(),
                "isLessThan" => order.is_lt().into(),
                _ => Int(order as i64),
            }
        }
        ("add" | "sub", Object::Quantity(a), [b]) => {
            let b = match (b, Object::of(b)) {
                (Int(integer), _) => Quantity::from_integer(*integer),
                (_, Some(Object::Quantity(quantity))) => *quantity,
                _ => return None,
            };
            let nanos = a
                .nanos
                .checked_add(if name == "add" { b.nanos } else { -b.nanos })?;
            Object::Quantity(Quantity {
                nanos,
                is_written_whole: a.is_written_whole && b.is_written_whole,
            })
            .into_value()
        }
        ("isInteger", Object::Quantity(quantity), []) => quantity.as_integer().is_some().into(),
        ("asInteger", Object::Quantity(quantity), []) => quantity.as_integer()?.into(),
        ("asApproximateFloat", Object::Quantity(quantity), []) => {
            (quantity.nanos as f64 / 1e9).into()
        }
        ("sign", Object::Quantity(quantity), []) => Int(quantity.nanos.signum() as i64),
        ("major", Object::Version(version), []) => Int(version.major.try_into().ok()?),
        ("minor", Object::Version(version), []) => Int(version.minor.try_into().ok()?),
        ("patch", Object::Version(version), []) => Int(version.patch.try_into().ok()?),
        ("validate", Object::Format(format), [Text(text)]) => {
            if conforms(format, text)? {
                optional(None)
            } else {
                let errors = vec![format!("must have the format {format}")];
                optional(Some(errors.into()))
            }
        }
        _ => return None,
    })
}

/// With the option `true`, a `v`, leading zeros and missing parts are allowed.
fn version(text: &str, options: &[Value]) -> Option<Version> {
    let mut text = text.to_owned();
    if options == [Bool(true)] {
        let mut parts: Vec<_> = text
            .strip_prefix('v')
            .unwrap_or(&text)
            .splitn(3, '.')
            .map(strip_leading_zeros)
            .collect();
        parts.resize(3, "0".into());
        text = parts.join(".");
    }
    Some(Version {
        build: Default::default(),
        ..Version::parse(&text).ok()?
    })
}

/// A zero stays if no other digit follows it, so `00-rc` becomes `0-rc`.
fn strip_leading_zeros(part: &str) -> String {
    if part.len() <= 1 {
        return part.to_owned();
    }
    let rest = part.trim_start_matches('0');
    if rest.starts_with(|c: char| c.is_ascii_digit()) {
        rest.to_owned()
    } else {
        format!("0{rest}")
    }
}

/// `None` if no format has this name.
fn conforms(format: &str, text: &str) -> Option<bool> {
    if let Some(whole) = format.strip_suffix("Prefix")
        && whole.starts_with("dns")
    {
        return conforms(whole, &names::masked_prefix(text));
    }
    Some(match format {
        "dns1123Label" => names::check_namespace(text).is_ok(),
        "dns1035Label" => {
            names::check_namespace(text).is_ok() && text.starts_with(char::is_alphabetic)
        }
        "dns1123Subdomain" => names::check_object_name(text).is_ok(),
        "qualifiedName" => names::check_label_key(text).is_ok(),
        "labelValue" => names::check_label_value(text).is_ok(),
        "byte" | "date" | "datetime" | "uri" | "uuid" => {
            Format::parse(format)?.expected(&text.into()).is_none()
        }
        _ => return None,
    })
}
