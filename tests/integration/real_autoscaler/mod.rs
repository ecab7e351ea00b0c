//! From a workload to running pods, with a real Cluster Autoscaler, scheduler and Job controller.
//!
//! `cargo xtask test` runs these when `PROVREQ_AUTOSCALER` names the autoscaler's binary.

mod capacity;
mod controller;
mod counts;
mod library;
mod nodes;
mod plugin;
mod progress;
mod real_kueue;
mod scarce;
mod world;
