//! Booking capacity for all of a provision's pods.
//!
//! This module chooses which requests should exist: one for each node group, under one alternative at a time.
//! The driver creates each of them. Start reading at `advance`.

mod advance;
mod booker;
mod bookmark;
mod checks;
mod choice;
mod freed_capacity;
mod parts;
mod queue;
mod read;
mod release;
mod snapshot;
mod update;

pub(super) use booker::{Booker, Caller};
pub(super) use update::StatusUpdate;
