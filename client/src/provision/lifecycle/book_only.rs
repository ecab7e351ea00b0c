//! Booking room for a workload that the caller starts itself.

use provreq_workload::{
    WorkloadError,
    internal::{Change, Life, check_own_controller},
};

use super::workload_client::{Lookup, WorkloadClient, check_no_default_queue};
use crate::{
    Error,
    provision::{
        Capacity, Provision, ProvisionError, Stage, Status,
        booking::{Booker, Caller, StatusUpdate},
        status::{IDLE_RESYNC, STOPPING_RESYNC},
        workload::WorkloadObject,
    },
};

/// Books capacity for the workload's missing pods, and neither creates nor resumes it.
pub(in crate::provision) async fn book_only(
    provision: &Provision,
    caller: Caller,
) -> Result<StatusUpdate, ProvisionError> {
    let Some(given) = &provision.workload else {
        return Booker::new(provision, None, caller).advance().await;
    };
    Booker::new(provision, Some(given), caller).check_description()?;
    let existing = existing_workload(provision).await?;
    // If the stored workload with the manifest's name has ended, the manifest is for a new run.
    let existing = existing.filter(|existing| {
        existing
            .control()
            .is_ok_and(|control| matches!(control.life, Life::Active | Life::Suspended))
    });
    let control = existing.as_ref().unwrap_or(given).control()?;
    // A manifest that is left to another controller is a mistake. A stored workload like that just needs no room.
    if existing.is_none() && given.uid().is_none() {
        check_own_controller(&given.object)?;
    }
    let mut workload = given.clone();
    if let Some(existing) = existing {
        workload.object["status"] = existing.object["status"].clone();
    }
    let has_all_its_pods = control.has_its_pods && !workload.control()?.is_growing;
    if control.manager.is_some()
        || has_all_its_pods
        || matches!(control.life, Life::Finished | Life::Failed(_))
    {
        return Ok(Status::at(Stage::Booked(Capacity::NOT_NEEDED), IDLE_RESYNC).into());
    }
    workload.check_usable(provision.change())?;
    if control.has_start_time
        && provision.change() > Change::Nothing
        && !clear_start_time(provision, &workload).await?
    {
        return Ok(Status::at(Stage::Waiting, STOPPING_RESYNC).into());
    }
    super::runtime::use_runtime_snapshot(provision, &mut workload).await?;

    let booker = Booker::new(provision, Some(&workload), caller);
    if let Some(update) = booker.try_fast_path().await? {
        return Ok(update);
    }
    let snapshot = booker.read().await?;
    if snapshot.is_empty() && !provision.description.ignores_queue {
        check_no_default_queue(&provision.clients, provision.description.namespace()).await?;
    }
    booker.advance_from(snapshot).await
}

/// The server refuses a change to the template of a Job that has a start time, and the caller would learn that only
/// after the nodes were bought. Says whether the Job can take the change now.
async fn clear_start_time(
    provision: &Provision,
    job: &WorkloadObject,
) -> Result<bool, ProvisionError> {
    let client = WorkloadClient::new(&provision.clients, provision.description.namespace(), job);
    let job = match client.read(job.name()).await? {
        Lookup::Found(object) => job.with_object(object),
        Lookup::Forbidden => job.clone(),
        Lookup::NotFound => return Ok(true),
    };
    let control = job.control()?;
    if !control.has_start_time {
        return Ok(true);
    }
    // The Job controller would set it again at once.
    if control.life != Life::Suspended {
        return Err(WorkloadError::NotSuspended.into());
    }
    Ok(control.has_stopped && client.clear_start_time(&job).await?.is_some())
}

/// If the provision's workload is a manifest, the stored object with its name. `None` also if that cannot be
/// read.
pub(in crate::provision) async fn existing_workload(
    provision: &Provision,
) -> Result<Option<WorkloadObject>, Error> {
    let Some(manifest) = &provision.workload else {
        return Ok(None);
    };
    if manifest.uid().is_some() || manifest.kind().is_err() {
        return Ok(None);
    }
    let client = WorkloadClient::new(
        &provision.clients,
        provision.description.namespace(),
        manifest,
    );
    match client.read(manifest.name()).await {
        Ok(Lookup::Found(object)) => Ok(Some(manifest.with_object(object))),
        Err(error) if error.is_transient() => Err(error),
        Ok(Lookup::NotFound | Lookup::Forbidden) | Err(_) => Ok(None),
    }
}
