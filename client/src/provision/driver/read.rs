//! The actions that change nothing in the cluster.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams, VersionMatch},
};
use provreq_api::v1::ProvisioningRequest;
use serde_json::json;

use super::state::{Driver, MAX_CONCURRENT_CALLS};
use crate::{
    Error,
    provision::{
        clients::RawRequest,
        decide::Goal,
        dry_run, marks,
        observed::{OwnerLookup, ReadLevel},
    },
};

impl Driver<'_> {
    pub(super) async fn list_latest(&mut self, goal: &Goal) -> Result<(), Error> {
        self.forget_templates();
        self.observed.labelled_templates = match goal {
            Goal::Release => {
                self.clients
                    .templates
                    .list(&self.list_params())
                    .await?
                    .items
            }
            _ => self.cached_templates().await?,
        };
        self.list_requests(&self.list_params()).await?;
        self.observed.read_level = ReadLevel::LatestList;
        self.observed.has_deleted_since_list = false;
        Ok(())
    }

    pub(super) async fn list_cached(&mut self) -> Result<(), Error> {
        self.list_requests(&self.list_params().match_any()).await?;
        self.observed.read_level = ReadLevel::CachedList;
        // With no request or several, an uncached list follows anyway.
        let names: Vec<_> = self
            .observed
            .all_requests()
            .map(ResourceExt::name_any)
            .collect();
        if let [only] = &names[..] {
            self.read_request(only).await?;
            self.observed.labelled_templates = self.cached_templates().await?;
        }
        Ok(())
    }

    /// Lists the requests again, now that this one exists. The server's cache can answer that.
    pub(super) async fn list_after_create(
        &mut self,
        created: &ProvisioningRequest,
    ) -> Result<(), Error> {
        let mut expected = self.request_uids();
        expected.extend(created.uid());
        let version = created.resource_version().unwrap_or_default();
        self.list_requests(
            &self
                .list_params()
                .at(&version)
                .matching(VersionMatch::NotOlderThan),
        )
        .await?;
        if self.request_uids() != expected {
            self.observed.read_level = ReadLevel::Stale;
        }
        // The call that creates a request reports it as it was created, even if the autoscaler has answered
        // already.
        self.observed
            .requests
            .insert(created.name_any(), Some(created.clone()));
        Ok(())
    }

    pub(super) async fn read_request(&mut self, name: &str) -> Result<(), Error> {
        let known = self.observed.request(name).and_then(ResourceExt::uid);
        let Some(raw) = self.clients.raw_requests().get_opt(name).await? else {
            self.observed.requests.insert(name.into(), None);
            return Ok(());
        };
        self.note_request(raw);
        // If the list missed this attempt, it may have missed competing ones too.
        if self.observed.read_level == ReadLevel::LatestList
            && let Some(found) = self.observed.request(name)
            && found.uid() != known
            && self.description.has_our_labels(found)
            && marks::attempt(found).is_some()
        {
            self.observed.read_level = ReadLevel::Stale;
        }
        Ok(())
    }

    pub(super) async fn read_templates(&mut self, names: Vec<String>) -> Result<(), Error> {
        for names in names.chunks(MAX_CONCURRENT_CALLS) {
            let found = try_join_all(
                names
                    .iter()
                    .map(|name| self.clients.templates.get_opt(name)),
            )
            .await?;
            for (name, found) in names.iter().zip(found) {
                self.observed.has_same_pods.remove(name);
                self.observed.templates.insert(name.clone(), found);
            }
        }
        Ok(())
    }

    pub(super) async fn read_owner(&mut self, owner: OwnerReference) -> Result<(), Error> {
        let lookup = match self.read_request(&owner.name).await {
            Err(Error::Forbidden { .. } | Error::InvalidName { .. }) => OwnerLookup::Unreadable,
            Err(error) => return Err(error),
            Ok(()) if self.request_uids().contains(&owner.uid) => return Ok(()),
            Ok(()) => OwnerLookup::Gone,
        };
        self.observed.owner_lookups.insert(owner.uid, lookup);
        Ok(())
    }

    pub(super) async fn compare_by_dry_run(&mut self, wanted: &PodTemplate) -> Result<(), Error> {
        let sent = match self.observed.template(&wanted.name_any()) {
            Some(live) => dry_run::with_changes_of(live, wanted),
            None => wanted.clone(),
        };
        let is_same = self.matches_stored_template(&sent).await?;
        self.observed
            .has_same_pods
            .insert(wanted.name_any(), is_same);
        Ok(())
    }

    /// Only the server knows which defaults it adds, how it spells quantities, and what admission changes.
    /// Admission may treat a create and an update differently, and the stored template may have met both.
    async fn matches_stored_template(&self, wanted: &PodTemplate) -> Result<bool, Error> {
        let stored = self.observed.template(&wanted.name_any());
        // Admission may write a new annotation value each time, and no annotation decides which nodes the pods need.
        let ignore_annotations =
            stored.is_some_and(|stored| marks::Digest::Pods.matches(wanted, stored));
        let is_the_stored = |result: &PodTemplate| {
            stored.is_some_and(|stored| has_same_pods(result, stored, ignore_annotations))
        };
        let updated = match self.dry_run_update(wanted).await {
            Ok(updated) if is_the_stored(&updated) => return Ok(true),
            Err(error) if error.is_transient() => return Err(error),
            updated => updated,
        };
        let created = match self.dry_run_create(wanted).await {
            Ok(created) if is_the_stored(&created) => return Ok(true),
            Ok(created) => created,
            // What the server would refuse is not what it has stored.
            Err(Error::Invalid { .. }) => return Ok(false),
            Err(error) if updated.is_ok() && !error.is_transient() => return Ok(false),
            Err(error) => return Err(error),
        };
        if updated.is_err() {
            return Ok(false);
        }
        let after_both = self
            .dry_run_update(&PodTemplate {
                template: created.template,
                ..wanted.clone()
            })
            .await?;
        Ok(is_the_stored(&after_both))
    }

    /// Unlike a create, this needs no room in a quota.
    async fn dry_run_update(&self, wanted: &PodTemplate) -> Result<PodTemplate, Error> {
        let mut patch = json!({ "template": wanted.template });
        patch["template"]["$patch"] = "replace".into();
        let params = PatchParams::default().dry_run();
        self.clients
            .templates
            .patch(&wanted.name_any(), &params, &Patch::Strategic(patch))
            .await
    }

    async fn dry_run_create(&self, wanted: &PodTemplate) -> Result<PodTemplate, Error> {
        let mut unnamed = wanted.clone();
        unnamed.metadata.name = None;
        unnamed.metadata.generate_name = Some("provreq-probe-".into());
        self.clients
            .templates
            .create(
                &PostParams {
                    dry_run: true,
                    ..PostParams::default()
                },
                &unnamed,
            )
            .await
    }

    /// This list is only used to find orphaned templates, so without the permission to list it is empty.
    async fn cached_templates(&self) -> Result<Vec<PodTemplate>, Error> {
        match self
            .clients
            .templates
            .list(&self.list_params().match_any())
            .await
        {
            Ok(list) => {
                let is_past = |listed: &PodTemplate| {
                    listed
                        .resource_version()
                        .is_some_and(|at| self.outdated_versions.contains(&at))
                };
                Ok(list.into_iter().filter(|listed| !is_past(listed)).collect())
            }
            Err(Error::Forbidden { .. }) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    async fn list_requests(&mut self, params: &ListParams) -> Result<(), Error> {
        let listed = self.clients.raw_requests().list(params).await?;
        // A name that did not exist is assumed to stay so, unless the list or a create shows otherwise.
        self.observed.requests.retain(|_, found| found.is_none());
        for raw in listed {
            self.note_request(raw);
        }
        Ok(())
    }

    fn note_request(&mut self, raw: RawRequest) {
        self.observed.api_version.clone_from(&raw.api_version);
        let request = match serde_json::from_value(json!(raw)) {
            Ok(request) => request,
            Err(_) => {
                self.observed.undecodable.extend(raw.uid());
                ProvisioningRequest {
                    metadata: raw.metadata,
                    ..ProvisioningRequest::default()
                }
            }
        };
        self.observed
            .requests
            .insert(request.name_any(), Some(request));
    }

    pub(super) fn forget_templates(&mut self) {
        self.observed.templates.clear();
        self.observed.has_same_pods.clear();
    }

    fn request_uids(&self) -> BTreeSet<String> {
        self.observed
            .all_requests()
            .filter_map(ResourceExt::uid)
            .collect()
    }

    fn list_params(&self) -> ListParams {
        marks::list_params(&self.description.workload.name)
    }
}

fn has_same_pods(one: &PodTemplate, other: &PodTemplate, ignore_annotations: bool) -> bool {
    let mut one = one.template.clone().unwrap_or_default();
    let mut other = other.template.clone().unwrap_or_default();
    for pods in [&mut one, &mut other] {
        // Missing metadata counts as empty metadata.
        let metadata = pods.metadata.get_or_insert_default();
        if ignore_annotations {
            metadata.annotations = None;
        }
    }
    one == other
}
