//! A provision that has a request for each of several node groups is booked only once they all are.

use std::collections::BTreeMap;

use super::{
    evidence::Evidence,
    query::latest,
    report::{Reach, Report},
    request,
};
use crate::{
    finding::{Cause, finding},
    inventory::{self, Entry, REQUEST, text},
    marks::{PARTS_ANNOTATION, PROVISION_LABEL, SEARCH_LABEL},
};

/// The report on a request, which is as far along as the last part of its provision.
pub(super) fn explain_whole(evidence: &Evidence, entry: Entry) -> Report {
    let mut report = request::explain(evidence, entry);
    let metadata = &entry.object["metadata"];
    let count = text(&metadata["annotations"][PARTS_ANNOTATION]).parse::<usize>();
    let (Ok(count), Reach::Provisioned) = (count, report.reach) else {
        return report;
    };

    let mut attempts = BTreeMap::<_, Vec<_>>::new();
    for other in evidence.all.all(REQUEST) {
        let labels = &other.object["metadata"]["labels"];
        if labels[SEARCH_LABEL] == metadata["labels"][SEARCH_LABEL]
            && inventory::is_in(other.object, inventory::namespace(entry.object))
        {
            let part = text(&labels[PROVISION_LABEL]);
            attempts.entry(part).or_default().push(*other);
        }
    }
    let parts = attempts
        .into_values()
        .flat_map(|part| latest(part.into_iter()));
    let (booked, others): (Vec<_>, Vec<_>) = parts
        .map(|part| request::explain(evidence, part))
        .partition(|part| part.reach == Reach::Provisioned);
    if booked.len() >= count {
        return report;
    }

    let description = format!(
        "only {} of its provision's {count} requests are booked",
        booked.len()
    );
    let (reach, next_step) = match others.first() {
        Some(part) => (
            part.reach,
            format!("explain {}, which is {}", part.name, part.phase),
        ),
        None => (Reach::Waiting, "wait for the next to be made".into()),
    };
    report.findings = vec![finding(Cause::InProgress, description, next_step)];
    Report { reach, ..report }
}
