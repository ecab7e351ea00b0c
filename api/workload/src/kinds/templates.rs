//! Finding the pod templates in an object of any kind.

use std::collections::HashMap;

use provreq_api::internal::{CLASS_KEYS, KEYS, REQUEST_KEYS};
use serde_json::Value;

use super::{kind::Kind, progress::unsigned, slot::Slot};
use crate::inventory::{items, members};

/// Each warning holds its path, and one long key can be above any number of pods.
const LONGEST_PATH: usize = 512;

/// A pod, a pod template, or something with pod templates below it.
pub(crate) struct Holder<'a> {
    /// With a leading dot, and empty for the object itself.
    path: String,
    pub value: &'a Value,
    /// The least `activeDeadlineSeconds` on the way to it.
    pub deadline: Option<i64>,
    /// How many pods are wanted of it. `None` if it only has templates below it.
    pub pods: Option<usize>,
    /// What any of its pods is annotated with.
    pub on_pods: Annotated,
}

/// Which of the two annotations are there, in either spelling.
#[derive(Clone, Copy)]
pub(crate) struct Annotated {
    pub request: bool,
    pub class: bool,
}

impl<'a> Holder<'a> {
    pub fn is_pod(&self) -> bool {
        self.pods.is_some()
    }

    pub fn is_root(&self) -> bool {
        self.path.is_empty()
    }

    pub fn path_of(&self, field: &str) -> String {
        format!("{}.{field}", self.path).split_off(1)
    }

    pub fn path_of_annotation(&self, key: &str) -> String {
        self.path_of(&format!("metadata.annotations.{key}"))
    }

    pub fn annotations(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        members(&self.value["metadata"]["annotations"])
    }

    pub fn has_annotation(&self, key: &str) -> bool {
        has_annotation(self.value, key)
    }

    /// The key and value of the annotation that names a request. An empty one stops a scale-up like any other.
    pub fn request(&self) -> Option<(&'static str, &'a str)> {
        self.annotation(REQUEST_KEYS)
    }

    /// The key and value of the annotation that names a class.
    pub fn class(&self) -> Option<(&'static str, &'a str)> {
        self.annotation(CLASS_KEYS)
            .filter(|(_, class)| !class.is_empty())
    }

    /// The current key wins, even when empty.
    fn annotation(&self, keys: (&'static str, &'static str)) -> Option<(&'static str, &'a str)> {
        let value = |key| Some((key, self.value["metadata"]["annotations"][key].as_str()?));
        value(keys.0).or_else(|| value(keys.1))
    }
}

/// The object's templates and all that is above them. Each comes after those below it.
///
/// The record of a known kind says where they are. In any other object, they are told by their shape, and
/// stand for one pod each.
pub(crate) fn holders(object: &Value) -> Vec<Holder<'_>> {
    let slots = Kind::planned(object).and_then(|kind| kind.slots_of(object).ok());
    let by_path = |slots: Vec<Slot>| {
        slots
            .iter()
            .map(|slot| {
                (
                    slot.path.dotted(),
                    slot.goal.wanted(unsigned(slot.count), &[]),
                )
            })
            .collect()
    };
    let mut search = Search {
        known: slots.map(by_path),
        path: String::new(),
        found: Vec::new(),
    };
    search.visit(object, None);
    search.found
}

struct Search<'a> {
    /// For a known kind, how many pods are wanted of the template at each path.
    known: Option<HashMap<String, usize>>,
    path: String,
    found: Vec<Holder<'a>>,
}

impl<'a> Search<'a> {
    /// `None` if there are no pods at or below `value`.
    fn visit(&mut self, value: &'a Value, deadline: Option<i64>) -> Option<Annotated> {
        let own = [&value["spec"], &value["runPolicy"]]
            .map(|part| part["activeDeadlineSeconds"].as_i64());
        let deadline = own.into_iter().chain([deadline]).flatten().min();
        let pods = self.pods_of(value);
        let on_pods = match pods {
            Some(_) => {
                let [request, class] = KEYS.map(|(current, older)| {
                    has_annotation(value, current) || has_annotation(value, older)
                });
                Annotated { request, class }
            }
            None => self.descend(value, deadline)?,
        };
        let gap = if self.path.len() > LONGEST_PATH {
            "..."
        } else {
            ""
        };
        let path = format!(
            "{}{gap}",
            &self.path[..self.path.floor_char_boundary(LONGEST_PATH)]
        );
        self.found.push(Holder {
            path,
            value,
            deadline,
            pods,
            on_pods,
        });
        Some(on_pods)
    }

    fn pods_of(&self, value: &Value) -> Option<usize> {
        value["spec"]["containers"].as_array()?;
        match &self.known {
            Some(known) => known.get(self.path.trim_start_matches('.')).copied(),
            None => Some(1),
        }
    }

    fn descend(&mut self, value: &'a Value, deadline: Option<i64>) -> Option<Annotated> {
        let is_nested = |child: &Value| child.is_object() || child.is_array();
        let fields = members(value).filter(|(key, child)| *key != "metadata" && is_nested(child));
        let fields = fields.map(|(key, child)| (format!(".{key}"), child));
        let items = items(value).iter().enumerate();
        let steps = fields.chain(items.map(|(index, item)| (format!("[{index}]"), item)));
        let below = steps.filter_map(|(step, child)| {
            let length = self.path.len();
            self.path.push_str(&step);
            let on_pods = self.visit(child, deadline);
            self.path.truncate(length);
            on_pods
        });
        below.reduce(|a, b| Annotated {
            request: a.request || b.request,
            class: a.class || b.class,
        })
    }
}

fn has_annotation(value: &Value, key: &str) -> bool {
    !value["metadata"]["annotations"][key].is_null()
}
