//! The fake cluster and the scripted autoscaler.

mod autoscaler;
mod conformance;
mod controls;
mod differential;
mod operations;
