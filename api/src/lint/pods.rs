//! Mistakes in the annotations of pods, and of whatever holds a pod template.

use serde_json::Value;

use super::{Code, Warning};
use crate::annotations::KEYS;

/// Each warning holds its path, and one long key can be above any number of pods.
const LONGEST_PATH: usize = 512;

pub(super) fn check(object: &Value) -> Vec<Warning> {
    let mut warnings = Vec::new();
    visit(object, &mut String::new(), &mut warnings);
    warnings
}

/// For the pods at or below `value`, whether any has each of the two annotations. `None` if there are no
/// pods. They are told by their shape, so that any kind's templates are found.
fn visit(value: &Value, path: &mut String, warnings: &mut Vec<Warning>) -> Option<[bool; 2]> {
    let has = |key: &&str| !value["metadata"]["annotations"][key].is_null();
    let on_pods = if value["spec"]["containers"].is_array() {
        KEYS.map(|(current, older)| has(&current) || has(&older))
    } else {
        let mut descend = |step: &str, child| {
            let length = path.len();
            path.push_str(step);
            let found = visit(child, path, warnings);
            path.truncate(length);
            found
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
    let start = &path[..path.floor_char_boundary(LONGEST_PATH)];
    let field = |key| format!("{start}{gap}.metadata.annotations.{key}").split_off(1);
    for ((current, older), is_on_pods) in KEYS.into_iter().zip(on_pods) {
        if !is_on_pods && let Some(key) = [current, older].into_iter().find(has) {
            let message = "the autoscaler reads this only on pods, and they do not inherit it from here";
            warnings.push(Warning::new(
                Code::MisplacedAnnotation,
                field(key),
                message,
                "move it to the pod template",
            ));
        }
        if has(&older) {
            let fix = format!("use {current}, unless you run autoscaler 1.30.0 or 1.30.1");
            warnings.push(Warning::new(
                Code::DeprecatedAnnotation,
                field(older),
                "this key is deprecated",
                fix,
            ));
        }
    }
    Some(on_pods)
}
