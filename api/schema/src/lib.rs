// The first definition of a link wins, and the README's own is relative to the repository.
#![doc = concat!("[manual]: ", env!("CARGO_PKG_REPOSITORY"), "/tree/v", env!("CARGO_PKG_VERSION"), "#the-manual\n")]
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
