//! Sending requests, whatever the kind.

mod discovery;
mod endpoint;
mod exchange;
mod reply;
mod warnings;

pub(crate) use discovery::Discovery;
pub(crate) use endpoint::Endpoint;
pub(crate) use exchange::Transport;
pub(crate) use reply::Reply;
pub(crate) use warnings::Warnings;
