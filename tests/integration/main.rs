//! The integration tests, in one binary because each takes long to link.
//!
//! Those marked `#[ignore]` need a real API server or much time. `cargo xtask test` runs them too.

#[macro_use]
mod support;

mod api;
mod apply;
mod capacity;
mod client;
mod codegen;
mod corpus;
mod envtest;
mod evolution;
mod examples;
mod explain;
mod fake;
mod forecast;
mod informer;
mod kueue;
mod layers;
mod lint;
mod manifest;
mod manual;
mod matrix;
mod migration;
mod network;
mod operators;
mod plugin;
mod provision;
mod queues;
mod real_autoscaler;
mod recordings;
mod validation;
mod workload;
