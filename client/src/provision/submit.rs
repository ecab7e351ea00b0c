//! Making one attempt's objects exist, from whatever state an earlier try left.

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::PodTemplate, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Resource, ResourceExt, api::PostParams};
use provreq_api::{conditions::Phase, kueue::Plan, lint, v1::ProvisioningRequest};

use super::{PROVISION_LABEL, Provision, ProvisionError, marks, release::delete_exactly};
use crate::{Error, Namespaced, Object};

pub(super) const REQUEST: &str = "ProvisioningRequest";
const TEMPLATE: &str = "PodTemplate";

/// The kinds and names that this call has created, or may have where a reply was lost.
#[derive(Default)]
pub(super) struct Created(BTreeSet<(&'static str, String)>);

impl Created {
    /// Creates the object, or reads the one that has its name.
    async fn create<K: Object>(
        &mut self,
        kind: &'static str,
        client: &Namespaced<K>,
        object: &K,
    ) -> Result<K, Error> {
        let entry = (kind, object.name_any());
        let is_first_try = self.0.insert(entry.clone());
        let created = client.create(&PostParams::default(), object).await;
        if is_first_try && created.as_ref().is_err_and(|error| !error.is_transient()) {
            self.0.remove(&entry);
        }
        match created {
            Err(Error::AlreadyExists { .. }) => client.get(&entry.1).await,
            created => created,
        }
    }
}

impl Provision {
    /// Returns the attempt's request once it and its templates exist. `live` is the request, if known.
    pub(super) async fn ensure(
        &self,
        plan: &Plan,
        live: Option<ProvisioningRequest>,
        created: &mut Created,
    ) -> Result<ProvisioningRequest, ProvisionError> {
        let result = self.converge(plan, live, created).await;
        match &result {
            Err(ProvisionError::Client(error)) if error.is_transient() => return result,
            Err(error) => self.undo(created, error).await,
            Ok(_) => {}
        }
        created.0.clear();
        result
    }

    async fn converge(
        &self,
        plan: &Plan,
        live: Option<ProvisioningRequest>,
        created: &mut Created,
    ) -> Result<ProvisioningRequest, ProvisionError> {
        let (requests, name) = (&self.clients.requests, plan.request.name_any());
        let live = if live.is_some() { live } else { requests.get_opt(&name).await? };
        live.iter().try_for_each(|live| self.check_request(&plan.request, live))?;
        let mut templates = Vec::new();
        for wanted in plan.templates() {
            templates.extend(self.ensure_template(wanted, &name, live.as_ref(), created).await?);
        }
        let mut request = match live {
            Some(live) => live,
            None => {
                lint::request(&plan.request)
                    .iter()
                    .for_each(|warning| tracing::warn!(request = name, "{warning}"));
                created.create(REQUEST, requests, &plan.request).await?
            }
        };
        self.check_request(&plan.request, &request)?;
        if !request.labels().contains_key(PROVISION_LABEL) || marks::attempt(&request).is_none() {
            // Somebody made the very same request by hand. Later steps find it by these marks.
            request = requests.modify(&name, |live| copy_marks(&plan.request, live)).await?;
        }
        self.hand_over(&templates, &request).await?;
        Ok(request)
    }

    async fn ensure_template(
        &self,
        wanted: &PodTemplate,
        request: &str,
        existing: Option<&ProvisioningRequest>,
        created: &mut Created,
    ) -> Result<Option<PodTemplate>, ProvisionError> {
        let request_exists = existing.is_some();
        let has_ended =
            |phase| matches!(phase, Phase::Failed | Phase::BookingExpired | Phase::CapacityRevoked);
        let templates = &self.clients.templates;
        let known = if request_exists { templates.get_opt(&wanted.name_any()).await? } else { None };
        let mut live = match known {
            Some(live) => live,
            // It has no use for one now, and may be in the middle of being deleted.
            None if existing.is_some_and(|request| has_ended(request.phase().phase)) => return Ok(None),
            None => created.create(TEMPLATE, templates, wanted).await?,
        };
        // What a deleted request of this name left behind is about to be collected, so it cannot be reused.
        let is_the_request = |owner: &OwnerReference| owner.kind == REQUEST && owner.name == request;
        if !request_exists
            && live.labels().get(PROVISION_LABEL) == wanted.labels().get(PROVISION_LABEL)
            && live.owner_references().iter().any(is_the_request)
            && self.clients.requests.get_opt(request).await?.is_none()
        {
            delete_exactly(templates, &live).await?;
            live = created.create(TEMPLATE, templates, wanted).await?;
        }
        let is_expected = |owner: &OwnerReference| is_the_request(owner) || is_owned_by(wanted, &owner.uid);
        self.check_metadata(TEMPLATE, wanted, &live, is_expected)?;
        if self.has_same_pods(wanted, &live).await? {
            Ok(Some(live))
        } else {
            Err(self.occupied(TEMPLATE, &live, "has other pods"))
        }
    }

    async fn has_same_pods(&self, wanted: &PodTemplate, live: &PodTemplate) -> Result<bool, Error> {
        let digest = |template: &PodTemplate| template.annotations().get(marks::DIGEST_ANNOTATION).cloned();
        if wanted.template == live.template
            || (digest(wanted) == digest(live) && live.metadata.generation == Some(1))
        {
            return Ok(true);
        }
        // Only the server knows which defaults it adds, and how it spells quantities.
        let mut probe = wanted.clone();
        (probe.metadata.name, probe.metadata.generate_name) = (None, Some("provreq-probe-".into()));
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        Ok(self.clients.templates.create(&dry_run, &probe).await?.template == live.template)
    }

    fn check_request(
        &self,
        wanted: &ProvisioningRequest,
        live: &ProvisioningRequest,
    ) -> Result<(), ProvisionError> {
        self.check_metadata(REQUEST, wanted, live, |owner| is_owned_by(wanted, &owner.uid))?;
        let parameters = |request: &ProvisioningRequest| request.spec.parameters.clone().unwrap_or_default();
        let difference = if wanted.spec.provisioning_class_name != live.spec.provisioning_class_name {
            "has another class"
        } else if wanted.spec.pod_sets != live.spec.pod_sets {
            "has other pod sets"
        } else if parameters(wanted) != parameters(live) {
            "has other parameters"
        } else {
            return Ok(());
        };
        Err(self.occupied(REQUEST, live, difference))
    }

    fn check_metadata<K: Object>(
        &self,
        kind: &'static str,
        wanted: &K,
        live: &K,
        is_expected: impl Fn(&OwnerReference) -> bool,
    ) -> Result<(), ProvisionError> {
        let label = live.labels().get(PROVISION_LABEL);
        let difference = if live.meta().deletion_timestamp.is_some() {
            "is being deleted"
        } else if label.is_some() && label != wanted.labels().get(PROVISION_LABEL) {
            "belongs to another provision"
        } else if live
            .owner_references()
            .iter()
            .any(|owner| owner.controller == Some(true) && !is_expected(owner))
        {
            "has another owner"
        } else {
            return Ok(());
        };
        Err(self.occupied(kind, live, difference))
    }

    pub(super) fn occupied(
        &self,
        kind: &'static str,
        live: &impl Object,
        difference: &'static str,
    ) -> ProvisionError {
        ProvisionError::Occupied { kind, name: self.qualified(&live.name_any()), difference }
    }

    /// Makes the request own its templates, in place of the provision's owner.
    async fn hand_over(&self, templates: &[PodTemplate], request: &ProvisioningRequest) -> Result<(), Error> {
        let reference = OwnerReference {
            // The garbage collector has to be able to look the owner up.
            api_version: self.clients.requests.api_version().await?,
            kind: ProvisioningRequest::kind(&()).into(),
            name: request.name_any(),
            uid: request.uid().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        for template in templates.iter().filter(|template| !is_owned_by(*template, &reference.uid)) {
            let take_over = |live: &mut PodTemplate| {
                if live.uid() == template.uid() {
                    let owners = live.owner_references_mut();
                    owners.retain(|owner| owner.controller != Some(true));
                    owners.push(reference.clone());
                }
            };
            match self.clients.templates.modify(&template.name_any(), take_over).await {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Removes what this call created, the request first. The failure that led here matters more to the
    /// caller than one in here, which is only logged.
    async fn undo(&self, created: &Created, cause: &ProvisionError) {
        for (kind, name) in created.0.iter().rev() {
            if matches!(cause, ProvisionError::Occupied { name: taken, .. } if *taken == self.qualified(name))
            {
                continue;
            }
            let removed = match *kind {
                REQUEST => self.remove_marked(&self.clients.requests, name).await,
                _ => self.remove_marked(&self.clients.templates, name).await,
            };
            if let Err(error) = removed {
                tracing::warn!(
                    error = &error as &dyn std::error::Error,
                    "cannot remove {kind} {name} after a failure"
                );
            }
        }
    }

    async fn remove_marked<K: Object>(&self, client: &Namespaced<K>, name: &str) -> Result<(), Error> {
        let is_marked =
            |live: &K| live.labels().get(PROVISION_LABEL) == Some(&marks::label_value(&self.workload.name));
        match client.get_opt(name).await?.filter(is_marked) {
            Some(live) => delete_exactly(client, &live).await,
            None => Ok(()),
        }
    }
}

pub(super) fn is_owned_by(object: &impl Object, uid: &str) -> bool {
    object.owner_references().iter().any(|owner| owner.uid == uid)
}

fn copy_marks(from: &ProvisioningRequest, to: &mut ProvisioningRequest) {
    to.labels_mut().extend(from.labels().clone());
    to.annotations_mut().extend(from.annotations().clone());
    let missing: Vec<_> =
        from.owner_references().iter().filter(|owner| !is_owned_by(to, &owner.uid)).cloned().collect();
    to.owner_references_mut().extend(missing);
}
