//! Arithmetic on resources.

use serde::Deserialize;
use serde_json::Value;

use crate::resources::Resources;

/// One of a resource, in the billionths that amounts are kept in.
pub const ONE: i128 = 1_000_000_000;

/// Whether the resource is a vendor's, such as a GPU.
pub fn is_device(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/")
}

/// The amount in the largest unit that keeps it whole. Binary units start at Mi, so that 1024 CPUs stay 1024.
pub fn spell(nanos: i128) -> String {
    const UNITS: [(i128, &str); 6] = [
        (ONE << 40, "Ti"),
        (ONE << 30, "Gi"),
        (ONE << 20, "Mi"),
        (ONE, ""),
        (1_000_000, "m"),
        (1_000, "u"),
    ];
    let unit = UNITS
        .into_iter()
        .find(|(size, _)| nanos % size == 0 && (nanos != 0 || *size == ONE));
    let (size, suffix) = unit.unwrap_or((1, "n"));
    format!("{}{suffix}", nanos / size)
}

pub trait Amounts: Sized {
    /// What the pod with this spec needs. `None` if the spec is malformed.
    fn of_json(spec: &Value) -> Option<Self>;

    /// The vendors' resources of which there is any.
    fn devices(&self) -> impl Iterator<Item = (&str, i128)>;

    /// In billionths.
    fn amount(&self, resource: &str) -> Option<i128>;

    /// What is left of each of these resources, and at least nothing.
    fn less(self, used: &Self) -> Self;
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

    fn less(mut self, used: &Self) -> Self {
        for (name, amount) in &mut self.0 {
            *amount = amount.saturating_sub(used.amount(name).unwrap_or(0)).max(0);
        }
        self
    }
}
