//! Converting JSON between two versions, whatever fields it lacks.
//!
//! During a server-side apply the server converts objects from which it has removed fields, to see what is left.
//! Those do not decode, and any field that a conversion made up for them would count as present.

mod applied;
mod carried;
pub mod partial;
mod walk;

use carried::Carried;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Result, Value};
use walk::Walk;

/// One of the two versions. In each pair, `Here` comes first.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Here,
    Storage,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Here {
            Self::Storage
        } else {
            Self::Here
        }
    }

    fn of<T>(self, pair: &[T; 2]) -> &T {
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
    names: [Option<&'static str>; 2],
    mapping: Mapping,
    /// What each side has where a whole object of the other has nothing.
    fills: [Option<Maker>; 2],
    /// For a field that is carried, whether a value fits its type.
    fits: Option<fn(&Value) -> bool>,
    /// For a field that is carried, the name by which other versions that have it know it.
    shared_name: &'static str,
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
    fn name(&self, side: Side) -> &'static str {
        side.of(&self.names)
            .or(*side.other().of(&self.names))
            .unwrap_or_default()
    }

    /// A part of an object may hold a part of a value, which need not decode.
    fn carries(&self, value: &Value, is_whole: bool) -> bool {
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

/// Converts an object, which is a `T` if it is whole, between the version `here` and the stored one.
pub fn convert<T: DeserializeOwned>(
    object: &Value,
    from: Side,
    here: &str,
    versions: &Versions,
) -> Result<Value> {
    for part in [&object["metadata"], &object["metadata"]["annotations"]] {
        Option::<Map<_, _>>::deserialize(part)?;
    }
    let is_whole = match T::deserialize(object) {
        Ok(_) => true,
        Err(error) if is_wrong_type(&error) => return Err(error),
        Err(_) => false,
    };
    let mut converted = versions.convert(object, from, here, is_whole)?;
    applied::convert(&mut converted, versions);
    Ok(converted)
}

impl Versions {
    fn find(&self, api_version: &str) -> Option<&Version> {
        self.others
            .iter()
            .find(|version| version.api_version == api_version)
    }

    fn convert(&self, object: &Value, from: Side, here: &str, is_whole: bool) -> Result<Value> {
        let here = self
            .find(here)
            .ok_or_else(|| failure(format!("unknown version {here:?}")))?;
        let mut carried = Carried::of(object, self, here);
        carried.gather_for(from.other(), is_whole);

        let mut walk = Walk::new(from, is_whole);
        walk.arriving = carried.take(from.other(), is_whole);
        let mut converted = walk.value(object, &here.mapping, &Default::default())?;
        converted["apiVersion"] = (*from.other().of(&[here.api_version, self.storage])).into();

        // The object's own fields are newer than any entry for them.
        carried.take(from, is_whole);
        carried.entries(from).extend(walk.leaving);
        carried.write_to(&mut converted);
        Ok(converted)
    }
}

/// Removing fields leaves nulls and gaps, and never a value of another type. serde has no code for this.
fn is_wrong_type(error: &serde_json::Error) -> bool {
    error
        .to_string()
        .strip_prefix("invalid type: ")
        .is_some_and(|found| !found.starts_with("null"))
}

pub fn failure(error: impl std::fmt::Display) -> serde_json::Error {
    serde::de::Error::custom(error)
}

/// Converts a typed object as JSON.
#[allow(dead_code)]
pub fn by_way_of<T: DeserializeOwned>(
    object: &impl Serialize,
    convert: fn(&Value) -> Result<Value>,
) -> Result<T> {
    serde_json::from_value(convert(&serde_json::to_value(object)?)?)
}
