//! Converting JSON between two versions, whatever fields it lacks.
//!
//! During a server-side apply the server converts objects from which it has removed fields, to see what is left.
//! Those do not decode, and any field that a conversion made up for them would count as present.

mod applied;
mod carried;
mod mapping;
mod object;
pub mod partial;
mod walk;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Result, Value};

#[allow(unused_imports)]
pub use self::{
    mapping::{Mapping, Member, Side, Version, Versions},
    walk::failure,
};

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
    let mut converted = object::convert(object, from, here, versions, is_whole)?;
    applied::convert(&mut converted, versions);
    Ok(converted)
}

/// Removing fields leaves nulls and gaps, and never a value of another type. serde has no code for this.
fn is_wrong_type(error: &serde_json::Error) -> bool {
    error
        .to_string()
        .strip_prefix("invalid type: ")
        .is_some_and(|found| !found.starts_with("null"))
}

/// Converts a typed object as JSON.
#[allow(dead_code)]
pub fn by_way_of<T: DeserializeOwned>(
    object: &impl Serialize,
    convert: fn(&Value) -> Result<Value>,
) -> Result<T> {
    serde_json::from_value(convert(&serde_json::to_value(object)?)?)
}
