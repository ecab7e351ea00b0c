//! One write, and which fields it changes and may own.

use std::collections::BTreeMap;

use serde_json::Value;

use super::versions::{Effects, Versions};
use crate::fields::{
    Shape,
    merge::{self, Changes},
    set::{FieldSet, Path},
};

/// Who writes, and through what.
pub(in crate::fake) struct Writer<'a> {
    pub manager: &'a str,
    pub api_version: &'a str,
    /// Empty for the object itself.
    pub subresource: &'a str,
    /// Whether the kind has a status subresource.
    pub has_status: bool,
    pub shape: Shape<'a>,
    pub versions: &'a dyn Versions,
}

impl Writer<'_> {
    /// Whether a change to this field counts against an entry. The server knows which fields it resets
    /// only for the version that is being written.
    pub(super) fn affects(&self, api_version: &str, path: &Path) -> bool {
        api_version != self.api_version || !self.resets(path)
    }

    /// Whether the server resets this field after the write. A status write also leaves the
    /// metadata as it was, and yet comes to own what it sent there.
    pub(super) fn resets(&self, path: &Path) -> bool {
        let reset_field = if self.subresource == "status" {
            "f:spec"
        } else {
            "f:status"
        };
        self.has_status && path.first().is_some_and(|first| first == reset_field)
    }

    pub(super) fn tracks(&self, path: &Path) -> bool {
        crate::fields::is_ownable(path) && !self.resets(path)
    }

    pub(super) fn effects<'v>(
        &self,
        old: Option<&Value>,
        new: &Value,
        api_versions: impl IntoIterator<Item = &'v str>,
    ) -> Result<Effects, String> {
        let mut others = BTreeMap::new();
        for api_version in api_versions {
            if others.contains_key(api_version) {
                continue;
            }
            let Some(shape) = self.versions.other_shape(api_version) else {
                continue;
            };
            let old = match old {
                Some(old) => Some(self.versions.convert(old, api_version)?),
                None => None,
            };
            let new = self.versions.convert(new, api_version)?;
            others.insert(api_version.into(), changes(shape, old.as_ref(), &new));
        }
        Ok(Effects {
            own: changes(self.shape, old, new),
            others,
        })
    }

    /// Translates fields of another version into the paths of this one.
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
        let mut translated = crate::fields::translate(fields, &whole, shape, self.shape, convert)?;
        translated.retain(|path| self.tracks(path));
        Ok(translated)
    }
}

fn changes(shape: Shape, old: Option<&Value>, new: &Value) -> Changes {
    let mut changes = Changes::default();
    merge::compare(shape, old, Some(new), &mut Path::new(), &mut changes);
    changes
}
