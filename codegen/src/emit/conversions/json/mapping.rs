//! How a version differs from the stored one.

use serde::de::DeserializeOwned;
use serde_json::{Result, Value};

/// One of the two versions. In each pair, `Here` comes first.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Here,
    Storage,
}

impl Side {
    pub(super) fn other(self) -> Self {
        if self == Self::Here {
            Self::Storage
        } else {
            Self::Here
        }
    }

    pub(super) fn of<T>(self, pair: &[T; 2]) -> &T {
        &pair[usize::from(self == Self::Storage)]
    }
}

/// How a value differs between the versions.
#[allow(dead_code)]
pub enum Mapping {
    Same,
    /// A struct's fields or an enum's variants. Those that are not listed are the same.
    Members(Vec<Member>),
    /// The keys of a list's items, and the items.
    Items(&'static [&'static str], Box<Mapping>),
    /// A map's keys and values.
    Entries(Box<Mapping>, Box<Mapping>),
    /// By Rust code, with the function that takes each side's value.
    Typed([fn(&Value) -> Result<Value>; 2]),
}

type Maker = fn() -> Result<Value>;

pub struct Member {
    pub(super) names: [Option<&'static str>; 2],
    pub(super) mapping: Mapping,
    /// What each side has where a whole object of the other has nothing.
    pub(super) fills: [Option<Maker>; 2],
    /// For a field that is carried, whether a value fits its type.
    pub(super) fits: Option<fn(&Value) -> bool>,
    /// For a field that is carried, the name by which other versions that have it know it.
    pub(super) shared_name: &'static str,
}

#[allow(dead_code)]
impl Member {
    pub fn both(here: &'static str, stored: &'static str, mapping: Mapping) -> Self {
        Self {
            names: [Some(here), Some(stored)],
            mapping,
            fills: [None; 2],
            fits: None,
            shared_name: "",
        }
    }

    pub fn only(side: Side, name: &'static str) -> Self {
        let names = [Side::Here, Side::Storage].map(|it| (it == side).then_some(name));
        Self {
            names,
            mapping: Mapping::Same,
            fills: [None; 2],
            fits: None,
            shared_name: "",
        }
    }

    pub fn filled(mut self, side: Side, fill: Maker) -> Self {
        self.fills[usize::from(side == Side::Storage)] = Some(fill);
        self
    }

    pub fn carried<T: DeserializeOwned>(self, shared_name: &'static str) -> Self {
        Self {
            shared_name,
            fits: Some(|value| T::deserialize(value).is_ok()),
            ..self
        }
    }

    /// Its name on that side or, if that lacks it, on the other.
    pub(super) fn name(&self, side: Side) -> &'static str {
        side.of(&self.names)
            .or(*side.other().of(&self.names))
            .unwrap_or_default()
    }

    /// A part of an object may hold a part of a value, which need not decode.
    pub(super) fn carries(&self, value: &Value, is_whole: bool) -> bool {
        self.fits.is_some_and(|fits| !is_whole || fits(value))
    }
}

/// All versions of a kind.
pub struct Versions {
    /// The `apiVersion` of the stored one.
    pub storage: &'static str,
    pub others: Vec<Version>,
}

/// A version that is not stored, and how it differs from the one that is.
pub struct Version {
    pub api_version: &'static str,
    pub mapping: Mapping,
}
