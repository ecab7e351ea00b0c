//! The hand-written wire types, one module per group and version.
//!
//! The code generator compiles this folder by itself, so that it runs whatever state the generated
//! code is in. Nothing here may refer to the rest of the crate.

pub mod buffer;
pub mod kueue;
pub mod quota;
pub(crate) mod schema;
pub mod v1;
pub mod v1beta1;
