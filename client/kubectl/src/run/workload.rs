//! One workload of the input: what is to be done about it, and doing that.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use provreq_client::{
    Clientset, internal,
    provision::{Provision, Stage, Status, Until},
};
use provreq_workload::{
    Kind,
    explain::inspect::Query,
    internal::{KindExt, Life, PodSummary, RunState, is_runtime_of, queue_name, suspend_field},
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    flags::Flags,
    object::{self, Error, KindAndName, Object, Write},
    rollout,
};
use crate::{
    progress::{Progress, Step},
    wait::{self, Goal},
};

pub struct Workload {
    pub object: Object,
    kind: &'static Kind,
    pub action: Action,
    /// `None` if Kueue gets its capacity.
    pub provision: Option<Provision>,
}

pub enum Action {
    Create,
    /// It exists, and its manifest has not changed.
    Unchanged,
    /// It exists, and needs this patch.
    Patch(Value),
    /// This live object has its name, and has to be deleted first.
    Replace(Value),
}

impl Action {
    fn keeps_live_object(&self) -> bool {
        matches!(self, Self::Unchanged | Self::Patch(_))
    }
}

impl Workload {
    /// Finds out what is to be done, and has the server check that in a dry run.
    pub async fn plan(
        clients: &Clientset,
        object: Object,
        kind: &'static Kind,
        input: &[Value],
        flags: &Flags,
    ) -> Result<Self> {
        // The server reports AlreadyExists only after all other checks have passed.
        let admitted = match object.create(Write::DryRun).await {
            Err(Error::Refused(status)) if status.reason == "AlreadyExists" => {
                object.manifest.clone()
            }
            result => result?,
        };
        let live = object.read().await?;
        // A webhook may add the queue's label.
        let is_queued = queue_name(&admitted).is_some()
            || live.as_ref().is_some_and(|live| queue_name(live).is_some());
        let action = match live {
            None => Action::Create,
            Some(live) => action_on(&object, kind, live, flags).await?,
        };

        let mut provision = None;
        if !is_queued {
            let configured = flags.configure(provision_of(clients, &object, kind, input).await?);
            internal::check(&configured)?;
            provision = Some(configured);
        }
        Ok(Self {
            object,
            kind,
            action,
            provision,
        })
    }

    /// Patches or deletes the live object, if the action calls for that.
    pub async fn prepare(&self, progress: &Progress) -> Result<()> {
        match &self.action {
            Action::Create | Action::Unchanged => {}
            Action::Patch(patch) => {
                self.object.patch(patch, Write::Real).await?;
                progress.note(format!("{} configured", self.kind_and_name()));
            }
            Action::Replace(live) => {
                self.show(
                    progress,
                    "replacing",
                    None,
                    "waiting for the old one to go".into(),
                );
                self.object.delete(live, Write::Real).await?;
                progress.note(format!("{} deleted", self.kind_and_name()));
            }
        }
        Ok(())
    }

    /// Waits until its capacity is booked, and starts nothing. Returns whether it had to wait.
    pub async fn book(&self, progress: &Progress) -> Result<bool> {
        match &self.provision {
            Some(provision) if !self.action.keeps_live_object() => {
                self.watch(provision, Until::Booked, progress).await
            }
            _ => Ok(false),
        }
    }

    pub async fn start(&self, clients: &Clientset, goal: Goal, progress: &Progress) -> Result<()> {
        match (&self.provision, &self.action) {
            (Some(provision), _) => {
                let until = if goal == Goal::Provisioned {
                    Until::Started
                } else {
                    Until::Running
                };
                self.watch(provision, until, progress).await?;
                if goal != Goal::Provisioned {
                    self.until_rolled_out(progress).await?;
                }
                if goal != Goal::Finished {
                    return Ok(());
                }
            }
            (None, Action::Unchanged | Action::Patch(_)) => {}
            (None, Action::Create | Action::Replace(_)) => {
                self.object.create(Write::Real).await?;
                progress.note(format!(
                    "{} created, for Kueue to start",
                    self.kind_and_name()
                ));
            }
        }
        wait::follow(clients, &self.query()?, goal, progress).await
    }

    pub fn query(&self) -> Result<Query> {
        let kind = format!("{}.{}", self.kind.name(), self.kind.group());
        let mut query: Query =
            format!("{}/{}", kind.trim_end_matches('.'), self.object.name()).parse()?;
        query.namespace = object::namespace_of(&self.object.manifest).map(Into::into);
        Ok(query)
    }

