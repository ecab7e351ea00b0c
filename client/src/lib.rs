// The first definition of a link wins, and the README's own is relative to the repository.
#![doc = concat!("[manual]: ", env!("CARGO_PKG_REPOSITORY"), "/tree/v", env!("CARGO_PKG_VERSION"), "#the-manual\n")]
#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc)]

pub mod api;
pub mod apply;
#[cfg(feature = "fake")]
pub mod fake;
mod generated;
pub mod informer;
#[cfg(feature = "provision")]
mod inspect;
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "provision")]
pub mod provision;

pub use generated::clientset;
/// The way to every kind of this crate, by group and version.
///
/// ```no_run
/// # async fn example() -> Result<(), provreq_client::Error> {
/// let clients = provreq_client::Clientset::try_default().await?;
/// let requests = clients.autoscaling().provisioning_requests("ml").list(&Default::default()).await?;
/// let config = clients.kueue().provisioning_request_configs().get("gpus").await?;
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// The accessors make no call, and cannot fail. The clients that they give fail as every
/// [`TypedClient`](TypedClient#errors) does.
///
/// # Sharing
///
#[doc(inline)]
pub use generated::clientset::Clientset;
#[doc(inline)]
pub use provreq_runtime::{
    AllNamespaces, Call, ClusterScoped, Connection, Error, FieldConflict, Namespaced, Object,
    TypedClient, Verb, crd, scope,
};
