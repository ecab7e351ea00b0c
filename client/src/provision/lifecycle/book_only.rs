//! Booking room for a workload that the caller starts itself.

use provreq_workload::{
    WorkloadError,
    internal::{Change, Life, check_own_controller},
};

use super::workload_client::{Lookup, Store, check_no_default_queue};
use crate::{
    Error,
    provision::{
        Capacity, Provision, ProvisionError, Stage, Status,
        booking::{Booking, Caller, Report},
        status::{SETTLED, STOPPING},
        workload::Workload,
    },
};

/// Asks only for the pods that are missing.
pub(in crate::provision) async fn book_only(
    provision: &Provision,
    caller: Caller,
) -> Result<Report, ProvisionError> {
    let Some(given) = &provision.workload else {
        return Booking::new(provision, None, caller).advance().await;
    };
    Booking::new(provision, Some(given), caller).check_description()?;
    let twin = stored_twin(provision).await?;
    // A manifest whose namesake has ended is for a new run.
    let twin = twin.filter(|twin| {
        twin.control()
            .is_ok_and(|control| matches!(control.life, Life::Active | Life::Suspended))
    });
    let control = twin.as_ref().unwrap_or(given).control()?;
    // A manifest that is left to another controller is a mistake. A stored workload like that just needs no room.
    if twin.is_none() && given.uid().is_none() {
        check_own_controller(&given.object)?;
    }
    let mut workload = given.clone();
    if let Some(twin) = twin {
        workload.object["status"] = twin.object["status"].clone();
    }
    let has_all_its_pods = control.has_its_pods && !workload.control()?.is_growing;
    if control.manager.is_some()
        || has_all_its_pods
        || matches!(control.life, Life::Finished | Life::Failed(_))
    {
        return Ok(Status::at(Stage::Booked(Capacity::NOT_NEEDED), SETTLED).into());
    }
    workload.check_usable(provision.change())?;
    if control.has_start_time
        && provision.change() > Change::Nothing
        && !clear_start_time(provision, &workload).await?
    {
        return Ok(Status::at(Stage::Waiting, STOPPING).into());
    }
    super::runtime::use_snapshot(provision, &mut workload).await?;

    let booking = Booking::new(provision, Some(&workload), caller);
    if let Some(report) = booking.look_quickly().await? {
        return Ok(report);
    }
    let snapshot = booking.read().await?;
    if snapshot.is_empty() && !provision.description.ignores_queue {
        check_no_default_queue(&provision.clients, provision.description.namespace()).await?;
    }
    booking.advance_from(snapshot).await
}

/// The server refuses a change to the template of a Job that has a start time, and the caller would learn that only
/// after the nodes were bought. Says whether the Job can take the change now.
async fn clear_start_time(provision: &Provision, job: &Workload) -> Result<bool, ProvisionError> {
    let store = Store::new(&provision.clients, provision.description.namespace(), job);
    let job = match store.read(job.name()).await? {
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
    Ok(control.has_stopped && store.clear_start_time(&job).await?.is_some())
}

/// If the workload is a manifest, the object that has its name. `None` also where that cannot be read.
pub(in crate::provision) async fn stored_twin(
    provision: &Provision,
) -> Result<Option<Workload>, Error> {
    let is_manifest = |workload: &&Workload| workload.uid().is_none() && workload.kind().is_ok();
    let Some(manifest) = provision.workload.as_ref().filter(is_manifest) else {
        return Ok(None);
    };
    let store = Store::new(
        &provision.clients,
        provision.description.namespace(),
        manifest,
    );
    match store.read(manifest.name()).await {
        Ok(Lookup::Found(object)) => Ok(Some(manifest.with_object(object))),
        Err(error) if error.is_transient() => Err(error),
        Ok(Lookup::NotFound | Lookup::Forbidden) | Err(_) => Ok(None),
    }
}
