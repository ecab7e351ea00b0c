//! Makes the API calls for one request and its PodTemplates. `decide` says which call comes next.
//!
//! Each file uses only those after it: `run`, `write`, `quota`, `admit`, `volumes`, `read`, `state`, `spans`, `errors`.

mod admit;
mod errors;
mod quota;
mod read;
mod run;
mod spans;
mod state;
mod volumes;
mod write;

pub(super) use errors::is_dry_run_unsupported;
pub(super) use state::Driver;
