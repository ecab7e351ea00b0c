// The first definition of a link wins, and the README's own is relative to the repository.
#![doc = concat!("[manual]: ", env!("CARGO_PKG_REPOSITORY"), "/tree/v", env!("CARGO_PKG_VERSION"), "#the-manual\n")]
#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc)]

mod cli;
pub mod crd;
mod emit;
mod error;
mod generator;
mod header;
mod kind;
mod load;
mod model;
mod output;

pub use cli::command_line;
pub use crd::{size::Descriptions, strictness::Refinement};
pub use error::Error;
pub use generator::Generator;
pub use kind::{Kind, Version};
pub use output::{Drift, Mode, Report};
