#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc)]

mod cli;
pub mod crd;
mod emit;
mod error;
mod generator;
mod kind;
mod model;
mod output;

pub use cli::command_line;
pub use crd::{size::Descriptions, strictness::Refinement};
pub use error::Error;
pub use generator::Generator;
pub use kind::{Kind, Version};
pub use output::{Drift, Mode, Report};
