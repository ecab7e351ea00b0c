//! A parsed value that still knows its lines.

use std::rc::Rc;

use serde_json::Value;

/// Cheap to clone, so that an alias costs nothing before it is checked against the limits.
#[derive(Clone)]
pub(super) struct Node {
    /// For a member of a map, the line of its key.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Scalar(Value),
    List(Rc<[Node]>),
    /// In the order written. Of two entries with one key the later counts, as with `kubectl apply`.
    Map(Rc<[Entry]>),
}

pub(super) enum Entry {
    Member(String, Node),
    /// The entries of another map, which are shared since merges can nest.
    Merged(Rc<[Entry]>),
}

/// Visits a map's members in order.
pub(super) fn for_each_member<'a>(entries: &'a [Entry], visit: &mut dyn FnMut(&'a str, &'a Node)) {
    for entry in entries {
        match entry {
            Entry::Member(key, node) => visit(key, node),
            Entry::Merged(entries) => for_each_member(entries, visit),
        }
    }
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Map(entries) = &self.content else {
            return None;
        };
        let mut last = None;
        for_each_member(entries, &mut |found, node| {
            if found == key {
                last = Some(node);
            }
        });
        last
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        let Content::Scalar(value) = &self.get(key)?.content else {
            return None;
        };
        value.as_str().filter(|text| !text.is_empty())
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(entries) => {
                let mut members = serde_json::Map::new();
                for_each_member(entries, &mut |key, node| {
                    members.insert(key.into(), node.to_value());
                });
                members.into()
            }
        }
    }
}
