//! Commands to paste into a shell.

use std::fmt;

use provreq_schema::internal::text::Plain;
use serde_json::Value;

use crate::inventory::{self, WORKLOAD};

/// A kubectl command. It displays with each word quoted for a POSIX shell.
pub(crate) struct Kubectl(Vec<String>);

impl Kubectl {
    /// Starts a command. `words` is split at spaces, so it must not hold any user input.
    pub fn new(words: &'static str) -> Self {
        Self(words.split(' ').map(Into::into).collect())
    }

    /// A verb on one object, in that object's namespace.
    pub fn on(verb: &'static str, object: &Value) -> Self {
        Self::new(verb)
            .word(address(object))
            .namespace(inventory::namespace(object))
    }

    pub fn merge_patch(object: &Value, patch: &Value) -> Self {
        Self::on("patch", object)
            .words(["--type", "merge", "-p"])
            .word(patch)
    }

    pub fn json_patch(object: &Value, operations: Vec<Value>) -> Self {
        Self::on("patch", object)
            .words(["--type", "json", "-p"])
            .word(Value::from(operations))
    }

    pub fn word(self, word: impl ToString) -> Self {
        self.words([word])
    }

    pub fn words(mut self, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0
            .extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    /// Adds `kind/name` for each name. The prefix keeps kubectl from reading a name as a flag.
    pub fn named(self, kind: &str, names: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        self.words(names.into_iter().map(|name| format!("{kind}/{name}")))
    }

    pub fn namespace(self, namespace: Option<&str>) -> Self {
        match namespace {
            Some(namespace) => self.words(["-n", namespace]),
            None => self,
        }
    }
}

impl fmt::Display for Kubectl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("kubectl")?;
        for word in &self.0 {
            // Only a NUL cannot be quoted, and this escapes it.
            let word = Plain(word).to_string();
            write!(f, " {}", shlex::try_quote(&word).unwrap_or_default())?;
        }
        Ok(())
    }
}

/// Formats an object or an owner reference as in `job/train`.
pub(crate) fn title(object: &Value) -> String {
    let (_, kind) = inventory::type_of(object);
    let name = object["name"].as_str().unwrap_or(inventory::name(object));
    format!("{}/{name}", kind.to_lowercase())
}

/// As [`title`], with the group where another group has a kind of the same name.
fn address(object: &Value) -> String {
    match inventory::type_of(object) {
        (group, kind) if kind == WORKLOAD.1 || (kind == "Job" && group != "batch") => {
            format!(
                "{}.{group}/{}",
                kind.to_lowercase(),
                inventory::name(object)
            )
        }
        _ => title(object),
    }
}