    pub fn kind_and_name(&self) -> KindAndName<'_> {
        KindAndName(&self.object.manifest)
    }

    /// The old pods of a changed Deployment or the like are ready too, so only its status shows that the new ones are.
    async fn until_rolled_out(&self, progress: &Progress) -> Result<()> {
        if !self.action.keeps_live_object() {
            return Ok(());
        }
        while let Some(live) = self.object.read().await? {
            if let Some(why) = rollout::failure(&live) {
                bail!("its rollout has failed: {why}");
            }
            if !rollout::is_in_progress(&live) {
                return Ok(());
            }
            self.show(progress, "rolling out", None, String::new());
            sleep(Duration::from_secs(1)).await;
        }
        bail!("it was deleted")
    }

    /// Shows the provision's progress until it reaches `until`. Returns whether it was ever seen waiting.
    async fn watch(
        &self,
        provision: &Provision,
        until: Until,
        progress: &Progress,
    ) -> Result<bool> {
        let mut statuses = provision.progress(until, Duration::MAX);
        let mut has_waited = false;
        let mut warned = 0;
        while let Some(status) = statuses.try_next().await? {
            for warning in status.warnings.iter().skip(warned) {
                progress.note(format!("{}: {warning}", self.kind_and_name()));
            }
            warned = status.warnings.len();
            has_waited |= matches!(status.stage, Stage::Waiting);
            let pods = status.pods.as_ref().map(|pods| PodSummary {
                wanted: pods.wanted,
                scheduled: pods.scheduled,
                ready: pods.ready,
            });
            self.show(
                progress,
                stage_name(&status.stage),
                pods,
                message_of(&status),
            );
        }
        Ok(has_waited)
    }

    fn show(&self, progress: &Progress, stage: &str, pods: Option<PodSummary>, message: String) {
        let subject = self.object.name().into();
        progress.show(Step {
            subject,
            stage: stage.into(),
            pods,
            message,
        });
    }
}

/// What to do about an object that has the workload's name.
async fn action_on(object: &Object, kind: &Kind, live: Value, flags: &Flags) -> Result<Action> {
    let control = RunState::of(kind, &live);
    let obstacle = match control.life {
        _ if control.is_being_deleted => "it is being deleted".into(),
        Life::Finished => "it has finished".into(),
        Life::Failed(why) => format!("it has failed ({why})"),
        Life::Active | Life::Suspended => {
            let Some(mut patch) = object.changes_since(&live) else {
                return Ok(Action::Unchanged);
            };
            // The provisioning flow or Kueue decides whether it is suspended, so the patch must not.
            object::remove(&mut patch, &suspend_field(kind));
            match object.patch(&patch, Write::DryRun).await {
                Ok(_) => return Ok(Action::Patch(patch)),
                Err(Error::Refused(status))
                    if status.code == 422 || status.message.contains("denied the request") =>
                {
                    let causes = status.details.iter().flat_map(|details| &details.causes);
                    let fields: Vec<_> = causes.map(|cause| cause.field.as_str()).collect();
                    let what = if fields.is_empty() {
                        status.message.clone()
                    } else {
                        fields.join(", ")
                    };
                    format!("it exists, and differs in what cannot be changed ({what})")
                }
                Err(error) => bail!(error),
            }
        }
    };
    ensure!(
        flags.replace,
        "{obstacle}; --replace deletes it and starts it again"
    );
    object.delete(&live, Write::DryRun).await?;
    Ok(Action::Replace(live))
}

async fn provision_of(
    clients: &Clientset,
    object: &Object,
    kind: &'static Kind,
    input: &[Value],
) -> Result<Provision> {
    let manifest = &object.manifest;
    let namespace = object::namespace_of(manifest).unwrap_or_default();
    let has_same_name = |other: &Value| {
        object::name(other) == object.name() && Kind::of(other).is_some_and(|other| other != kind)
    };
    // Workloads of different kinds may share a name, and their provisions must not.
    let mut name = object.name().to_owned();
    if input.iter().any(has_same_name) {
        name += &format!("-{}", kind.name().to_lowercase());
    }
    let provision = clients.provision(namespace, &name);
    if kind.runs_as().is_none() {
        return Ok(provision.workload(manifest));
    }

    if let Some(runtime) = input.iter().find(|other| is_runtime_of(manifest, other)) {
        return Ok(provision.train_job(manifest, runtime));
    }
    let reference = &manifest["spec"]["runtimeRef"];
    let named = json!({
        "apiVersion": manifest["apiVersion"],
        "kind": reference["kind"].as_str().unwrap_or("ClusterTrainingRuntime"),
        "metadata": { "name": reference["name"] },
    });
    let runtime = Object::locate(clients.connection().client(), &named, namespace).await?;
    let runtime = runtime.read().await?;
    let runtime = runtime.with_context(|| format!("there is no {}", KindAndName(&named)))?;
    Ok(provision.train_job(manifest, &runtime))
}

fn stage_name(stage: &Stage) -> &'static str {
    match stage {
        Stage::Booked(_) => "booked",
        Stage::Starting | Stage::Started | Stage::ManagedBy(_) => "starting",
        Stage::Running => "running",
        Stage::Suspended => "suspended",
        Stage::Finished => "finished",
        Stage::Failed(_) | Stage::Deleted | Stage::GaveUp(_) => "failed",
        _ => "waiting",
    }
}

/// The text that follows the stage and the pod counts on a line of progress.
fn message_of(status: &Status) -> String {
    if let Some(trouble) = &status.trouble {
        return format!("trying again after: {trouble}");
    }
    match status.stage {
        Stage::Starting | Stage::Started | Stage::Running | Stage::Finished => {
            let obstacle = status.pods.as_ref().and_then(|pods| pods.obstacle.as_ref());
            obstacle
                .map(|obstacle| obstacle.with_details())
                .unwrap_or_default()
        }
        _ => status.to_string(),
    }
}
