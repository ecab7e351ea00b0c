//! The API server's behaviour.

mod builtin;
mod collector;
mod context;
mod definitions;
mod delete;
mod discovery;
mod handler;
mod json_patch;
mod kind_version;
mod kinds;
mod list;
mod metadata;
mod patch;
mod request;
mod response;
mod scale;
mod seed;
mod selector;
mod status;
mod store;
mod strategic;
mod validation;
mod watch;
mod write;

pub(super) use definitions::add as add_crd;
pub(super) use discovery::discover;
pub(super) use handler::{handle, is_dry_run_of_unknown_kind, would_create};
pub(super) use kinds::KindSpec;
pub(super) use request::Request;
pub(super) use response::{Response, broken_connection, failure_of};
pub(super) use seed::seed;
pub(super) use store::Store;
