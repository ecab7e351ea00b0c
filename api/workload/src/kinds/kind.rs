//! The record that holds all that is known about one kind of workload.

use std::fmt;

use kube::core::Selector;
use serde_json::Value;

use super::{
    error::WorkloadError,
    field::Field,
    pod_set_info::PodSetInfo,
    progress::{Goal, Life, has_active_pods},
};
use crate::inventory;

pub(super) type PodSetInfos = Result<Vec<PodSetInfo>, WorkloadError>;

/// As [`Kind::makes_through`], for a kind that makes whatever objects its user puts in it.
pub(super) const ANY_KIND: &[&str] = &["*"];

/// A kind of workload: where it keeps its pod templates, and what its controller makes of them.
///
/// The [known kinds](crate) are such records, and you can describe your own:
///
/// ```
/// use provreq_workload::{Kind, TemplateAt};
///
/// static RENDER: Kind = Kind::new("example.com", "Render")
///     .templates(&[
///         TemplateAt::new("lead", "spec.lead"),
///         TemplateAt::new("workers", "spec.workers.template").replicas("spec.workers.count"),
///     ])
///     .name_label("example.com/render")
///     .ends_with(&["Done"], &["Failed"]);
/// ```
#[must_use]
pub struct Kind {
    pub(crate) group: &'static str,
    pub(crate) name: &'static str,
    /// The API versions in use, with the preferred one first. They agree in all fields that are read here.
    pub(crate) versions: &'static [&'static str],
    /// The kinds of the objects that it makes, and that in turn make its pods.
    pub(crate) makes_through: &'static [&'static str],
    /// If this kind has no pod templates, the kind of the same-named object that has them: JobSet for a TrainJob.
    pub(crate) runs_as: Option<&'static Kind>,
    pub(super) short_names: &'static [&'static str],
    pub(crate) parameters: ParametersOn,
    pub(super) templates: &'static [TemplateAt],
    pub(crate) name_label: Option<&'static str>,
    pub(crate) set_label: Option<&'static str>,
    /// More labels whose value may be the name of the pod's set.
    pub(crate) other_set_labels: &'static [&'static str],
    /// The key prefixes of all labels that its pods get, whether or not their values can be known.
    pub(crate) label_prefixes: &'static [&'static str],
    /// The types of the conditions that mean success.
    pub(super) success_conditions: &'static [&'static str],
    /// The types of the conditions that mean failure.
    pub(super) failure_conditions: &'static [&'static str],
    /// The dotted path of the field that suspends it.
    pub(super) suspend: &'static str,
    /// Whether suspending the object stops its pods, and resuming it starts them again.
    pub(super) can_be_suspended: fn(&Value) -> bool,
    /// Whether its status says that no pod runs or terminates.
    pub(super) has_stopped: fn(&Value) -> bool,
    pub(super) changes: Changes,
    /// The fields of its status that count its live pods and its ready ones.
    pub(super) status_counts: Option<(&'static str, &'static str)>,
    /// Whether the object goes on making pods after any booking.
    pub(crate) outlives_booking: fn(&Value) -> bool,
    /// Reads the pod sets from the root of an object.
    pub(super) read_pod_sets: fn(&Kind, &Field) -> PodSetInfos,
    /// Each of its pods matches one of these.
    pub(super) selectors: fn(&Kind, &Value) -> Vec<Selector>,
    pub(super) life: fn(&Kind, &Value) -> Life,
}

/// Where a [`Kind`] keeps the template of one pod set. A path is field names joined by dots.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct TemplateAt {
    pod_set: &'static str,
    path: &'static str,
    replicas: Option<&'static str>,
}

/// What happens when a template is changed in an object that exists and is suspended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Changes {
    /// The next pods are made from the new template.
    ReachPods,
    /// Its Jobs, which have this label with its name, get what is added and keep what is removed.
    AreMergedIntoJobs(&'static str),
    /// Its Jobs, which have this label with its name, may keep the template that they were made with.
    MissJobs(&'static str),
    /// Only annotations can be replaced.
    AreRefusedInSpec,
    /// The server refuses any change.
    AreRefused,
}

/// Where Kueue reads the annotations that give parameters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ParametersOn {
    /// On the object itself.
    Top,
    /// On its pod template.
    Pods,
    /// We read the object's own, and do not warn about those on its pod template.
    Either,
}

impl TemplateAt {
    /// The template at `path`, of which one pod is made.
    pub const fn new(pod_set: &'static str, path: &'static str) -> Self {
        Self {
            pod_set,
            path,
            replicas: None,
        }
    }

    /// As many pods are made as the field at `path` says, or one if that is left out.
    pub const fn replicas(self, path: &'static str) -> Self {
        Self {
            replicas: Some(path),
            ..self
        }
    }
}

