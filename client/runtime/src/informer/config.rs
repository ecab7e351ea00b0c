//! An informer's settings.

use std::time::Duration;

use kube::{
    api::{ListParams, WatchParams},
    core::Selector,
};

/// An informer's filters and settings. The namespace comes from the client.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct InformerConfig {
    labels: Option<String>,
    fields: Option<String>,
    pub(super) keep_managed_fields: bool,
    pub(super) is_first_list_consistent: bool,
    watch_seconds: u32,
}

impl Default for InformerConfig {
    fn default() -> Self {
        Self {
            labels: None,
            fields: None,
            keep_managed_fields: false,
            is_first_list_consistent: false,
            watch_seconds: 30,
        }
    }
}

impl InformerConfig {
    /// Caches only the objects that match this label selector.
    pub fn labels(self, selector: &str) -> Self {
        Self {
            labels: Some(selector.into()),
            ..self
        }
    }

    /// As [`labels`](Self::labels), from a typed selector.
    pub fn labels_from(self, selector: &Selector) -> Self {
        self.labels(&selector.to_string())
    }

    /// Caches only the objects that match this field selector.
    pub fn fields(self, selector: &str) -> Self {
        Self {
            fields: Some(selector.into()),
            ..self
        }
    }

    /// Keeps `metadata.managedFields`, which say who owns each field.
    ///
    /// An object without them is still safe to send back: the server then keeps its own.
    pub fn keep_managed_fields(self) -> Self {
        Self {
            keep_managed_fields: true,
            ..self
        }
    }

    /// Has the first list show the present state, as etcd has it. Later lists are never older than the cache.
    ///
    /// By default the server answers from its own cache, which is cheaper. One of several servers may be behind, so
    /// that a restarted controller sees a state that it had already left.
    pub fn consistent_first_list(self) -> Self {
        Self {
            is_first_list_consistent: true,
            ..self
        }
    }

    /// Sets how long one watch lasts before it is renewed, by default 30 seconds. A stalled stream is
    /// noticed at most 15 seconds after that.
    pub fn watch_timeout(self, timeout: Duration) -> Self {
        Self {
            watch_seconds: timeout.as_secs().try_into().unwrap_or(u32::MAX).max(1),
            ..self
        }
    }

    pub(super) fn list_params(&self) -> ListParams {
        ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..Default::default()
        }
    }

    pub(super) fn watch_params(&self) -> WatchParams {
        WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..Default::default()
        }
        .timeout(self.watch_seconds)
    }
}
