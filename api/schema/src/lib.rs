#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc)]

pub mod builtin;
#[cfg(feature = "manifest")]
pub mod manifest;
pub mod names;
pub mod quantity;
#[cfg(feature = "manifest")]
#[doc(hidden)]
pub mod rights;
#[doc(hidden)]
pub mod selector;
#[doc(hidden)]
pub mod text;
#[cfg(feature = "validation")]
pub mod validation;
