//! Booking room for a workload that the caller starts itself.

use provreq_workload::internal::Life;

use super::store::{Lookup, Store, check_no_default_queue};
use crate::{
    Error,
    provision::{
        Capacity, Provision, ProvisionError, Stage, Status,
        booking::{Booking, Caller, Report},
        status::SETTLED,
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
    if twin.is_none() && given.uid().is_none() {
        given.check_usable(provision.change())?;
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
