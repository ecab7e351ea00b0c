//! Ownership among versions that a webhook converts, in which one field can have two paths.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Shape, Writer,
    merge::{self, Changes},
    set::{FieldSet, Path},
};

pub(in crate::fake) trait Versions {
    /// `None` for a version whose paths are those of the one that is written.
    fn other_shape(&self, api_version: &str) -> Option<Shape<'_>>;

    fn convert(&self, object: &Value, api_version: &str) -> Result<Value, String>;
}

/// What one write changes, in the paths of each version.
pub(super) struct Effects {
    pub own: Changes,
    others: BTreeMap<String, Changes>,
}

impl Effects {
    pub fn in_version(&self, api_version: &str) -> &Changes {
        self.others.get(api_version).unwrap_or(&self.own)
    }
}

impl Writer<'_> {
    pub(super) fn effects<'v>(
        &self,
        old: Option<&Value>,
        new: &Value,
        api_versions: impl IntoIterator<Item = &'v str>,
    ) -> Result<Effects, String> {
        let mut others = BTreeMap::new();
        for api_version in api_versions {
            if let Some(shape) = self
                .versions
                .other_shape(api_version)
                .filter(|_| !others.contains_key(api_version))
            {
                let old = old
                    .map(|old| self.versions.convert(old, api_version))
                    .transpose()?;
                others.insert(
                    api_version.into(),
                    changes(
                        shape,
                        old.as_ref(),
                        &self.versions.convert(new, api_version)?,
                    ),
                );
            }
        }
        Ok(Effects {
            own: changes(self.shape, old, new),
            others,
        })
    }

    /// Fields of another version, in this one.
    pub(super) fn translate(
        &self,
        fields: &FieldSet,
        api_version: &str,
        object: &Value,
    ) -> Result<FieldSet, String> {
        let Some(shape) = self.versions.other_shape(api_version) else {
            return Ok(fields.clone());
        };
        let whole = self.versions.convert(object, api_version)?;
        let convert = |part: &Value| self.versions.convert(part, self.api_version);
        let mut translated =
            crate::fields::translate(fields, &whole, [shape, self.shape], convert)?;
        translated.retain(|path| self.tracks(path));
        Ok(translated)
    }
}

fn changes(shape: Shape, old: Option<&Value>, new: &Value) -> Changes {
    let mut changes = Changes::default();
    merge::compare(shape, old, Some(new), &mut Path::new(), &mut changes);
    changes
}
