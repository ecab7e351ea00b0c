//! What the emitters work from: each kind's finished CRD, and each version's Rust types.

mod identifiers;
mod kind;
mod own_impl;
mod schema_parts;
pub(crate) mod source;
mod types;

pub(crate) use identifiers::{identifier, parse_path, parse_subfolder};
pub(crate) use kind::{KindModel, VersionModel};
pub(crate) use own_impl::{Instance, OwnImpl};
pub(crate) use schema_parts::{Content, Nulls, SchemaPart, schema_parts};
pub(crate) use types::{
    Absent, Access, Encoding, Field, FieldSchema, Fields, Omission, OtherType, Shape, Style, Ty,
    TypeDef, TypeId, Types, Variant, Wire,
};
