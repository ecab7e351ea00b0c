//! The PodTemplates that requests and buffers name.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::PodTemplate;
use kube::api::ListParams;
use provreq_workload::explain::inspect::{Dump, Query};
use serde_json::Value;

use super::read::{add, get, list_in, text};
use crate::{Clientset, Error};

/// Up to so many templates are read by name, for which a role needs only `get`.
const TEMPLATES_BY_NAME: usize = 32;

impl Clientset {
    pub(super) async fn add_templates(&self, query: &Query, dump: &mut Dump) {
        let names = dump
            .select(query)
            .into_iter()
            .flat_map(template_names)
            .collect();
        dump.has_all_templates = add(dump, "podtemplates", self.templates(names, query).await);
    }

    /// At least those with these namespaces and names, as far as they exist.
    async fn templates(
        &self,
        names: BTreeSet<(String, String)>,
        query: &Query,
    ) -> Result<Vec<Value>, Error> {
        let templates = self.connection().all_namespaces::<PodTemplate>();
        if names.len() > TEMPLATES_BY_NAME {
            list_in(templates, query, &ListParams::default()).await
        } else {
            let reads = names
                .into_iter()
                .map(|(namespace, name)| get(templates.in_namespace(&namespace), name));
            stream::iter(reads).buffered(8).try_concat().await
        }
    }
}

/// The templates of the objects that are being followed.
pub(super) struct Templates {
    clients: Clientset,
    query: Query,
    /// By uid.
    by_owner: HashMap<String, CachedTemplates>,
}

struct CachedTemplates {
    generation: Option<i64>,
    /// One that is missing may be made at any time.
    lacks_one: bool,
    /// The error has the notes on why they could not be read.
    templates: Result<Vec<Value>, Vec<String>>,
}

impl Templates {
    pub fn new(clients: &Clientset, query: &Query) -> Self {
        Self {
            clients: clients.clone(),
            query: query.clone(),
            by_owner: HashMap::new(),
        }
    }

    pub async fn add_to(&mut self, dump: &mut Dump) {
        let is_new = |object: &&Value| {
            self.by_owner
                .get(uid(object))
                .is_none_or(|known| known.lacks_one || known.generation != generation(object))
        };
        let new: Vec<_> = dump.objects.iter().filter(is_new).collect();
        let mut unread = self.read(&new).await;

        let mut templates = BTreeMap::new();
        for known in dump
            .objects
            .iter()
            .filter_map(|object| self.by_owner.get(uid(object)))
        {
            match &known.templates {
                Ok(own) => {
                    templates.extend(own.iter().map(|template| (key(template), template.clone())))
                }
                Err(notes) => unread.clone_from(notes),
            }
        }
        for object in dump
            .objects
            .iter()
            .filter(|object| object["metadata"]["deletionTimestamp"].is_string())
        {
            self.by_owner.remove(uid(object));
        }
        dump.has_all_templates = unread.is_empty();
        dump.unread.extend(unread);
        dump.objects.extend(templates.into_values());
    }

    /// Gives the notes on a failure. After a transient one, the next change brings another try.
    async fn read(&mut self, owners: &[&Value]) -> Vec<String> {
        let names: BTreeSet<_> = owners.iter().copied().flat_map(template_names).collect();
        let found = self.clients.templates(names, &self.query).await;
        let is_transient = found.as_ref().is_err_and(Error::is_transient);
        let mut read = Dump::default();
        let is_read = add(&mut read, "podtemplates", found);
        if is_transient {
            return read.unread;
        }
        let by_name: HashMap<_, _> = read
            .objects
            .iter()
            .map(|template| (key(template), template))
            .collect();
        for owner in owners {
            let own = template_names(owner)
                .filter_map(|name| by_name.get(&name).copied().cloned())
                .collect();
            let templates = if is_read {
                Ok(own)
            } else {
                Err(read.unread.clone())
            };
            let lacks_one =
                is_read && template_names(owner).any(|name| !by_name.contains_key(&name));
            let known = CachedTemplates {
                generation: generation(owner),
                lacks_one,
                templates,
            };
            self.by_owner.insert(uid(owner).into(), known);
        }
        read.unread
    }
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"].as_i64()
}

fn key(template: &Value) -> (String, String) {
    let metadata = &template["metadata"];
    (
        text(&metadata["namespace"]).to_owned(),
        text(&metadata["name"]).to_owned(),
    )
}

/// The namespace and name of each template that a request or a buffer names.
fn template_names(object: &Value) -> impl Iterator<Item = (String, String)> {
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    let specs = object["spec"]["podSets"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&object["spec"]]);
    specs.filter_map(move |spec| {
        Some((
            namespace.into(),
            spec["podTemplateRef"]["name"].as_str()?.into(),
        ))
    })
}
