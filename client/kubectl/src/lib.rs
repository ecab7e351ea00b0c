//! The plugin's commands, which the project's examples share.
//!
//! This is no public API. Programs get the same from `provreq_api::inspect` and `provreq_api::review`.

#![doc(hidden)]
#![allow(missing_docs, reason = "the crate is a program")]

pub mod cli;
mod cluster;
mod completion;
pub mod explain;
mod get;
pub mod input;
pub mod manifests;
pub mod output;
mod subjects;
mod table;
mod wait;
