//! Arithmetic on resources.

use serde::Deserialize;
use serde_json::Value;

use super::{Resources, units::is_device};

/// The methods of [`Resources`] that only provreq's own crates use.
pub trait Amounts: Sized {
    /// What the pod with this spec needs. `None` if the spec is malformed.
    fn of_json(spec: &Value) -> Option<Self>;

    /// The extended resources, such as GPUs, whose amount is above zero.
    fn devices(&self) -> impl Iterator<Item = (&str, i128)>;

    /// The amount of one resource, in billionths.
    fn amount(&self, resource: &str) -> Option<i128>;

    /// Subtracts `used` from each amount. No amount goes below zero.
    fn saturating_sub(self, used: &Self) -> Self;
}

impl Amounts for Resources {
    fn of_json(spec: &Value) -> Option<Self> {
        Self::of_pod(&Deserialize::deserialize(spec).ok()?).ok()
    }

    fn devices(&self) -> impl Iterator<Item = (&str, i128)> {
        self.nanos()
            .filter(|(name, amount)| is_device(name) && *amount > 0)
    }

    fn amount(&self, resource: &str) -> Option<i128> {
        self.0.get(resource).copied()
    }

    fn saturating_sub(mut self, used: &Self) -> Self {
        for (name, amount) in &mut self.0 {
            *amount = amount.saturating_sub(used.amount(name).unwrap_or(0)).max(0);
        }
        self
    }
}
