//! Where a refined schema refuses or changes what kube's took as it was.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Crd, walk_schemas};

/// A way in which a generated CRD is stricter than kube's `crd()`.
///
/// A new API wants them all. For one that has shipped, see [`Generator::refinements`](crate::Generator::refinements).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Refinement {
    /// A field that is never sent as null is not nullable. The server then refuses a null for it in an apply.
    NoNulls,
    /// Conditions, and the lists and maps in Kubernetes' own types, merge as they do in Kubernetes. A list with keys
    /// refuses two items with one key.
    ListKeys,
    /// A quantity has its pattern, and a condition the limits of its fields.
    BuiltinLimits,
    /// An integer of 32 bits has its type's bounds, so that the server stores none that the type cannot read.
    IntegerBounds,
}

/// One keyword that a refinement has set or removed.
#[derive(Clone)]
pub(crate) struct Tightening {
    refinement: Refinement,
    /// Such as `v1: .spec.items[*]`.
    path: String,
    keyword: &'static str,
    value: Value,
}

impl Refinement {
    pub(crate) const ALL: [Self; 4] = [
        Self::NoNulls,
        Self::ListKeys,
        Self::BuiltinLimits,
        Self::IntegerBounds,
    ];

    /// The first of a refinement's keywords is the one that refuses something.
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

    fn effect(self) -> &'static str {
        match self {
            Self::NoNulls => "can no longer be applied as null",
            Self::ListKeys => "can no longer repeat a key",
            Self::BuiltinLimits => "must now fit the limits of a quantity or a condition",
            Self::IntegerBounds => "must now fit 32 bits",
        }
    }
}

/// Undoes the refinements that are not `wanted`, and lists what the others have made stricter.
pub(super) fn keep_only(
    wanted: &[Refinement],
    kubes: &Value,
    refined: &mut Value,
    path: &str,
    found: &mut Vec<Tightening>,
) {
    if !kubes.is_object() || !refined.is_object() {
        return;
    }
    for refinement in Refinement::ALL {
        let is_changed = |keyword: &&&str| match **keyword {
            "nullable" => kubes["nullable"] == true && refined["nullable"] != true,
            keyword => kubes[keyword] != refined[keyword],
        };
        let changed: Vec<_> = refinement
            .keywords(refined)
            .iter()
            .filter(is_changed)
            .copied()
            .collect();
        if !wanted.contains(&refinement) {
            changed
                .into_iter()
                .for_each(|keyword| refined[keyword] = kubes[keyword].clone());
        } else if let Some(keyword) = changed
            .into_iter()
            .find(|keyword| refuses(keyword, &refined[keyword], path))
        {
            found.push(Tightening {
                refinement,
                path: path.into(),
                keyword,
                value: refined[keyword].clone(),
            });
        }
    }
    for (name, property) in refined
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        keep_only(
            wanted,
            &kubes["properties"][name],
            property,
            &format!("{path}.{name}"),
            found,
        );
    }
    for element in ["items", "additionalProperties"] {
        if let Some(child) = refined.get_mut(element) {
            keep_only(wanted, &kubes[element], child, &format!("{path}[*]"), found);
        }
    }
}

fn refuses(keyword: &str, value: &Value, path: &str) -> bool {
    match keyword {
        // The server ignores a status that comes with the rest of an object.
        "nullable" => !path.ends_with(": .status"),
        "x-kubernetes-list-type" => value != "atomic",
        "x-kubernetes-list-map-keys" | "x-kubernetes-map-type" | "default" => false,
        _ => true,
    }
}

/// What has become stricter, over all kinds.
#[derive(Default)]
pub(crate) struct News(BTreeMap<(Baseline, Refinement), Vec<String>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Baseline {
    Kubes,
    Earlier,
}

impl News {
    /// `earlier` is the CRD that is about to be replaced. Without one, the kind may have shipped with kube's.
    pub fn add(&mut self, kind: &str, tightenings: &[Tightening], earlier: Option<&Crd>) {
        let mut schemas = BTreeMap::new();
        walk_schemas(&mut json!(earlier), &mut |schema, path| {
            let own = schema
                .iter()
                .filter(|(keyword, _)| !["properties", "items"].contains(&keyword.as_str()));
            schemas.insert(
                path.to_owned(),
                own.map(|(keyword, value)| (keyword, value.clone()))
                    .collect::<Value>(),
            );
        });
        let is_new = |it: &&Tightening| {
            earlier.is_none() || schemas.get(&it.path).is_some_and(|old| it.is_new_to(old))
        };
        let baseline = if earlier.is_some() {
            Baseline::Earlier
        } else {
            Baseline::Kubes
        };
        for Tightening {
            refinement, path, ..
        } in tightenings.iter().filter(is_new)
        {
            self.0
                .entry((baseline, *refinement))
                .or_default()
                .push(format!("{kind} {path}"));
        }
    }

    pub fn warnings(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|((baseline, refinement), places)| {
            let more = if places.len() > 1 { format!(" and {} more", places.len() - 1) } else { String::new() };
            let baseline = match baseline {
                Baseline::Kubes => "kube's `crd()`",
                Baseline::Earlier => "the earlier CRD",
            };
            format!(
                "{}{more} {}, unlike under {baseline}; if that has shipped, leave `{refinement:?}` out of `Generator::refinements`",
                places[0],
                refinement.effect()
            )
        })
    }
}

impl Tightening {
    fn is_new_to(&self, old: &Value) -> bool {
        match (self.keyword, &old[self.keyword]) {
            ("nullable", was) => *was == true,
            ("enum", _) => super::enum_of(old).is_null(),
            (_, was) if self.value.is_number() => was.as_f64() != self.value.as_f64(),
            (_, was) => *was != self.value,
        }
    }
}
