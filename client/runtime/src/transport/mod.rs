//! Sending requests, whatever the kind.

mod discovery;
mod endpoint;
mod exchange;
mod limit;
mod reply;
mod retry;
mod warnings;

pub(crate) use discovery::Discovery;
pub(crate) use endpoint::Endpoint;
pub(crate) use exchange::Transport;
pub(crate) use limit::InFlightLimit;
pub(crate) use reply::Reply;
pub(crate) use retry::{DEFAULT_TIMEOUT, with_retries};
pub(crate) use warnings::Warnings;
