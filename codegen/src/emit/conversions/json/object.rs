//! Converting an object's fields, with those that its annotations carry.

use serde_json::{Result, Value};

use super::{
    carried::Carried,
    mapping::{Side, Versions},
    walk::{Walk, failure},
};

/// Converts between the version `here` and the stored one.
pub fn convert(
    object: &Value,
    from: Side,
    here: &str,
    versions: &Versions,
    is_whole: bool,
) -> Result<Value> {
    let here = versions
        .others
        .iter()
        .find(|version| version.api_version == here)
        .ok_or_else(|| failure(format!("unknown version {here:?}")))?;
    let mut carried = Carried::of(object, versions, here);
    carried.gather_for(from.other(), is_whole);

    let mut walk = Walk::new(from, is_whole);
    walk.arriving = carried.take(from.other(), is_whole);
    let mut converted = walk.value(object, &here.mapping, &Default::default())?;
    converted["apiVersion"] = (*from.other().of(&[here.api_version, versions.storage])).into();

    // The object's own fields are newer than any entry for them.
    carried.take(from, is_whole);
    carried.entries(from).extend(walk.leaving);
    carried.write_to(&mut converted);
    Ok(converted)
}
