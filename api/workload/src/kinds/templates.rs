//! Finding the pod templates in an object of any kind.

use std::collections::HashMap;

use provreq_api::internal::{CLASS_KEYS, REQUEST_KEYS};
use serde_json::Value;

use super::{kind::Kind, progress::unsigned};
use crate::inventory::{items, members};

/// Longer paths are truncated. Each warning stores its path, and one long key can be above any number of templates.
const MAX_PATH_LENGTH: usize = 512;

/// A pod, a pod template, or something with pod templates below it.
pub(crate) struct TemplateNode<'a> {
    /// With a leading dot, and empty for the object itself.
    path: String,
    pub value: &'a Value,
    /// The smallest `activeDeadlineSeconds` at or above it.
    pub deadline: Option<i64>,
    /// How many pods are wanted of it. `None` if it only has templates below it.
    pub pods: Option<usize>,
    /// Which annotations any pod at or below it has.
    pub on_pods: Annotated,
}

/// Which of the two annotations are there, in either spelling.
#[derive(Clone, Copy)]
pub(crate) struct Annotated {
    pub request: bool,
    pub class: bool,
}

impl<'a> TemplateNode<'a> {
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
    fn annotation(
        &self,
        (current, older): (&'static str, &'static str),
    ) -> Option<(&'static str, &'a str)> {
        for key in [current, older] {
            if let Some(value) = self.value["metadata"]["annotations"][key].as_str() {
                return Some((key, value));
            }
        }
        None
    }
}

/// The object's pod templates and all of their ancestors. Children come before their parents.
///
/// For a known kind, its [`Kind`] says where the templates are. In any other object, a template is anything with
/// `spec.containers`, and stands for one pod.
pub(crate) fn template_nodes(object: &Value) -> Vec<TemplateNode<'_>> {
    let mut search = Search {
        known: wanted_pods_by_path(object),
        path: String::new(),
        found: Vec::new(),
    };
    search.visit(object, None);
    search.found
}

/// How many pods are wanted of each template. `None` if the kind is not known, or its pod sets cannot be read.
fn wanted_pods_by_path(object: &Value) -> Option<HashMap<String, usize>> {
    let kind = Kind::of_plannable(object)?;
    let mut by_path = HashMap::new();
    for info in kind.pod_set_infos(object).ok()? {
        let wanted = info.goal.wanted(unsigned(info.count), &[]);
        by_path.insert(info.path.dotted(), wanted);
    }
    Some(by_path)
}

struct Search<'a> {
    /// For a known kind, how many pods are wanted of the template at each path.
    known: Option<HashMap<String, usize>>,
    path: String,
    found: Vec<TemplateNode<'a>>,
}

impl<'a> Search<'a> {
    /// `None` if there are no pods at or below `value`.
    fn visit(&mut self, value: &'a Value, deadline: Option<i64>) -> Option<Annotated> {
        let deadlines = [
            value["spec"]["activeDeadlineSeconds"].as_i64(),
            value["runPolicy"]["activeDeadlineSeconds"].as_i64(),
            deadline,
        ];
        let deadline = deadlines.into_iter().flatten().min();
        let pods = self.pods_of(value);
        let on_pods = match pods {
            Some(_) => Annotated {
                request: has_either_annotation(value, REQUEST_KEYS),
                class: has_either_annotation(value, CLASS_KEYS),
            },
            None => self.visit_children(value, deadline)?,
        };
        let path = if self.path.len() > MAX_PATH_LENGTH {
            let end = self.path.floor_char_boundary(MAX_PATH_LENGTH);
            format!("{}...", &self.path[..end])
        } else {
            self.path.clone()
        };
        self.found.push(TemplateNode {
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

    /// `None` if there are no pods below `value`.
    fn visit_children(&mut self, value: &'a Value, deadline: Option<i64>) -> Option<Annotated> {
        let mut children = Vec::new();
        for (key, child) in members(value) {
            if key != "metadata" && (child.is_object() || child.is_array()) {
                children.push((format!(".{key}"), child));
            }
        }
        for (index, item) in items(value).iter().enumerate() {
            children.push((format!("[{index}]"), item));
        }

        let parent_length = self.path.len();
        let mut on_any_pod: Option<Annotated> = None;
        for (step, child) in children {
            self.path.push_str(&step);
            if let Some(on_pods) = self.visit(child, deadline) {
                let combined = on_any_pod.get_or_insert(on_pods);
                combined.request |= on_pods.request;
                combined.class |= on_pods.class;
            }
            self.path.truncate(parent_length);
        }
        on_any_pod
    }
}

fn has_annotation(value: &Value, key: &str) -> bool {
    !value["metadata"]["annotations"][key].is_null()
}

fn has_either_annotation(value: &Value, (current, older): (&str, &str)) -> bool {
    has_annotation(value, current) || has_annotation(value, older)
}
