//! Caches that follow the server, with indexes and old-and-new events.
//!
//! ```no_run
//! # async fn example(connection: provreq_runtime::Connection) -> Result<(), provreq_runtime::Error> {
//! use std::time::Duration;
//! use futures::StreamExt;
//! use k8s_openapi::api::batch::v1::Job;
//! use provreq_runtime::informer::Event;
//!
//! let informer = connection.all_namespaces::<Job>().informer();
//! informer.wait_for_sync(Duration::from_secs(30)).await?;
//! println!("{} Jobs in ml", informer.lister().by_namespace("ml").len());
//!
//! let mut events = informer.events();
//! while let Some(event) = events.next().await {
//!     if let Event::Updated { old, new } = event {
//!         println!("{:?} -> {:?}", old.status, new.status);
//!     }
//! }
//! # Ok(()) }
//! ```

mod cache;
mod config;
#[cfg(feature = "unstable-runtime")]
mod controller;
mod decode;
mod event;
mod events;
mod factory;
mod handle;
mod index;
mod key;
mod lister;
mod queue;
mod reflector;
mod scan;
mod stats;
mod subscribers;
mod task;

pub use config::InformerConfig;
pub use decode::Undecodable;
pub use event::Event;
pub use events::Events;
pub use factory::InformerFactory;
pub use handle::Informer;
pub use index::Index;
pub use lister::Lister;
pub use stats::Stats;