impl Kind {
    /// A kind that has no templates yet. Its plural has to be regular for its objects to be read from a cluster.
    pub const fn new(group: &'static str, name: &'static str) -> Self {
        Self {
            group,
            name,
            versions: &["v1"],
            makes_through: &[],
            runs_as: None,
            short_names: &[],
            parameters: ParametersOn::Top,
            templates: &[],
            name_label: None,
            set_label: None,
            other_set_labels: &[],
            label_prefixes: &[],
            success_conditions: &[],
            failure_conditions: &[],
            suspend: "spec.suspend",
            can_be_suspended: |_| true,
            has_stopped: |object| !has_active_pods(&object["status"]),
            changes: Changes::ReachPods,
            status_counts: None,
            outlives_booking: |_| false,
            read_pod_sets: Self::listed_pod_sets,
            selectors: |kind, object| {
                let Some(key) = kind.name_label else {
                    return Vec::new();
                };
                Vec::from_iter(label_selector(key, &object["metadata"]["name"]))
            },
            life: |kind, object| {
                let suspend = Field::root(object).descend(kind.suspend).value;
                Life::by_conditions(
                    object,
                    kind.success_conditions,
                    kind.failure_conditions,
                    suspend,
                )
            },
        }
    }

    /// Sets where its pod templates are.
    pub const fn templates(self, templates: &'static [TemplateAt]) -> Self {
        Self { templates, ..self }
    }

    /// Its controller gives each pod this label, with the object's name.
    pub const fn name_label(self, key: &'static str) -> Self {
        Self {
            name_label: Some(key),
            ..self
        }
    }

    /// Its controller gives each pod this label, with the name of the pod's set.
    pub const fn set_label(self, key: &'static str) -> Self {
        Self {
            set_label: Some(key),
            ..self
        }
    }

    /// Its controller does not make the pods itself, but objects of these kinds, which do. That takes a
    /// [`name_label`](Self::name_label).
    pub const fn makes_through(self, kinds: &'static [&'static str]) -> Self {
        Self {
            makes_through: kinds,
            ..self
        }
    }

    /// Each pod runs once, and a True condition of one of these types says that the object has succeeded, or failed.
    pub const fn ends_with(
        self,
        success: &'static [&'static str],
        failure: &'static [&'static str],
    ) -> Self {
        Self {
            success_conditions: success,
            failure_conditions: failure,
            ..self
        }
    }

    /// It goes on making pods after any booking, as a Deployment does.
    pub const fn outlives_booking(self) -> Self {
        Self {
            outlives_booking: |_| true,
            ..self
        }
    }

    /// The pod sets of the templates that were given to [`templates`](Self::templates).
    pub(super) fn listed_pod_sets(&self, root: &Field) -> PodSetInfos {
        root.spec()?;
        let mut infos = Vec::new();
        for template in self.templates {
            let count = match template.replicas {
                Some(path) => root.descend(path).times(1)?,
                None => 1,
            };
            let goal = if self.success_conditions.is_empty() {
                Goal::Forever
            } else {
                Goal::each_once(count, 0)
            };
            let info = PodSetInfo::new(template.pod_set, count, &root.descend(template.path));
            infos.push(info.with_goal(goal));
        }
        Ok(infos)
    }

    pub(crate) fn pod_set_infos(&self, object: &Value) -> PodSetInfos {
        (self.read_pod_sets)(self, &Field::root(object))
    }

    pub(super) fn has_type(&self, type_: inventory::Type) -> bool {
        (self.group, self.name) == type_
    }

    pub(crate) fn plural(&self) -> String {
        format!("{}s", self.name.to_lowercase())
    }

    /// As kubectl would name it.
    pub(super) fn qualified(&self) -> String {
        format!("{}.{}", self.name, self.group)
            .trim_end_matches('.')
            .into()
    }

    /// Whether kubectl knows the kind by this word, which is in lower case and may end in a version and a group.
    pub(super) fn is_called(&self, word: &str) -> bool {
        let (name, qualifier) = word.split_once('.').unwrap_or((word, self.group));
        let group = match qualifier.split_once('.') {
            Some((version, group)) if self.versions.contains(&version) => group,
            _ => qualifier,
        };
        let is_named = name.eq_ignore_ascii_case(self.name)
            || name == self.plural()
            || self.short_names.contains(&name);
        is_named && group == self.group
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.has_type((other.group, other.name))
    }
}

impl Eq for Kind {}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Selects the pods whose label `key` has this value. `None` unless it is a string.
pub(super) fn label_selector(key: &str, value: &Value) -> Option<Selector> {
    Some(Selector::from_iter([(
        key.to_owned(),
        value.as_str()?.to_owned(),
    )]))
}
