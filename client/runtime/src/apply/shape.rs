//! What the generator knows of a kind's schema, and `extract` needs.

/// Paths are written as in `.spec.items.*.selector`.
pub trait Shape {
    /// The API versions in which a field has the same path as in this one.
    const SAME_SHAPE: &[&str];
    /// The paths of the maps and structs that are owned as a whole.
    const ATOMIC_MAPS: &[&str];
    /// The paths of the structs that have fields with defaults.
    const DEFAULTED_MAPS: &[&str];
}
