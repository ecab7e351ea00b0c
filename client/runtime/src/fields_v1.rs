//! FieldsV1, the format in which `managedFields` says what one manager owns.
//!
//! It is a tree of JSON objects. Each key is a [`Step`] down into the object, and `"."` marks a field
//! that is owned itself as well as in parts.

use serde_json::{Map, Value};

pub(crate) const ITSELF: &str = ".";

/// One step from a value to a part of it.
#[derive(Debug, PartialEq)]
pub(crate) enum Step<'a> {
    /// `f:name`: a member of an object.
    Field(&'a str),
    /// `k:{"type":"Ready"}`: the item of a map list that has these keys.
    Keyed(Map<String, Value>),
    /// `v:"value"`: an item of a set.
    Item(Value),
}

impl<'a> Step<'a> {
    /// `None` for any other spelling, such as the list indexes that the server no longer writes.
    pub fn parse(text: &'a str) -> Option<Self> {
        match text.split_once(':')? {
            ("f", name) => Some(Self::Field(name)),
            ("k", keys) => serde_json::from_str(keys).ok().map(Self::Keyed),
            ("v", item) => serde_json::from_str(item).ok().map(Self::Item),
            _ => None,
        }
    }

    /// Whether this is the step from a list to that item.
    pub fn leads_to(&self, item: &Value) -> bool {
        match self {
            Self::Keyed(keys) => keys.iter().all(|(name, value)| item[name] == *value),
            Self::Item(value) => value == item,
            Self::Field(_) => false,
        }
    }

    /// The step as a key of the tree.
    pub fn to_key(&self) -> String {
        match self {
            Self::Field(name) => format!("f:{name}"),
            Self::Keyed(keys) => format!("k:{}", Value::Object(keys.clone())),
            Self::Item(item) => format!("v:{item}"),
        }
    }
}

/// A node of the tree.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a Value);

impl<'a> Fields<'a> {
    /// The nodes below this one, each with its key.
    pub fn children(self) -> impl Iterator<Item = (&'a str, Self)> {
        let members = self.0.as_object().into_iter().flatten();
        members
            .filter(|(step, _)| *step != ITSELF)
            .map(|(step, child)| (step.as_str(), Self(child)))
    }

    /// The nodes below this one, each with its parsed step. Steps that cannot be parsed are skipped.
    pub fn steps(self) -> Vec<(Step<'a>, Self)> {
        self.children()
            .filter_map(|(key, child)| Some((Step::parse(key)?, child)))
            .collect()
    }

    pub fn child(self, step: &Step) -> Option<Self> {
        self.0.get(step.to_key()).map(Self)
    }

    pub fn is_leaf(self) -> bool {
        self.children().next().is_none()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_step_is_read_and_spelt_as_the_server_does() {
        let keys = json!({ "port": 80, "protocol": "a:b" })
            .as_object()
            .unwrap()
            .clone();
        for (text, step) in [
            ("f:example.com/a:b", Step::Field("example.com/a:b")),
            (r#"k:{"port":80,"protocol":"a:b"}"#, Step::Keyed(keys)),
            (r#"v:"orphan""#, Step::Item(json!("orphan"))),
        ] {
            assert_eq!(step.to_key(), text);
            assert_eq!(Step::parse(text), Some(step));
        }
        for text in ["", ".", "i:0", "k:1", "v:{"] {
            assert_eq!(Step::parse(text), None, "{text}");
        }
    }
}
