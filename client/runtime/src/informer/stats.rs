//! What an informer has done so far.

use jiff::Timestamp;

/// An informer's counters, for your own metrics. They only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Lists that came whole. Any after the first means that the watch could not be resumed, or was given up.
    pub lists: u64,
    /// Additions, changes and deletions that came by watch.
    pub events: u64,
    /// Lists and watches that failed.
    pub errors: u64,
    /// When a list ended, a watch began, or an event or a bookmark came, by this machine's clock. With nothing
    /// happening, that is at most one [`watch_timeout`](super::InformerConfig::watch_timeout) ago.
    pub last_contact: Option<Timestamp>,
}
