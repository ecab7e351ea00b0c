//! Tracks provisions that have one request for each of several node groups. Such a provision is booked only once all
//! of its requests are.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use provreq_api::v1::ProvisioningRequest;
use serde::Deserialize;

use super::query::latest;
use crate::{
    diagnose::Booking,
    inventory::{self, Entry, Inventory, REQUEST, text},
    marks::{PARENT_LABEL, PARTS_ANNOTATION, PROVISION_LABEL},
};

/// A provision has at most one part for each pod set.
const MAX_PARTS: usize = provreq_api::internal::MAX_POD_SETS;

/// Maps a provision's namespace and name to the latest attempt of each of its parts.
pub(super) struct ProvisionIndex<'a>(HashMap<(Option<&'a str>, &'a str), Vec<Entry<'a>>>);

/// A provision that still lacks some of its bookings.
#[derive(Clone, Copy)]
pub(super) struct IncompleteProvision<'a> {
    pub booked: usize,
    pub needed: usize,
    /// The first part that has no capacity, or `None` if the next part has not been created yet.
    pub waiting: Option<Entry<'a>>,
}

impl<'a> ProvisionIndex<'a> {
    pub fn new(all: &Inventory<'a>) -> Self {
        let mut attempts = BTreeMap::<_, Vec<_>>::new();
        for request in all.all(REQUEST) {
            if let Some(search) = key(*request) {
                let part = text(&request.object["metadata"]["labels"][PROVISION_LABEL]);
                attempts.entry((search, part)).or_default().push(*request);
            }
        }
        let mut parts = HashMap::<_, Vec<_>>::new();
        for ((search, _), of_part) in attempts {
            parts
                .entry(search)
                .or_default()
                .extend(latest(of_part.into_iter()));
        }
        Self(parts)
    }

    /// Returns how far the request's provision is from being booked, or `None` if the provision has only one
    /// request or is fully booked.
    pub fn incomplete(
        &self,
        request: Entry<'a>,
        now: Timestamp,
    ) -> Option<IncompleteProvision<'a>> {
        let parts = self.0.get(&key(request)?)?;
        let parts = &parts[..parts.len().min(MAX_PARTS)];
        let annotation = text(&request.object["metadata"]["annotations"][PARTS_ANNOTATION]);
        let needed = annotation.parse().unwrap_or(parts.len());

        let mut waiting = Vec::new();
        for part in parts {
            if let Ok(decoded) = ProvisioningRequest::deserialize(part.object)
                && Booking::of(&decoded, now).is_blocking()
            {
                waiting.push(*part);
            }
        }
        let booked = parts.len() - waiting.len();
        if needed <= 1 || booked >= needed {
            return None;
        }
        Some(IncompleteProvision {
            booked,
            needed,
            waiting: waiting.first().copied(),
        })
    }
}

fn key(request: Entry<'_>) -> Option<(Option<&str>, &str)> {
    let search = request.object["metadata"]["labels"][PARENT_LABEL].as_str()?;
    Some((inventory::namespace(request.object), search))
}
