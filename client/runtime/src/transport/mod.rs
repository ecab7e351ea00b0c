//! Sending requests, whatever the kind.

mod discovery;
mod endpoint;
mod exchange;
mod reply;
mod retry;
mod turns;
mod warnings;

pub(crate) use discovery::Discovery;
pub(crate) use endpoint::Endpoint;
pub(crate) use exchange::{DEFAULT_TIMEOUT, Transport};
pub(crate) use reply::Reply;
pub(crate) use retry::with_retries;
pub(crate) use turns::Turns;
pub(crate) use warnings::Warnings;
