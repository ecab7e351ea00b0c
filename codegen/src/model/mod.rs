//! What the emitters work from: each kind's finished CRD, and each version's Rust types.

mod identifiers;
mod kind;
mod own_impl;
mod places;
pub(crate) mod source;
mod types;

pub(crate) use identifiers::{identifier, parse_path, parse_subfolder};
pub(crate) use kind::{KindModel, VersionModel};
pub(crate) use own_impl::{Instance, OwnImpl};
pub(crate) use places::{Content, Nulls, Place, places};
pub(crate) use types::{
    Absent, Encoding, Field, FieldSchema, Fields, Omission, OtherType, Reach, Shape, Style, Ty,
    TypeDef, TypeId, Types, Variant, Wire,
};
