//! The fake cluster and the scripted autoscaler.

mod autoscaler;
mod builtin;
mod builtin_differential;
mod checked;
mod conformance;
mod controls;
mod differential;
mod operations;
mod operator;
mod rights;
