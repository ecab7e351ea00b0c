//! The actions that change the cluster. An action that finds its object changed marks what was read as stale.

use std::iter;

use futures::future::join_all;
use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use provreq_api::v1::ProvisioningRequest;
use provreq_workload::lint;
use serde_json::json;

use super::{
    admit::Draft,
    errors::{is_over_quota, is_race, is_rejected, may_mean_name_taken},
    state::{Driver, MAX_CONCURRENT_CALLS},
};
use crate::{
    Error,
    provision::{
        PROVISION_LABEL, ProvisionError,
        clients::Deleted,
        decide::TemplateFix,
        deletion::{Deletion, ObjectKind},
        marks,
        observed::{CreatedObjects, OwnerLookup, ReadLevel},
    },
};

impl Driver<'_> {
    pub(super) async fn create_templates(
        &mut self,
        request: &ProvisioningRequest,
        templates: Vec<PodTemplate>,
    ) -> Result<(), ProvisionError> {
        let drafts = self.drafts(&templates).await?;
        self.check_all_pods(request, &drafts).await?;
        self.track_attempt(request.name_any());
        // The first template is created alone. Otherwise two competing owners could each get one and block the
        // other.
        let (first, others) = drafts.split_at(drafts.len().min(1));
        for drafts in iter::once(first).chain(others.chunks(MAX_CONCURRENT_CALLS)) {
            if let Some((error, name)) = self.create_concurrently(drafts).await {
                return Ok(self.read_template_after(error, name).await?);
            }
        }
        Ok(())
    }

    /// Gives the first failure, with the template's name.
    async fn create_concurrently(&mut self, drafts: &[Draft]) -> Option<(Error, String)> {
        // The names are recorded before the call, because a create whose reply is lost may have succeeded.
        let tried_before = self.observed.created.templates.clone();
        self.observed
            .created
            .templates
            .extend(drafts.iter().map(|draft| draft.given.name_any()));
        let results = join_all(drafts.iter().map(|draft| self.create_template(draft))).await;
        let mut failure = None;
        for (draft, result) in drafts.iter().zip(results) {
            let name = draft.given.name_any();
            if is_rejected(&result) && !tried_before.contains(&name) {
                self.observed.created.templates.remove(&name);
            }
            match result {
                Ok(created) => {
                    let template = self.note_created(created);
                    self.observed.templates.insert(name, Some(template));
                }
                Err(error) if failure.is_none() => failure = Some((error, name)),
                Err(_) => {}
            }
        }
        failure
    }

    /// After a failed create, reads the template of that name. If there is none, the error is returned unless a
    /// retry may succeed.
    async fn read_template_after(&mut self, error: Error, name: String) -> Result<(), Error> {
        if !may_mean_name_taken(&error) {
            return Err(error);
        }
        self.read_templates(vec![name.clone()]).await?;
        if self.observed.template(&name).is_some() {
            return Ok(());
        }
        if is_race(&error) {
            self.observed.read_level = ReadLevel::Stale;
        } else if is_over_quota(&error) && self.observed.has_freed_quota {
            self.observed.has_freed_quota = false;
            self.observed.is_quota_behind = true;
        } else {
            return Err(error);
        }
        Ok(())
    }

    pub(super) async fn create_request(
        &mut self,
        wanted: &ProvisioningRequest,
    ) -> Result<(), ProvisionError> {
        let name = wanted.name_any();
        for warning in lint::request(wanted) {
            tracing::warn!(request = name, "{warning}");
        }
        self.track_attempt(name.clone());
        // This is recorded before the call, because a create whose reply is lost may have succeeded.
        let had_request = self.observed.created.has_request;
        self.observed.created.has_request = true;
        let result = self
            .clients
            .requests
            .create(&PostParams::default(), wanted)
            .await;
        if is_rejected(&result) {
            self.observed.created.has_request = had_request;
        }
        self.observed.requests.remove(&name);
        let error = match result {
            Ok(created) => {
                tracing::info!("created the request");
                return Ok(self.list_after_create(&created).await?);
            }
            Err(error) if may_mean_name_taken(&error) => error,
            Err(error) => return Err(error.into()),
        };
        self.read_request(&name).await?;
        if is_race(&error) || self.observed.request(&name).is_some() {
            self.observed.read_level = ReadLevel::Stale;
            return Ok(());
        }
        if is_over_quota(&error) && marks::attempt(wanted) > Some(1) {
            return Err(ProvisionError::NoQuotaToRetry {
                name: self.description.qualified(&name),
                source: error.into(),
            });
        }
        Err(error.into())
    }

    pub(super) async fn adopt(&mut self, marked: &ProvisioningRequest) -> Result<(), Error> {
        let name = marked.name_any();
        let uid = self.observed.request(&name).and_then(ResourceExt::uid);
        let copy_marks = |live: &mut ProvisioningRequest| {
            if live.uid() != uid {
                return;
            }
            live.labels_mut().extend(marked.labels().clone());
            live.annotations_mut().extend(marked.annotations().clone());
            for owner in marked.owner_references() {
                if live
                    .owner_references()
                    .iter()
                    .all(|had| had.uid != owner.uid)
                {
                    live.owner_references_mut().push(owner.clone());
                }
            }
        };
        self.clients.requests.modify(&name, copy_marks).await?;
        self.observed.read_level = ReadLevel::Stale;
        Ok(())
    }

    pub(super) async fn set_template_owner(
        &mut self,
        request: &ProvisioningRequest,
        templates: Vec<TemplateFix>,
    ) -> Result<(), ProvisionError> {
        // The garbage collector has to be able to look the owner up, for as long as the template lives.
        self.observed.api_version = self.clients.requests.api_version().await?;
        let reference = marks::reference_to(request, &self.observed.api_version);
        // The fast path reads only the last templates, and assumes that the request owns the others too. So the
        // last one is written after all others.
        let (others, last) = templates.split_at(templates.len().saturating_sub(1));
        // Neighbouring templates that only need an owner are patched concurrently. A missing one is created alone.
        let runs = others.chunk_by(|a, b| {
            matches!(
                (a, b),
                (TemplateFix::WrongOwner(_), TemplateFix::WrongOwner(_))
            )
        });
        let batches = runs.flat_map(|run| run.chunks(MAX_CONCURRENT_CALLS));
        for fixes in batches.chain([last]) {
            let results = if let [TemplateFix::Missing(wanted)] = fixes {
                let mut wanted = wanted.clone();
                *wanted.owner_references_mut() = vec![reference.clone()];
                let drafts = self.drafts(&[wanted]).await?;
                match self.create_template(&drafts[0]).await {
                    Ok(created) => vec![Ok(self.note_created(created))],
                    Err(error) => vec![Err(error)],
                }
            } else {
                let patches = fixes
                    .iter()
                    .map(|fix| self.patch_owner(fix.template(), &reference));
                join_all(patches).await
            };
            for (fix, result) in fixes.iter().zip(results) {
                let name = fix.template().name_any();
                match result {
                    Ok(written) if marks::owns(request, &written) => {
                        self.observed.templates.insert(name, Some(written));
                        continue;
                    }
                    Ok(_) | Err(Error::Conflict { .. } | Error::NotFound { .. }) => {}
                    // The template existed before, so the error is not about its name being taken.
                    Err(error) if self.observed.template(&name).is_some() => {
                        return Err(error.into());
                    }
                    Err(error) => self.read_template_after(error, name).await?,
                }
                self.observed.read_level = ReadLevel::Stale;
                return Ok(());
            }
        }
        Ok(())
    }

    async fn patch_owner(
        &self,
        live: &PodTemplate,
        controller: &OwnerReference,
    ) -> Result<PodTemplate, Error> {
        let mut owners = live.owner_references().to_vec();
        owners.retain(|owner| owner.controller != Some(true) && owner.uid != controller.uid);
        owners.push(controller.clone());
        let patch = Patch::Merge(json!({ "metadata": {
            "resourceVersion": live.resource_version(),
            "ownerReferences": owners,
            "labels": { PROVISION_LABEL: self.description.label() },
        }}));
        self.clients
            .templates
            .patch(&live.name_any(), &PatchParams::default(), &patch)
            .await
    }

    pub(super) async fn delete(&mut self, deletions: &[Deletion]) -> Result<(), Error> {
        for deletion in deletions {
            if self.delete_one(deletion).await? == Deleted::PreconditionFailed {
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn try_delete(&mut self, deletions: &[Deletion]) -> Result<(), Error> {
        for deletion in deletions {
            match self.delete_one(deletion).await {
                Ok(Deleted::Yes) => {}
                Ok(Deleted::PreconditionFailed) => break,
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    tracing::warn!(
                        error = &error as &dyn std::error::Error,
                        "cannot delete an earlier attempt"
                    );
                    self.observed
                        .deleted_or_refused
                        .insert(deletion.uid.clone());
                }
            }
        }
        Ok(())
    }

    async fn delete_one(&mut self, deletion: &Deletion) -> Result<Deleted, Error> {
        let deleted = self.clients.delete(deletion).await?;
        if deleted == Deleted::PreconditionFailed {
            self.observed.read_level = ReadLevel::Stale;
            self.outdated_versions
                .extend(deletion.resource_version.clone());
            self.observed.requests.clear();
            self.forget_templates();
            return Ok(deleted);
        }
        tracing::debug!(kind = deletion.kind.name(), name = deletion.name, "deleted");
        self.observed
            .deleted_or_refused
            .insert(deletion.uid.clone());
        self.observed.has_deleted_since_list = true;
        match deletion.kind {
            ObjectKind::Request => {
                self.observed.requests.insert(deletion.name.clone(), None);
                self.observed
                    .owner_lookups
                    .insert(deletion.uid.clone(), OwnerLookup::Gone);
            }
            ObjectKind::Template => {
                self.observed.templates.insert(deletion.name.clone(), None);
                self.observed.has_freed_quota = true;
            }
        }
        Ok(deleted)
    }

    /// Records that the objects which are created from now on belong to this attempt.
    fn track_attempt(&mut self, attempt: String) {
        if self.observed.created.attempt != attempt {
            self.observed.created = CreatedObjects {
                attempt,
                ..CreatedObjects::default()
            };
        }
    }
}
