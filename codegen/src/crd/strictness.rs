//! The ways in which a generated schema is stricter than kube's.

use serde_json::Value;

/// A way in which a generated CRD is stricter than kube's `crd()`.
///
/// A new API wants them all. For one that has shipped, see [`Generator::refinements`](crate::Generator::refinements).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Refinement {
    /// A field that is never sent as null is not nullable. The server then refuses a null for it in an apply.
    /// A default that needs a null is left to serde.
    NoNulls,
    /// Conditions, and the lists and maps in Kubernetes' own types, merge as they do in Kubernetes. A list with keys
    /// refuses two items with one key, and some keys get a default, such as a port's `protocol: TCP`. A map such as
    /// a label selector becomes atomic, so that one manager's apply replaces all of it.
    ListKeys,
    /// A quantity has its pattern, and a condition the limits of its fields.
    BuiltinLimits,
    /// An integer of 32 bits has its type's bounds, so that the server stores none that the type cannot read.
    IntegerBounds,
}

impl Refinement {
    /// All of them, for an API that has not shipped.
    pub const ALL: &[Self] = &[
        Self::NoNulls,
        Self::ListKeys,
        Self::BuiltinLimits,
        Self::IntegerBounds,
    ];

    fn keywords(self, schema: &Value) -> &'static [&'static str] {
        let is_narrow = schema["format"] != "int64";
        match self {
            Self::NoNulls => &["nullable"],
            Self::ListKeys => &[
                "x-kubernetes-list-type",
                "x-kubernetes-list-map-keys",
                "x-kubernetes-map-type",
                "default",
            ],
            Self::BuiltinLimits if is_narrow => &["pattern", "enum", "maxLength", "minLength"],
            Self::BuiltinLimits => &["minimum"],
            Self::IntegerBounds if is_narrow => &["maximum", "minimum"],
            Self::IntegerBounds => &[],
        }
    }
}

/// Undoes the refinements that are not `wanted`.
pub(super) fn keep_only(wanted: &[Refinement], unrefined: &Value, refined: &mut Value) {
    if !unrefined.is_object() || !refined.is_object() {
        return;
    }
    for refinement in Refinement::ALL.iter().filter(|it| !wanted.contains(it)) {
        for &keyword in refinement.keywords(refined) {
            // A field that is sent as null has to stay nullable.
            let is_looser = keyword == "nullable" && unrefined[keyword] != true;
            if !is_looser && unrefined[keyword] != refined[keyword] {
                refined[keyword] = unrefined[keyword].clone();
            }
        }
    }
    if let Some(Value::Object(properties)) = refined.get_mut("properties") {
        for (name, property) in properties {
            keep_only(wanted, &unrefined["properties"][name], property);
        }
    }
    for element in ["items", "additionalProperties"] {
        if let Some(child) = refined.get_mut(element) {
            keep_only(wanted, &unrefined[element], child);
        }
    }
}
