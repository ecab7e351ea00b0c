//! Which objects somebody asks about.

use std::{collections::BTreeMap, fmt, str::FromStr};

use provreq_schema::internal::selector::Labels;

use crate::{
    inventory::{self, Entry, Inventory, Type, text},
    kinds, marks,
};

/// A kind that can be asked about. It parses from its name, its plural or its short name, with or without its group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// ProvisioningRequest.
    #[default]
    Request,
    /// CapacityBuffer.
    Buffer,
    /// CapacityQuota.
    Quota,
    /// A Pod, a Job or [another kind of workload](crate), which leads to its request.
    Workload(&'static kinds::Kind),
    /// Kueue's Workload, which leads to the object that it is for and to its request.
    KueueWorkload,
}

/// Why a query cannot be understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
#[non_exhaustive]
pub struct QueryError(String);

impl Kind {
    pub(super) fn type_(self) -> Type<'static> {
        match self {
            Self::Request => inventory::REQUEST,
            Self::Buffer => inventory::BUFFER,
            Self::Quota => inventory::QUOTA,
            Self::Workload(kind) => (kind.group, kind.name),
            Self::KueueWorkload => inventory::WORKLOAD,
        }
    }
}

impl FromStr for Kind {
    type Err = QueryError;

    fn from_str(word: &str) -> Result<Self, QueryError> {
        let lower = word.to_lowercase();
        if let Some(kind) = kinds::Kind::by_kubectl_name(&lower) {
            return Ok(Self::Workload(kind));
        }
        if matches!(
            lower.trim_end_matches(".kueue.x-k8s.io"),
            "workload" | "workloads" | "kwl" | "wl"
        ) {
            return Ok(Self::KueueWorkload);
        }
        let name = lower.trim_end_matches(".autoscaling.x-k8s.io");
        match name.strip_suffix('s').unwrap_or(name) {
            "request" | "provreq" | "provisioningrequest" => Ok(Self::Request),
            "buffer" | "cb" | "capacitybuffer" => Ok(Self::Buffer),
            "quota" | "cq" | "capacityquota" => Ok(Self::Quota),
            _ => {
                let workloads = kinds::Kind::names();
                Err(QueryError(format!(
                    "{word:?} is not request, buffer, quota or workload, nor one of {workloads}"
                )))
            }
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.type_().1)
    }
}

/// Which objects to look at: by default all requests. It parses from `NAME` or `KIND/NAME`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// Their kind.
    pub kind: Kind,
    /// The name of one. For a request it may also be a provision's, which stands for its last attempt.
    pub name: Option<String>,
    /// Their namespace, or `None` for all. An object without one may be in any.
    pub namespace: Option<String>,
    selector: String,
    labels: Labels,
}

impl FromStr for Query {
    type Err = QueryError;

    fn from_str(subject: &str) -> Result<Self, QueryError> {
        let (kind, name) = match subject.split_once('/') {
            Some((kind, name)) => (kind.parse()?, name),
            None => (Kind::Request, subject),
        };
        if name.is_empty() || name.contains('/') {
            return Err(QueryError(format!(
                "{subject:?} is neither NAME nor KIND/NAME"
            )));
        }
        Ok(Self {
            kind,
            name: Some(name.into()),
            ..Self::default()
        })
    }
}

impl Query {
    /// Keeps only the objects that a label selector such as `team=ml,tier!=test` matches.
    ///
    /// # Errors
    ///
    /// If the selector is malformed.
    pub fn with_selector(mut self, selector: &str) -> Result<Self, QueryError> {
        self.labels = Labels::parse(selector).map_err(|error| QueryError(error.to_string()))?;
        self.selector = selector.into();
        Ok(self)
    }

    /// The label selector. Empty if there is none.
    pub fn selector(&self) -> &str {
        &self.selector
    }

    pub(super) fn select<'a>(&self, all: &Inventory<'a>) -> Vec<Entry<'a>> {
        let in_scope = all.all(self.kind.type_()).iter().copied().filter(|entry| {
            inventory::is_in(entry.object, self.namespace.as_deref())
                && self.labels.matches(entry.object)
        });
        let Some(name) = &self.name else {
            return in_scope.collect();
        };
        let named: Vec<_> = in_scope
            .clone()
            .filter(|entry| inventory::name(entry.object) == name)
            .collect();
        if !named.is_empty() || self.kind != Kind::Request {
            return named;
        }
        // No request has this name, so it may be the name of a provision.
        let label = marks::label_value(name);
        latest(
            in_scope.filter(|entry| {
                entry.object["metadata"]["labels"][marks::PROVISION_LABEL] == label
            }),
        )
    }
}

/// The last of these attempts in each namespace.
pub(super) fn latest<'a>(attempts: impl Iterator<Item = Entry<'a>>) -> Vec<Entry<'a>> {
    let mut attempts: Vec<_> = attempts.collect();
    attempts.sort_by_key(|entry| {
        let metadata = &entry.object["metadata"];
        let number = text(&metadata["annotations"][marks::ATTEMPT_ANNOTATION]);
        (
            number.parse::<u32>().ok(),
            text(&metadata["creationTimestamp"]),
        )
    });
    let mut by_namespace = BTreeMap::new();
    for attempt in attempts {
        // A later attempt replaces an earlier one.
        by_namespace.insert(inventory::namespace(attempt.object), attempt);
    }
    by_namespace.into_values().collect()
}
