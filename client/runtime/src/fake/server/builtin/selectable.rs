//! The fields that a field selector may use.

use super::{
    events::{EVENTS_GROUP, RENAMED},
    strategies::Strategy,
};

/// A field that a selector may use.
pub(in crate::fake::server) struct Selectable {
    pub name: String,
    /// Where it is in the stored object.
    pub pointer: String,
    pub when_absent: String,
}

impl Selectable {
    /// Parses `name`, which may be followed by `>path` if the value is elsewhere, and by `=default`.
    pub fn parse(text: &str) -> Self {
        let (field, when_absent) = text.split_once('=').unwrap_or((text, ""));
        let (name, path) = field.split_once('>').unwrap_or((field, field));
        Self {
            name: name.into(),
            pointer: format!("/{}", path.replace('.', "/")),
            when_absent: when_absent.into(),
        }
    }
}

pub(in crate::fake::server) fn selectable(group: &str, strategy: &Strategy) -> Vec<Selectable> {
    let mut fields: Vec<_> = strategy
        .selectable
        .iter()
        .copied()
        .map(Selectable::parse)
        .collect();
    if group == EVENTS_GROUP {
        fields.retain(|field| field.name != "source");
        for field in &mut fields {
            for [core, newer] in RENAMED {
                field.name = field.name.replace(core, newer);
            }
        }
    }
    fields
}
