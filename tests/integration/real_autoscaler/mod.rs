//! From a workload to running pods, with a real Cluster Autoscaler, scheduler and Job controller.
//!
//! `cargo xtask test` runs these when `PROVREQ_AUTOSCALER` names the autoscaler's binary.

mod capacity;
mod controller;
mod counts;
mod groups;
mod lifecycle;
mod nodes;
mod operator;
mod plugin;
mod progress;
mod real_job_set;
mod real_kuberay;
mod real_kueue;
mod real_leader_worker_set;
mod real_trainer;
mod run;
mod scarce;
mod world;
