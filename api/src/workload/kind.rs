//! The record that holds all that is known about one kind of workload.

use std::fmt;

use kube::core::Selector;
use serde_json::Value;

use super::{error::WorkloadError, field::Field, progress::Stage, slot::Slot};

pub(super) type Slots = Result<Vec<Slot>, WorkloadError>;

/// A kind of workload. Its functions take a whole object.
#[doc(hidden)]
pub struct Kind {
    pub group: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    /// Those in use, best first. They do not differ in what is read here.
    pub versions: &'static [&'static str],
    pub(super) short_names: &'static [&'static str],
    pub(crate) parameters: ParametersOn,
    /// The kinds of the objects that it makes, and that in turn make its pods.
    pub makes_through: &'static [&'static str],
    /// The pod labels whose value may be the name of the pod's set.
    pub(crate) set_labels: &'static [&'static str],
    /// The fields of its status that count its live pods and its ready ones.
    pub(super) tally: Option<(&'static str, &'static str)>,
    pub(super) slots: fn(&Field) -> Slots,
    /// Each of its pods matches one of these.
    pub(super) selectors: fn(&Value) -> Vec<Selector>,
    pub(super) stage: fn(&Value) -> Stage,
}

/// Whose annotations Kueue reads parameters from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ParametersOn {
    Top,
    Pods,
    /// The object's own are read here, and those on its pods are no mistake.
    Either,
}

impl Kind {
    /// Whether kubectl knows the kind by this word, which is in lower case and may end in a version and a group.
    pub(super) fn is_called(&self, word: &str) -> bool {
        let (name, qualifier) = word.split_once('.').unwrap_or((word, self.group));
        let group = match qualifier.split_once('.') {
            Some((version, group)) if self.versions.contains(&version) => group,
            _ => qualifier,
        };
        let is_named =
            name.eq_ignore_ascii_case(self.name) || name == self.plural || self.short_names.contains(&name);
        is_named && group == self.group
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        (self.group, self.name) == (other.group, other.name)
    }
}

impl Eq for Kind {}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Selects the pods whose label `key` has this value. `None` unless it is a string.
pub(super) fn labelled(key: &str, value: &Value) -> Option<Selector> {
    Some(Selector::from_iter([(key.to_owned(), value.as_str()?.to_owned())]))
}
