#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc)]

pub mod builtin;
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "manifest")]
pub mod manifest;
pub mod names;
pub mod quantity;
#[cfg(feature = "validation")]
pub mod validation;
