//! An operator whose types name the rest of their crate, and share a module with the reconciler.

pub mod controller;
#[cfg(feature = "generated")]
pub mod generated;

pub enum Error {
    TooHot,
    Client(provreq_client::Error),
}
