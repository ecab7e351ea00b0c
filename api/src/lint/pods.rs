//! Finding the pods in an object of any kind, and the mistakes in where their annotations are.

use serde_json::Value;

use super::{Code, Warning};
use crate::{
    annotations::KEYS,
    inventory::{self, members},
};

/// Each warning holds its path, and one long key can be above any number of pods.
const LONGEST_PATH: usize = 512;

/// A pod, a pod template, or something with pod templates below it.
pub(crate) struct Holder<'a> {
    /// With a leading dot, and empty for the object itself.
    path: String,
    pub value: &'a Value,
    /// The least `activeDeadlineSeconds` on the way to it.
    pub deadline: Option<i64>,
    /// Whether any of its pods has each of the two annotations.
    on_pods: [bool; 2],
}

impl<'a> Holder<'a> {
    /// Pods are told by their shape, so that any kind's templates are found.
    pub fn is_pod(&self) -> bool {
        self.value["spec"]["containers"].is_array()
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

    /// The key and value of the annotation that names a request.
    pub fn request(&self) -> Option<(&'static str, &'a str)> {
        self.annotation(KEYS[0])
    }

    /// The key and value of the annotation that names a class.
    pub fn class(&self) -> Option<(&'static str, &'a str)> {
        self.annotation(KEYS[1])
    }

    /// The current key wins, even when empty.
    fn annotation(&self, keys: (&'static str, &'static str)) -> Option<(&'static str, &'a str)> {
        let value = |key| Some((key, self.value["metadata"]["annotations"][key].as_str()?));
        value(keys.0).or_else(|| value(keys.1)).filter(|(_, value)| !value.is_empty())
    }
}

/// Each comes after those below it.
pub(crate) fn holders(object: &Value) -> Vec<Holder<'_>> {
    let mut found = Vec::new();
    visit(object, &mut String::new(), None, &mut found);
    found
}

/// Whether the object's pod templates become pods. Those of these two kinds only describe others' pods.
pub(super) fn runs_its_pods(object: &Value) -> bool {
    object["kind"] != inventory::POD_TEMPLATE.1 && inventory::type_of(object) != inventory::WORKLOAD
}

fn has(value: &Value, key: &str) -> bool {
    !value["metadata"]["annotations"][key].is_null()
}

/// For the pods at or below `value`, whether any has each of the two annotations. `None` if there are no pods.
fn visit<'a>(
    value: &'a Value,
    path: &mut String,
    deadline: Option<i64>,
    found: &mut Vec<Holder<'a>>,
) -> Option<[bool; 2]> {
    let own = [&value["spec"], &value["runPolicy"]].map(|part| part["activeDeadlineSeconds"].as_i64());
    let deadline = own.into_iter().chain([deadline]).flatten().min();
    let on_pods = if value["spec"]["containers"].is_array() {
        KEYS.map(|(current, older)| has(value, current) || has(value, older))
    } else {
        let mut descend = |step: &str, child| {
            let length = path.len();
            path.push_str(step);
            let on_pods = visit(child, path, deadline, found);
            path.truncate(length);
            on_pods
        };
        let either = |a: [bool; 2], b: [bool; 2]| [a[0] || b[0], a[1] || b[1]];
        let is_nested = |child: &Value| child.is_object() || child.is_array();
        match value {
            Value::Object(map) => map
                .iter()
                .filter(|(key, child)| *key != "metadata" && is_nested(child))
                .filter_map(|(key, child)| descend(&format!(".{key}"), child))
                .reduce(either),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .filter_map(|(index, item)| descend(&format!("[{index}]"), item))
                .reduce(either),
            _ => None,
        }?
    };
    let gap = if path.len() > LONGEST_PATH { "..." } else { "" };
    let path = format!("{}{gap}", &path[..path.floor_char_boundary(LONGEST_PATH)]);
    found.push(Holder { path, value, deadline, on_pods });
    Some(on_pods)
}

pub(super) fn check(holder: &Holder) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let has = |key: &&str| has(holder.value, key);
    for ((current, older), is_on_pods) in KEYS.into_iter().zip(holder.on_pods) {
        if !is_on_pods && let Some(key) = [current, older].into_iter().find(has) {
            let message = "the autoscaler reads this only on pods, and they do not inherit it from here";
            let path = holder.path_of_annotation(key);
            warnings.push(Warning::new(
                Code::MisplacedAnnotation,
                path,
                message,
                "move it to the pod template",
            ));
        }
        if has(&older) {
            let fix = format!("use {current}, unless you run autoscaler 1.30.0 or 1.30.1");
            let path = holder.path_of_annotation(older);
            warnings.push(Warning::new(Code::DeprecatedAnnotation, path, "this key is deprecated", fix));
        }
    }
    warnings
}
