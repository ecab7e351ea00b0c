//! Sending requests, whatever the kind.

mod discovery;
mod endpoint;
mod reply;
mod warnings;
mod wrapped;

pub(crate) use discovery::NegotiatedVersions;
pub(crate) use endpoint::Endpoint;
pub(crate) use reply::Reply;
pub(crate) use warnings::Warnings;
