//! The loop that asks `decide` for the next action and executes it.

use tracing::Instrument;

use super::{spans, state::Driver};
use crate::{
    Error,
    provision::{
        ProvisionError,
        decide::{Action, Goal, Verdict, next_action},
        observed::{CreatedObjects, Observed, ReadLevel},
    },
};

/// How often one run may list, which it does again each time that another process changes an object.
const MAX_LISTS: usize = 10;
/// Far more actions than 32 pod sets take, even if each of their templates has to be fixed.
const MAX_ACTIONS: usize = 256;

impl Driver<'_> {
    /// Executes actions until the goal is reached. After a transient error, the next run continues, and
    /// still knows what this one created. After any other error, the objects that it created are deleted.
    pub async fn run(&mut self, goal: &Goal) -> Result<Verdict, ProvisionError> {
        let span = self.spans.provision();
        Box::pin(self.run_or_undo(goal)).instrument(span).await
    }

    /// The verdict for `Goal::Advance`, if a few reads by name are enough to give it. This never writes.
    pub async fn try_fast_path(&mut self) -> Result<Option<Verdict>, ProvisionError> {
        let span = self.spans.provision();
        for _ in 0..MAX_ACTIONS {
            let next = next_action(
                self.description,
                &Goal::Advance,
                &self.observed,
                self.clients.connection.now(),
            )?;
            match next {
                Action::ListLatest => break,
                Action::Finish(verdict) => return Ok(Some(verdict)),
                _ => {}
            }
            match Box::pin(self.execute(next, &Goal::Advance))
                .instrument(span.clone())
                .await
            {
                Err(error) if error.is_transient() => return Err(error),
                // The full path may succeed, because it needs other permissions.
                Err(_) => break,
                Ok(()) => {}
            }
        }
        Ok(None)
    }

    async fn run_or_undo(&mut self, goal: &Goal) -> Result<Verdict, ProvisionError> {
        let result = self.run_actions(goal).await;
        match &result {
            Err(error) if error.is_transient() => return result,
            Err(_) if !self.observed.created.is_empty() => {
                // The original error matters more to the caller, so this one is only logged.
                if let Err(error) = self.run_actions(&Goal::Undo).await {
                    tracing::warn!(
                        error = &error as &dyn std::error::Error,
                        "cannot undo a failed call"
                    );
                }
            }
            _ => {}
        }
        self.observed.created = CreatedObjects::default();
        result
    }

    async fn run_actions(&mut self, goal: &Goal) -> Result<Verdict, ProvisionError> {
        self.observed = Observed {
            created: std::mem::take(&mut self.observed.created),
            // The caller has tried the fast path already, so the run starts with a list.
            read_level: ReadLevel::Stale,
            ..Observed::default()
        };
        let mut lists = 0;
        for _ in 0..MAX_ACTIONS {
            let next = next_action(
                self.description,
                goal,
                &self.observed,
                self.clients.connection.now(),
            )?;
            let span = self.spans.for_action(&next);
            match next {
                Action::Finish(verdict) => {
                    span.in_scope(|| spans::log(&verdict));
                    return Ok(verdict);
                }
                Action::ListLatest if lists == MAX_LISTS => break,
                Action::ListLatest => lists += 1,
                _ => {}
            }
            Box::pin(self.execute(next, goal)).instrument(span).await?;
        }
        let name = self.description.qualified(&self.description.workload.name);
        Err(Error::Contended(format!("the provision {name}")).into())
    }

    async fn execute(&mut self, next: Action, goal: &Goal) -> Result<(), ProvisionError> {
        match next {
            Action::Finish(_) => {}
            Action::ListLatest => self.list_latest(goal).await?,
            Action::ListCached => self.list_cached().await?,
            Action::ReadRequest(name) => self.read_request(&name).await?,
            Action::ReadTemplates(names) => self.read_templates(names).await?,
            Action::ReadOwner(owner) => self.read_owner(owner).await?,
            Action::CompareByDryRun(wanted) => self.compare_by_dry_run(&wanted).await?,
            Action::CreateTemplates { request, templates } => {
                self.create_templates(&request, templates).await?
            }
            Action::CreateRequest(request) => self.create_request(&request).await?,
            Action::Adopt(marked) => self.adopt(&marked).await?,
            Action::SetTemplateOwner { request, templates } => {
                self.set_template_owner(&request, templates).await?
            }
            Action::Delete(deletions) => self.delete(&deletions).await?,
            Action::TryDelete(deletions) => self.try_delete(&deletions).await?,
        }
        Ok(())
    }
}
