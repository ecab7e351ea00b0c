//! Fields that several versions have, and the stored one lacks. They share one carried value.

use provreq_schema::internal::crd::shape_differences;
use serde_json::Value;

use crate::{
    Error,
    model::{KindModel, TypeId},
};

/// A field that is carried to the storage version.
pub(super) struct LoneField {
    pub version: String,
    pub owner: String,
    pub name: String,
    /// The stored type that lacks it, and the name that it would have there.
    pub shared_as: (TypeId, String),
    pub schema: Value,
}

/// Nothing says how a value converts between two versions that are not stored, so it has to fit both.
pub(super) fn check(kind: &KindModel, fields: &[LoneField]) -> Result<(), Error> {
    let mut problems = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let clashes = |earlier: &&LoneField| {
            earlier.shared_as == field.shared_as
                && earlier.version != field.version
                && (earlier.schema["default"] != field.schema["default"]
                    || !shape_differences(&earlier.schema, &field.schema).is_empty())
        };
        if let Some(earlier) = fields[..index].iter().find(clashes) {
            let LoneField {
                version,
                owner,
                name,
                ..
            } = field;
            problems.push(format!(
                "`{owner}::{name}` has another shape or default in {version} than in {}, and {} lacks it: add it to the \
                 stored version or, if they are different fields, write `.renamed({owner:?}, {name:?}, \"other_{name}\")` on {version}",
                earlier.version,
                kind.storage().name
            ));
        }
    }
    problems.dedup();
    if problems.is_empty() {
        return Ok(());
    }
    Err(Error::Refused {
        subject: kind.name().into(),
        problems,
    })
}
