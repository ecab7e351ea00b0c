//! Reading and comparing CRDs as JSON, for the generator and the installer.

mod defaults;
mod diff;
mod json;
mod shape;

pub use defaults::{drop_nulls, essential_default};
pub use diff::{Change, RuleJudge, diff};
pub use json::{Schema, entries, enum_of, items, to_json, versions_mut, walk, walk_schemas};
pub use shape::{ShapeDifference, shape_differences};
